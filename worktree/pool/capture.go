package pool

import (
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

// Capture scans the files, and stores those that changed.
func (t *manifestTree) Capture(ctx context.Context, base string, final bool) (Captured, error) {
	if t.manifest == nil { // lost in a power cut
		defer func() { t.manifest = nil }()
		if err := t.assumeAllChanged(ctx, base); err != nil {
			return Captured{}, err
		}
	}
	found, err := t.manifest.scan(t.root())
	if err != nil {
		return Captured{}, err
	}
	wanted := *found
	if t.trackedOnly {
		wanted.added = nil
	}
	captured, err := t.storeFindings(ctx, &wanted)
	if final && err == nil {
		t.found = found
	}
	return captured, err
}

// assumeAllChanged gives the tree an index and a manifest under which every file looks changed.
func (t *manifestTree) assumeAllChanged(ctx context.Context, base string) error {
	tree, err := t.objects.Tree(ctx, base)
	if err != nil {
		return err
	}
	files, err := t.objects.List(ctx, tree)
	if err := errors.Join(err, gitcmd.RemoveIndex(t.file(indexFile))); err != nil {
		return err
	}
	t.manifest = allChanged(tree, files)
	return t.command("read-tree", tree).Do(ctx)
}

// storeFindings makes the changes that a scan found in the manifest's tree.
func (t *manifestTree) storeFindings(ctx context.Context, found *findings) (Captured, error) {
	base := t.manifest.Tree
	edits := map[string]object.Entry{}
	var files []object.Change
	var dropped []string
	for _, name := range found.altered {
		was, err := t.objects.Lookup(ctx, base, name)
		if err != nil {
			return Captured{}, err
		}
		if was.Leaf().Absent() {
			continue
		}
		edits[name] = object.Entry{}
		if _, missing := found.missing[name]; missing {
			continue
		}
		switch info, err := os.Lstat(t.path(name)); {
		case errors.Is(err, fs.ErrNotExist): // removed since the scan, by a process that is still running
		case err != nil:
			return Captured{}, err
		case disk.Storable(info.Mode()):
			files = append(files, object.Change{Path: name, From: was})
		default:
			dropped = append(dropped, name)
			unblockForGit(t.path(name))
		}
	}
	fresh, special, err := t.untracked(ctx, found.added)
	if err != nil {
		return Captured{}, err
	}
	moved, err := t.movedIgnored(ctx, found, fresh)
	if err != nil {
		return Captured{}, err
	}
	for _, name := range append(fresh, moved...) {
		if strings.HasSuffix(name, "/") {
			dropped = append(dropped, name)
		} else {
			files = append(files, object.Change{Path: name})
		}
	}
	inSubmodules, err := t.submoduleEdits(ctx, found, edits)
	if err != nil {
		return Captured{}, err
	}
	dropped = slices.Concat(dropped, special, inSubmodules)

	if len(files) > 0 {
		stored, err := t.store(ctx, files)
		if err != nil {
			return Captured{}, err
		}
		for _, file := range files {
			edits[file.Path] = stored[file.Path]
			if stored[file.Path].Absent() {
				delete(edits, file.Path)
				dropped = append(dropped, file.Path)
			}
		}
	}
	slices.Sort(dropped)
	slices.Sort(inSubmodules)
	captured := Captured{Tree: base, Dropped: slices.Compact(dropped), InSubmodules: slices.Compact(inSubmodules)}
	if len(edits) > 0 {
		captured.Tree, err = t.objects.Edit(ctx, base, edits)
	}
	return captured, err
}

// movedIgnored returns where tracked files that match an ignore rule were moved
// to. They stay tracked, as after `git mv`: otherwise renaming a folder would
// delete them. An ordinary file that is moved to an ignored name is not one.
func (t *manifestTree) movedIgnored(ctx context.Context, found *findings, fresh []string) ([]string, error) {
	if len(found.missing) == 0 {
		return nil, nil
	}
	identity := func(s filetree.Stamp) filetree.Stamp { s.Changed = 0; return s } // a rename changes nothing else
	origins := map[filetree.Stamp]string{}
	for name, was := range found.missing {
		if e, err := t.objects.Lookup(ctx, t.manifest.Tree, name); err != nil {
			return nil, err
		} else if e.IsBlob() {
			origins[identity(was)] = name
		}
	}
	visible := pathset.WithParents(fresh)
	var moved []string
	doubtful := map[string]string{}
	for _, root := range found.added {
		_ = filepath.WalkDir(t.path(root), func(full string, _ fs.DirEntry, _ error) error {
			now, _ := stampOf(full) // what cannot be read has no origin
			name := strings.TrimPrefix(full, t.root()+"/")
			switch from := origins[identity(now)]; {
			case visible[name+"/"] || path.Base(name) == ".git" && now.Mode.IsDir():
				return fs.SkipDir // a nested repository
			case from == "" || visible[name]:
			case visible[root] && path.Base(from) == path.Base(name): // with its folder, and perhaps its rule
				moved = append(moved, name)
			default:
				doubtful[from] = name
			}
			return nil
		})
	}
	if len(doubtful) == 0 {
		return moved, nil
	}
	ignored, err := t.command("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").List(ctx)
	for _, from := range ignored {
		if name, ok := doubtful[from]; ok {
			moved = append(moved, name)
		}
	}
	return moved, err
}

// store has git turn files of a worktree into blobs.
func (t *manifestTree) store(ctx context.Context, files []object.Change) (map[string]object.Entry, error) {
	for _, file := range files {
		if info, err := os.Lstat(t.path(file.Path)); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
			_ = os.Chmod(t.path(file.Path), info.Mode()|0o400) // if this fails, git says what it cannot read
		}
	}
	git, err := t.scratchGit()
	if err != nil {
		return nil, err
	}
	return t.objects.HashFiles(ctx, t.git.Config.ForReading(git), files)
}

// submoduleEdits returns what was changed inside submodules, less new files
// that are ignored there, such as a build's output.
func (t *manifestTree) submoduleEdits(ctx context.Context, found *findings, edits map[string]object.Entry) ([]string, error) {
	altered, err := t.insideSubmodules(ctx, found.altered, edits)
	if err != nil {
		return nil, err
	}
	added, err := t.insideSubmodules(ctx, found.added, edits)
	if err != nil || len(added) == 0 {
		return altered, err
	}
	git, err := t.scratchGit() // to an empty index, a submodule is a plain folder
	if err != nil {
		return nil, err
	}
	added, err = notIgnored(ctx, git, added)
	return append(altered, added...), err
}

// insideSubmodules returns the paths that lie in a submodule which the edits leave in place.
func (t *manifestTree) insideSubmodules(ctx context.Context, paths []string, edits map[string]object.Entry) (inside []string, err error) {
	for _, name := range paths {
		if _, tracked := edits[name]; tracked {
			continue
		}
		for _, dir := range pathset.Parents(name) {
			e, err := t.objects.Lookup(ctx, t.manifest.Tree, dir)
			if err != nil {
				return nil, err
			}
			if _, removed := edits[dir]; e.Mode == object.ModeSubmodule && !removed {
				inside = append(inside, name)
			}
			if !e.Absent() {
				break
			}
		}
	}
	return inside, nil
}

// untracked returns the files at or below the added names that git does not
// ignore, with a nested repository as "name/", and those of the names that git
// passes over in silence.
func (t *manifestTree) untracked(ctx context.Context, added []string) (files, special []string, err error) {
	var roots []string
	for _, name := range added {
		switch info, err := os.Lstat(t.path(name)); {
		case name == ".git" || err != nil:
		case path.Base(name) == ".git":
			special = append(special, name+"/")
		case !info.IsDir() && !disk.Storable(info.Mode()):
			special = append(special, name)
		default:
			roots = append(roots, name)
		}
		unblockForGit(t.path(name))
	}
	if len(roots) == 0 {
		return nil, special, nil
	}
	files, err = notIgnored(ctx, t.command(), roots)
	return files, special, err
}

// notIgnored lists the files at or below the roots that git neither tracks nor ignores.
func notIgnored(ctx context.Context, git gitcmd.Command, roots []string) ([]string, error) {
	git = git.With("ls-files", "-z", "--others", "--exclude-standard", "--")
	if len(roots) <= 200 { // with more, it is quicker to look everywhere
		git.Args = append(git.Args, roots...)
	}
	files, err := git.List(ctx)
	isNew := pathset.Of(roots)
	return slices.DeleteFunc(files, func(name string) bool { return !isNew.Covers(strings.TrimSuffix(name, "/")) }), err
}

// unblockForGit makes what is at a path safe for git to look through: it opens locked
// folders, and removes pipes that git would wait on for ever.
func unblockForGit(root string) {
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // git reports what it cannot read
		case entry.IsDir():
			if info, err := entry.Info(); err == nil && info.Mode()&0o700 != 0o700 {
				_ = os.Chmod(name, info.Mode()|0o700)
			}
		case entry.Type()&fs.ModeNamedPipe != 0 && (strings.HasPrefix(entry.Name(), ".git") || strings.Contains(name, "/.git/")):
			_ = os.Remove(name)
		}
		return nil
	})
}
