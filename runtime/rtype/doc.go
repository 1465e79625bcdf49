// Package rtype makes, at run time, the types that package reflect cannot:
// named and recursive types, interfaces, structs with embedded fields, and
// types with methods. They are real types. fmt prints their names and calls
// their String methods, encoding/json sees their tags, and errors.As finds them.
//
// It does so by writing the descriptors that the linker would have written, so
// it mirrors the layout of Go's private package internal/abi. unsafe.go holds
// that mirror, and is the only file of the plan runtime that imports unsafe.
// [Verify] checks the mirror against the running program; nothing else here may
// be used if it fails.
//
// What differs between Go releases is in a file named after each, and any other
// release fails to compile. To add one, compare its internal/abi and reflect with
// the last one's, give it a file, and name it in unknown.go and in .ci/run.
//
// A method table holds code addresses, and an interpreted method has none. The
// assembly files hold a row of identical stubs: stub n calls the func value in
// entry n of a table. Each exported method of a plan takes one.
//
// Like the types that reflect makes, these are never freed.
package rtype
