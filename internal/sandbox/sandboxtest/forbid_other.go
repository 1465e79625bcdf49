//go:build !linux

package sandboxtest

import "errors"

// ForbidNamespaces works only on Linux.
func ForbidNamespaces() error { return errors.ErrUnsupported }

// ForbidLandlock works only on Linux.
func ForbidLandlock() error { return errors.ErrUnsupported }
