package filetree

import "os"

// sameAttributes is false, since macOS shows a file's ACL only to C code.
func sameAttributes(*os.Root, string, string) bool { return false }
