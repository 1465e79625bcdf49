package pool

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// This file reads what a thread has told git and its files cannot show: git add -f,
// git mv, git rm --cached, a mode, a submodule. Contents always come from the files.

const (
	maxIndex       = 1 << 30
	modeExecutable = "100755"
)

// staged returns how the index of the thread's git differs from the tree that it began as.
// The host's git reads only a copy of that index, and only to list it.
func (t *workdir) staged(ctx context.Context, base string) ([]object.Change, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only read
	gitDir := gitFolder + "/" + sandboxedFolder
	theirs, err := filetree.Read(root, gitDir+"/index", maxIndex)
	if errors.Is(err, fs.ErrNotExist) {
		gitDir = gitFolder
		theirs, err = filetree.Read(root, gitDir+"/index", maxIndex)
	}
	if err != nil {
		return nil, nil //nolint:nilerr // an index that is gone says nothing, and an overlay has none until it is changed
	}
	if ours, _ := root.ReadFile(indexFile); bytes.Equal(ours, theirs) {
		return nil, nil
	}
	fields, err := t.listCopy(ctx, root, gitDir, theirs, "diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=dirty", base)
	if errors.As(err, new(*gitcmd.Error)) && ctx.Err() == nil {
		return nil, nil // nor does one that is damaged
	}
	var changes []object.Change
	for pair := range slices.Chunk(fields, 2) {
		f := strings.Fields(strings.TrimPrefix(pair[0], ":")) // two modes, two IDs and a letter
		if name := pair[len(pair)-1]; len(f) == 5 && f[4] != "U" && filepath.IsLocal(name) && !disk.Blocked(t.root(), name) {
			changes = append(changes, object.Change{Path: name, From: entryOf(f[0], f[2]), To: entryOf(f[1], f[3])})
		}
	}
	return changes, err
}

// listCopy runs git on a copy of the index that a thread has written in gitDir. A split index has a second file, which git looks for beside it.
func (t *workdir) listCopy(ctx context.Context, root *os.Root, gitDir string, index []byte, args ...string) (fields []string, err error) {
	git, err := t.scratchGit()
	err = errors.Join(err, os.WriteFile(t.file(scratchFile), index, 0o600))
	shared, _ := fs.Glob(root.FS(), gitDir+"/sharedindex.*") // a folder's name may be no pattern
	for _, name := range shared {
		if part, unread := filetree.Read(root, name, maxIndex); unread == nil {
			err = errors.Join(err, os.WriteFile(t.file(path.Base(name)), part, 0o600))
			defer os.Remove(t.file(path.Base(name))) //nolint:errcheck // it would only take room
		}
	}
	if err != nil {
		return nil, err
	}
	return git.With(args...).List(ctx)
}

// trackedIn returns the blobs that the index of a nested repository or a new submodule has, by their paths in the worktree.
func (t *workdir) trackedIn(ctx context.Context, dir string) (map[string]string, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only read
	blobs := map[string]string{}
	for _, gitDir := range []string{treeFolder + "/" + dir + "/.git", gitFolder + "/" + sandboxedFolder + "/modules/" + dir, gitFolder + "/modules/" + dir} {
		index, err := filetree.Read(root, gitDir+"/index", maxIndex)
		if err != nil {
			continue
		}
		lines, err := t.listCopy(ctx, root, gitDir, index, "ls-files", "--stage", "-z")
		if err != nil && !errors.As(err, new(*gitcmd.Error)) { // a damaged one has none
			return nil, err
		}
		for _, line := range lines {
			info, name, _ := strings.Cut(line, "\t")
			if filepath.IsLocal(name) && !disk.Blocked(t.root(), dir+"/"+name) {
				blobs[dir+"/"+name] = strings.Fields(info)[1]
			}
		}
		break
	}
	return blobs, ctx.Err()
}

// newSubmoduleEdits returns the files in a submodule that the thread has added which differ from what was checked out there.
func (c *capture) newSubmoduleEdits(ctx context.Context, staged []object.Change) (edited []string, err error) {
	for _, change := range staged {
		if !change.From.Absent() || c.edits[change.Path].Mode != object.ModeSubmodule {
			continue
		}
		blobs, err := c.trackedIn(ctx, change.Path)
		if err != nil {
			return nil, err
		} else if len(blobs) == 0 { // its git folder has another name, so there is no telling
			continue
		}
		git, err := c.placeholders(ctx, []string{inside(change.Path)})
		if err != nil {
			return nil, err
		}
		names, err := c.notIgnored(ctx, git, []string{change.Path})
		if err != nil {
			return nil, err
		}
		var files []object.Change
		for _, name := range names {
			if !strings.HasSuffix(name, "/") { // its own submodules
				files = append(files, object.Change{Path: name})
			}
		}
		stored, err := c.store(ctx, files)
		if err != nil {
			return nil, err
		}
		for name, e := range stored {
			if e.ID != blobs[name] {
				edited = append(edited, name)
			}
		}
	}
	return edited, nil
}

func entryOf(mode, id string) object.Entry {
	if mode == "000000" {
		return object.Entry{}
	}
	return object.Entry{Mode: mode, ID: id}
}

// addStaged adds the new files that are in the thread's index, ignored or not, and
// its submodules. It takes out the ignored files that the thread has untracked. The others stay, as after
// git add -A: git reset and git rm -r --cached . leave files out of the index that nobody means to delete.
func (c *capture) addStaged(ctx context.Context, staged []object.Change) error {
	var untracked []string
	for _, change := range staged {
		info, err := c.lstat(change.Path)
		switch {
		case err != nil:
		case change.To.Mode == object.ModeSubmodule && info.IsDir():
			if change.From.Mode == object.ModeSubmodule || c.declaresSubmodule(change.Path) {
				c.edits[change.Path] = change.To
			}
		case !disk.Storable(info.Mode()):
		case change.To.Absent():
			untracked = append(untracked, change.Path)
		case change.From.Absent() && !c.trackedOnly:
			c.files[change.Path] = object.Entry{}
		case change.From.IsBlob() && change.From.ID != change.To.ID && !slices.Contains(c.found.altered, change.Path): // git add --renormalize
			c.files[change.Path] = object.Entry{}
		}
	}
	ignored, err := c.ignoredOf(ctx, untracked)
	for _, name := range untracked {
		if !ignored[name] {
			c.StillTracked = append(c.StillTracked, name)
			continue
		}
		c.edits[name] = object.Entry{}
		delete(c.files, name)
		c.noteIgnored(name)
	}
	return err
}

// declaresSubmodule tells git submodule add from a git add that has met a nested repository.
func (c *capture) declaresSubmodule(name string) bool {
	if c.show(".gitmodules") != nil {
		return false
	}
	root, err := os.OpenRoot(c.root())
	if err != nil {
		return false
	}
	defer root.Close()                                   //nolint:errcheck // only read
	text, _ := filetree.Read(root, ".gitmodules", 1<<20) // no file declares nothing
	return bytes.Contains(text, []byte("path = "+name+"\n"))
}

// applyModes gives each file the mode that the thread has set in its index alone.
func (c *capture) applyModes(staged []object.Change) {
	isFile := func(e object.Entry) bool { return e.Mode == object.ModeFile || e.Mode == modeExecutable }
	for _, change := range staged {
		now, edited := c.edits[change.Path]
		if !edited {
			now = change.From
		}
		if isFile(now) && isFile(change.To) && (now.Mode == change.From.Mode || !isFile(change.From) && change.To.Mode == modeExecutable) {
			c.edits[change.Path] = object.Entry{Mode: change.To.Mode, ID: now.ID}
		}
	}
}

// placeholders returns a git command whose index holds only the given paths, with no real content.
func (t *workdir) placeholders(ctx context.Context, names []string) (gitcmd.Command, error) {
	changes := make([]object.Change, len(names))
	for i, name := range names {
		changes[i] = object.Change{Path: name, To: object.Entry{Mode: object.ModeFile, ID: strings.ReplaceAll(t.git.ZeroID(), "0", "1")}}
	}
	git, err := t.scratchGit()
	return git, errors.Join(err, t.objects.Stage(ctx, git, changes))
}

// inside is a path that stands for a folder's files.
func inside(dir string) string { return path.Join(dir, "swarm-placeholder") }

// ignoredOf returns those of the paths that match an ignore rule. They need not exist.
func (t *workdir) ignoredOf(ctx context.Context, names []string) (pathset.Set, error) {
	if len(names) == 0 {
		return nil, nil
	}
	git, err := t.placeholders(ctx, names)
	if err := errors.Join(err, t.showRules(".gitignore", names)); err != nil {
		return nil, err
	}
	ignored, err := git.With("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").List(ctx)
	return pathset.Of(ignored), err
}

// stageIgnored puts a checkpoint's new ignored files in the thread's index, as they were when it was made.
func (t *workdir) stageIgnored(ctx context.Context, index string, changes []object.Change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c object.Change) bool { return !c.From.Absent() })
	ignored, err := t.ignoredOf(ctx, object.Paths(changes))
	changes = slices.DeleteFunc(changes, func(c object.Change) bool { return !ignored[c.Path] && c.To.Mode != object.ModeSubmodule })
	if err != nil || len(changes) == 0 {
		return err
	}
	return t.objects.Stage(ctx, t.git.In(t.root()).Index(index), changes)
}
