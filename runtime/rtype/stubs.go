//go:build amd64 || arm64

package rtype

// firstStub returns the address of stub 0.
func firstStub() *byte
