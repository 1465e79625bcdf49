package pool

import (
	"os"
	"path"

	"swarm/internal/filetree"
	"swarm/worktree/internal/object"
)

// maxKnown is the size of the largest file that is read to see whether git has stored it already.
const maxKnown = 8 << 20

// A fileState is all that decides how git stores a file.
type fileState struct {
	was        object.Entry
	content    string // the ID of a blob of its very bytes
	executable bool
	attributes string // the same ID of each .gitattributes above it
}

// knownFiles is what git has made of a lease's files, so that a checkpoint stores only what has changed
// since the last. It goes by their content, so no clock can mislead it.
type knownFiles map[string]knownFile

type knownFile struct {
	state fileState
	entry object.Entry
}

// states returns the state of each of the files that is regular, and not too large.
func (t *workdir) states(files []object.Change) map[string]fileState {
	root, err := os.OpenRoot(t.root())
	if err != nil {
		return nil
	}
	defer root.Close() //nolint:errcheck // only read
	blobID := func(name string) string {
		content, err := filetree.Read(root, name, maxKnown)
		if err != nil {
			return ""
		}
		return t.objects.BlobID(content)
	}
	attributes := map[string]string{}
	var attributesOf func(dir string) string
	attributesOf = func(dir string) string {
		if _, seen := attributes[dir]; !seen {
			if attributes[dir] = blobID(dir+"/.gitattributes") + "/"; dir != "." {
				attributes[dir] += attributesOf(path.Dir(dir))
			}
		}
		return attributes[dir]
	}
	states := map[string]fileState{}
	for _, file := range files {
		if info, err := root.Lstat(file.Path); err == nil && info.Mode().IsRegular() {
			states[file.Path] = fileState{file.From, blobID(file.Path), info.Mode()&0o100 != 0, attributesOf(path.Dir(file.Path))}
		}
	}
	return states
}
