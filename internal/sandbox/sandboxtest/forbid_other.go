//go:build !linux

package sandboxtest

import "errors"

// ForbidNamespaces works only on Linux.
func ForbidNamespaces() error { return errors.ErrUnsupported }

// ForbidLandlock works only on Linux.
func ForbidLandlock() error { return errors.ErrUnsupported }

// HasLandlock is true only on Linux.
func HasLandlock() bool { return false }

// RaiseLoopback works only on Linux.
func RaiseLoopback() error { return errors.ErrUnsupported }
