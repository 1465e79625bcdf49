package filetree

// clone has nothing to do: io.Copy calls copy_file_range, which shares blocks where the file system can.
func clone(_, _ string) bool { return false }
