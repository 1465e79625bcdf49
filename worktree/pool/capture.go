package pool

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

// fewIgnored is how many ignored files are enough to name.
const fewIgnored = 5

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
	captured, err := t.storeFindings(ctx, t.manifest.Tree, found, t.trackedOnly)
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

// capture is one pass that turns what a scan found into a tree.
type capture struct {
	*workdir
	Captured
	base        string // the tree that the files began as
	found       findings
	trackedOnly bool // see Lease
	// files are those to store, each with the entry that it had. edits are the changes to base.
	files, edits map[string]object.Entry
}

func (c *capture) addNew(name string) { c.files[name] = object.Entry{} }

// noteIgnored names something that the commit lacks, and reports whether there is room for more.
func (c *capture) noteIgnored(name string) bool {
	if len(c.Ignored) < fewIgnored {
		c.Ignored = append(c.Ignored, name)
	}
	return len(c.Ignored) < fewIgnored
}

// isBytecode picks the one cache that no test can need, since Python uses none of it without the source.
func isBytecode(dir string) bool { return filepath.Base(dir) == "__pycache__" }

func (c *capture) noteEmptyFolders() {
	kept := pathset.WithParents(slices.Collect(maps.Keys(c.files)))
	for _, root := range c.found.added {
		_ = filepath.WalkDir(c.path(root), func(full string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(full, c.root()+"/")
			if err != nil || !entry.IsDir() || kept[name] {
				return nil //nolint:nilerr // git reports what it cannot read
			}
			holdsNoted := slices.ContainsFunc(c.Ignored, func(file string) bool { return strings.HasPrefix(file, name+"/") })
			if c.edits[name].Absent() && entry.Name() != ".git" && !isBytecode(full) && !holdsNoted {
				c.noteIgnored(name + "/")
			}
			return fs.SkipDir
		})
	}
}

// storeFindings makes the changes that a scan found in a tree.
func (t *workdir) storeFindings(ctx context.Context, base string, found *findings, trackedOnly bool) (Captured, error) {
	c := &capture{workdir: t, base: base, found: *found, trackedOnly: trackedOnly, files: map[string]object.Entry{}, edits: map[string]object.Entry{}}
	if trackedOnly {
		c.found.added = nil
	}
	if err := c.addAltered(ctx); err != nil {
		return Captured{}, err
	}
	fresh, special, err := t.untracked(ctx, base, c.found.added)
	if c.Dropped = append(c.Dropped, special...); err != nil {
		return Captured{}, err
	}
	staged, err := t.staged(ctx, base)
	if err != nil {
		return Captured{}, err
	}
	if err := c.addStaged(ctx, staged); err != nil {
		return Captured{}, err
	}
	if err := c.addUntracked(ctx, fresh); err != nil {
		return Captured{}, err
	}
	if err := c.addMoved(ctx); err != nil {
		return Captured{}, err
	}
	c.Lost = slices.DeleteFunc(c.Lost, func(name string) bool { _, added := c.files[name]; return added }) // with git add -f
	inOld, oldErr := c.submoduleEdits(ctx)
	inNew, newErr := c.newSubmoduleEdits(ctx, staged)
	if err := errors.Join(oldErr, newErr); err != nil {
		return Captured{}, err
	}
	c.Lost = slices.Concat(c.Lost, inOld, inNew)
	c.walkLeftOut(isBytecode, c.noteIgnored)
	c.noteEmptyFolders()
	if err := c.storeFiles(ctx); err != nil {
		return Captured{}, err
	}
	c.applyModes(staged)
	for _, list := range []*[]string{&c.Dropped, &c.Lost, &c.Ignored} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	if c.Tree = base; len(c.edits) > 0 {
		c.Tree, err = t.objects.Edit(ctx, c.Tree, c.edits)
	}
	return c.Captured, err
}

// addAltered deals with what was there before the thread, and has changed or gone.
func (c *capture) addAltered(ctx context.Context) error {
	var copied []string // from the user's ignored files
	for _, name := range c.found.altered {
		was, err := c.objects.Lookup(ctx, c.base, name)
		if err != nil {
			return err
		}
		_, missing := c.found.missing[name]
		if was.Leaf().Absent() {
			if !missing && name != ".git" {
				copied = append(copied, name)
			}
			continue
		}
		if c.edits[name] = (object.Entry{}); missing {
			continue
		}
		switch info, err := c.lstat(name); {
		case errors.Is(err, fs.ErrNotExist): // removed since the scan, by a process that is still running
		case err != nil:
			return err
		case disk.Storable(info.Mode()):
			c.files[name] = was
		default:
			c.Dropped = append(c.Dropped, name)
			unblockForGit(c.path(name))
		}
	}
	return c.noteCopied(ctx, copied)
}

// noteCopied deals with the copies of ignored files that the thread has edited. They may be private, so they are
// never committed. If it has taken their rule away, it meant them to be, and they count as lost.
func (c *capture) noteCopied(ctx context.Context, names []string) (err error) {
	ignored := pathset.Of(names)
	if slices.ContainsFunc(c.found.altered, func(name string) bool { return path.Base(name) == ".gitignore" }) {
		ignored, err = c.ignoredOf(ctx, names)
	}
	for _, name := range names {
		if ignored[name] {
			c.noteIgnored(name)
		} else {
			c.Lost = append(c.Lost, name)
		}
	}
	return err
}

// addUntracked adds what git has listed as new. Git lists a nested repository as "name/",
// and looks inside only once its index has a path there.
func (c *capture) addUntracked(ctx context.Context, fresh []string) error {
	var entered []string
	for {
		var nested []string
		for _, name := range fresh {
			if dir, isRepository := strings.CutSuffix(name, "/"); !isRepository {
				c.addNew(name)
			} else if c.edits[dir].Mode != object.ModeSubmodule && !slices.Contains(entered, inside(dir)) {
				nested, entered, c.Dropped = append(nested, dir), append(entered, inside(dir)), append(c.Dropped, name+".git/")
			}
		}
		if len(nested) == 0 {
			return nil
		}
		for _, dir := range nested {
			tracked, err := c.trackedIn(ctx, dir) // some may match an ignore rule
			if err != nil {
				return err
			}
			for name := range tracked {
				if info, err := c.lstat(name); err == nil && disk.Storable(info.Mode()) {
					c.addNew(name)
				}
			}
		}
		git, err := c.placeholders(ctx, entered)
		if err != nil {
			return err
		}
		if fresh, err = c.notIgnored(ctx, git, nested); err != nil {
			return err
		}
	}
}

func (c *capture) storeFiles(ctx context.Context) error {
	if len(c.files) == 0 {
		return nil
	}
	var files []object.Change
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		files = append(files, object.Change{Path: name, From: c.files[name]})
	}
	stored, err := c.store(ctx, files)
	for name := range c.files {
		if c.edits[name] = stored[name]; stored[name].Absent() {
			delete(c.edits, name)
			c.Lost = append(c.Lost, name)
		}
	}
	return err
}

// store has git turn files of a worktree into blobs.
func (t *workdir) store(ctx context.Context, files []object.Change) (map[string]object.Entry, error) {
	names := object.Paths(files)
	if err := errors.Join(t.show(names...), t.showRules(".gitattributes", names)); err != nil {
		return nil, err
	}
	for _, file := range files {
		if info, err := os.Lstat(t.path(file.Path)); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
			_ = os.Chmod(t.path(file.Path), info.Mode()|0o400) // if this fails, git says what it cannot read
		}
	}
	entries, states := map[string]object.Entry{}, t.states(files)
	files = slices.DeleteFunc(files, func(file object.Change) bool {
		known, ok := t.known[file.Path]
		if ok = ok && known.state == states[file.Path]; ok {
			entries[file.Path] = known.entry
		}
		return ok
	})
	if len(files) == 0 {
		return entries, nil
	}
	git, err := t.scratchGit()
	if err != nil {
		return nil, err
	}
	stored, err := t.objects.HashFiles(ctx, t.git.Config.ForReading(git), files)
	for name, entry := range stored {
		// Otherwise git has converted the file, or a running process has changed it.
		if entries[name] = entry; entry.ID == states[name].content && t.known != nil {
			t.known[name] = knownFile{states[name], entry}
		}
	}
	return entries, err
}

// submoduleEdits returns what was changed inside submodules, less new files
// that are ignored there, such as a build's output.
func (c *capture) submoduleEdits(ctx context.Context) ([]string, error) {
	altered, err := c.insideSubmodules(ctx, c.found.altered)
	if err != nil {
		return nil, err
	}
	added, err := c.insideSubmodules(ctx, c.found.added)
	if err != nil || len(added) == 0 {
		return altered, err
	}
	git, err := c.scratchGit() // to an empty index, a submodule is a plain folder
	if err != nil {
		return nil, err
	}
	added, err = c.notIgnored(ctx, git, added)
	return append(altered, added...), err
}

// insideSubmodules returns the paths that lie in a submodule which the edits leave in place.
func (c *capture) insideSubmodules(ctx context.Context, paths []string) (names []string, err error) {
	for _, name := range paths {
		if _, tracked := c.edits[name]; tracked {
			continue
		}
		for _, dir := range pathset.Parents(name) {
			e, err := c.objects.Lookup(ctx, c.base, dir)
			if err != nil {
				return nil, err
			}
			if now, edited := c.edits[dir]; e.Mode == object.ModeSubmodule && (!edited || now.Mode == e.Mode) {
				names = append(names, name)
			}
			if !e.Absent() {
				break
			}
		}
	}
	return names, nil
}

// untracked returns the files at or below the added names that git does not ignore, with a
// nested repository as "name/", and those of the names that git passes over in silence.
func (t *workdir) untracked(ctx context.Context, base string, added []string) (files, special []string, err error) {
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
	git, err := t.listingGit(ctx, base, roots)
	if err == nil {
		files, err = t.notIgnored(ctx, git, roots)
	}
	return files, special, err
}

// manyRoots is the number of paths above which it is quicker to have git look everywhere.
const manyRoots = 200

// listingGit returns a command that can list the new files at the roots. Reading the index costs as much as the
// tree is large, and it only tells git which folders above a root are submodules, or no nested repositories.
func (t *workdir) listingGit(ctx context.Context, base string, roots []string) (gitcmd.Command, error) {
	if len(roots) > manyRoots || t.git.Config.On("core.ignorecase") {
		return t.command(), nil
	}
	for name := range pathset.WithParents(roots) {
		e, err := t.objects.Lookup(ctx, base, name)
		if err != nil || e.Mode == object.ModeSubmodule || disk.Exists(t.path(name+"/.git")) {
			return t.command(), err
		}
	}
	return t.scratchGit()
}

// notIgnored lists the files at or below the roots that git neither tracks nor ignores.
func (t *workdir) notIgnored(ctx context.Context, git gitcmd.Command, roots []string) ([]string, error) {
	if err := t.showRules(".gitignore", roots); err != nil {
		return nil, err
	}
	git = git.With("ls-files", "-z", "--others", "--exclude-standard", "--")
	if len(roots) <= manyRoots {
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
