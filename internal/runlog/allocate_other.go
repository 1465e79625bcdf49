//go:build !linux

package runlog

import (
	"errors"
	"os"
)

func allocate(*os.File) error { return errors.ErrUnsupported }
