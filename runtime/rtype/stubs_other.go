//go:build !amd64 && !arm64

package rtype

// firstStub returns nil: this architecture has no stubs, so Verify fails.
func firstStub() *byte { return nil }
