package overlay

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// Changes is how the view of a stack differs from that of its lower layers.
type Changes struct {
	Altered []string // files that are in both, and are not the same
	Added   []string // what is inside a new folder is not listed
	// Gone are files and folders, with all that was in those. Each has the path of the original.
	Gone map[string]string
}

// Changes reads the top layer, and of the others only what that hides. It opens the folders that a command has locked.
func (s Stack) Changes() (Changes, error) {
	if info, err := os.Lstat(s[0]); err == nil && isLocked(info) {
		_ = os.Chmod(s[0], info.Mode()|0o700) // if this fails, so does the next step
	}
	root, err := os.OpenRoot(s[0])
	if err != nil {
		return Changes{}, err
	}
	defer root.Close() //nolint:errcheck // it buffers nothing
	c := Changes{Gone: map[string]string{}}
	err = c.compare(root, "", s[1:], false)
	return c, err
}

func isLocked(folder fs.FileInfo) bool { return folder.Mode()&0o700 != 0o700 }

// compare adds the changes in one folder of the top layer. hides says that nothing of below is seen in it.
func (c *Changes) compare(root *os.Root, rel string, below Stack, hides bool) error {
	top := path.Join(root.Name(), rel)
	listed := Stack{top}
	if hides {
		listed = slices.Concat(listed, below)
	}
	names, err := listed.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		_, now, err := Stack{top}.enter(name)
		if err != nil {
			return err
		}
		parts, was, err := below.enter(name)
		if err != nil {
			return err
		}
		switch rel, top := path.Join(rel, name), top+"/"+name; {
		case was == nil || now == nil || now.IsDir() != was.IsDir():
			if now != nil {
				c.Added = append(c.Added, rel)
			}
			err = c.gone(rel, parts, was)
		case now.IsDir():
			if isLocked(now) {
				_ = root.Chmod(rel, now.Mode()|0o700) // not by its path, where a running command may have put a link by now
			}
			var opaque bool
			if opaque, err = isOpaque(top); err == nil {
				err = c.compare(root, rel, parts, hides || opaque)
			}
		case !IsCopy(top, parts[0]):
			c.Altered = append(c.Altered, rel)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Changes) gone(rel string, parts Stack, was fs.FileInfo) error {
	if was == nil {
		return nil
	}
	if c.Gone[rel] = parts[0]; !was.IsDir() {
		return nil
	}
	names, err := parts.names()
	for _, name := range names {
		inside, was, err := parts.enter(name)
		if err == nil {
			err = c.gone(rel+"/"+name, inside, was)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// IsCopy reports whether a file is as the original would be if it had only been lifted or moved.
// The content is compared too, since a command can set a file's time.
func IsCopy(file, original string) bool {
	a, errA := os.Lstat(file)
	b, errB := os.Lstat(original)
	switch {
	case errA != nil || errB != nil || a.Mode() != b.Mode() || a.Size() != b.Size():
		return false
	case a.Mode().IsRegular():
		return a.ModTime().Equal(b.ModTime()) && sameContent(file, original, a.Size())
	}
	targetA, errA := os.Readlink(file)
	targetB, errB := os.Readlink(original)
	return errA == nil && errB == nil && targetA == targetB
}

func sameContent(file, original string, size int64) bool {
	var files [2]*os.File
	var chunks [2][]byte
	for i, name := range []string{file, original} {
		f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer f.Close() //nolint:errcheck // only read
		files[i], chunks[i] = f, make([]byte, min(size, 64<<10))
	}
	for size > 0 {
		n := min(size, int64(len(chunks[0])))
		_, errA := io.ReadFull(files[0], chunks[0][:n])
		_, errB := io.ReadFull(files[1], chunks[1][:n])
		if errA != nil || errB != nil || !bytes.Equal(chunks[0][:n], chunks[1][:n]) {
			return false
		}
		size -= n
	}
	return true
}
