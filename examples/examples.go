// Package examples holds plans to copy, one a folder.
package examples

import _ "embed"

// Codemod is the plan that `swarm demo` runs.
//
//go:embed codemod/plan.go
var Codemod []byte
