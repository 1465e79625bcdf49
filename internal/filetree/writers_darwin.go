package filetree

import "os"

// MayBeOpenForWriting is true, since macOS has no leases by which to tell.
func MayBeOpenForWriting(*os.Root, string) bool { return true }
