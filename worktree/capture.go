package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// capture stores what a scan found, and returns the worktree's tree and what that leaves out.
func (r *Repo) capture(ctx context.Context, s *slot, found *findings) (tree string, left Committed, err error) {
	base := s.manifest.Tree
	edits := map[string]entry{}
	var files []change
	var dropped []string
	for _, name := range found.altered {
		was, err := r.objects.lookup(ctx, base, name)
		if err != nil {
			return "", left, err
		}
		if was.leaf().absent() {
			continue
		}
		edits[name] = entry{}
		if _, missing := found.missing[name]; missing {
			continue
		}
		switch info, err := os.Lstat(s.path(name)); {
		case errors.Is(err, fs.ErrNotExist): // a checkpoint does not stop the thread's processes
		case err != nil:
			return "", left, err
		case storable(info.Mode()):
			files = append(files, change{path: name, from: was})
		default:
			dropped = append(dropped, name)
			disarm(s.path(name))
		}
	}
	fresh, special, err := r.untracked(ctx, s, found.added)
	if err != nil {
		return "", left, err
	}
	moved, err := r.movedIgnored(ctx, s, found, fresh)
	if err != nil {
		return "", left, err
	}
	for _, name := range append(fresh, moved...) {
		if strings.HasSuffix(name, "/") {
			dropped = append(dropped, name)
		} else {
			files = append(files, change{path: name})
		}
	}
	inSubmodules, err := r.submoduleEdits(ctx, s, found, edits)
	if err != nil {
		return "", left, err
	}
	dropped = slices.Concat(dropped, special, inSubmodules)

	if len(files) > 0 {
		stored, err := r.store(ctx, s, files)
		if err != nil {
			return "", left, err
		}
		for _, file := range files {
			if edits[file.path] = stored[file.path]; stored[file.path].absent() {
				delete(edits, file.path)
				dropped = append(dropped, file.path)
			}
		}
	}
	slices.Sort(dropped)
	slices.Sort(inSubmodules)
	left = Committed{Dropped: slices.Compact(dropped), InSubmodules: slices.Compact(inSubmodules)}
	if len(edits) == 0 {
		return base, left, nil
	}
	tree, err = r.objects.editTree(ctx, base, edits)
	return tree, left, err
}

// movedIgnored returns where tracked files that match an ignore rule were moved
// to. They stay tracked, as after `git mv`: otherwise renaming a folder would
// delete them. An ordinary file that is moved to an ignored name is not one.
func (r *Repo) movedIgnored(ctx context.Context, s *slot, found *findings, fresh []string) ([]string, error) {
	if len(found.missing) == 0 {
		return nil, nil
	}
	identity := func(s stamp) stamp { s.Changed = 0; return s } // a rename changes nothing else
	origins := map[stamp]string{}
	for name, was := range found.missing {
		if e, err := r.objects.lookup(ctx, s.manifest.Tree, name); err != nil {
			return nil, err
		} else if e.isBlob() {
			origins[identity(was)] = name
		}
	}
	visible := setOf(fresh)
	for _, name := range fresh {
		for _, dir := range parents(name) {
			visible[dir] = true
		}
	}
	var moved []string
	doubtful := map[string]string{}
	for _, root := range found.added {
		_ = filepath.WalkDir(s.path(root), func(full string, _ fs.DirEntry, _ error) error {
			now, _ := stampOf(full) // what cannot be read has no origin
			name := strings.TrimPrefix(full, s.root()+"/")
			switch from := origins[identity(now)]; {
			case visible[name+"/"] || path.Base(name) == ".git" && now.isDir():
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
	git, err := r.gitIn(ctx, s.root(), s.file(indexFile))
	if err != nil {
		return nil, err
	}
	ignored, err := git.with("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").list(ctx)
	for _, from := range ignored {
		if name, ok := doubtful[from]; ok {
			moved = append(moved, name)
		}
	}
	return moved, err
}

// store has git turn files of a worktree into blobs.
func (r *Repo) store(ctx context.Context, s *slot, files []change) (map[string]entry, error) {
	for _, file := range files {
		if info, err := os.Lstat(s.path(file.path)); err == nil && info.Mode().IsRegular() && info.Mode()&0o400 == 0 {
			_ = os.Chmod(s.path(file.path), info.Mode()|0o400) // if this fails, git says what it cannot read
		}
	}
	git, err := s.scratchGit(ctx, r)
	if err != nil {
		return nil, err
	}
	c, err := r.settings(ctx)
	if err != nil {
		return nil, err
	}
	return r.hashFiles(ctx, c.forReading(git), files)
}

// submoduleEdits returns what was changed inside submodules, less new files
// that are ignored there, such as a build's output.
func (r *Repo) submoduleEdits(ctx context.Context, s *slot, found *findings, edits map[string]entry) ([]string, error) {
	altered, err := r.insideSubmodules(ctx, s.manifest.Tree, found.altered, edits)
	if err != nil {
		return nil, err
	}
	added, err := r.insideSubmodules(ctx, s.manifest.Tree, found.added, edits)
	if err != nil || len(added) == 0 {
		return altered, err
	}
	git, err := s.scratchGit(ctx, r) // to an empty index, a submodule is a plain folder
	if err != nil {
		return nil, err
	}
	added, err = notIgnored(ctx, git, added)
	return append(altered, added...), err
}

// insideSubmodules returns the paths that lie in a submodule which the edits leave in place.
func (r *Repo) insideSubmodules(ctx context.Context, tree string, paths []string, edits map[string]entry) (inside []string, err error) {
	for _, name := range paths {
		if _, tracked := edits[name]; tracked {
			continue
		}
		for _, dir := range parents(name) {
			e, err := r.objects.lookup(ctx, tree, dir)
			if err != nil {
				return nil, err
			}
			if _, removed := edits[dir]; e.mode == modeSubmodule && !removed {
				inside = append(inside, name)
			}
			if !e.absent() {
				break
			}
		}
	}
	return inside, nil
}

// untracked returns the files at or below the added names that git does not
// ignore, with a nested repository as "name/", and those of the names that git
// passes over in silence.
func (r *Repo) untracked(ctx context.Context, s *slot, added []string) (files, special []string, err error) {
	var roots []string
	for _, name := range added {
		switch info, err := os.Lstat(s.path(name)); {
		case name == ".git" || err != nil:
		case path.Base(name) == ".git":
			special = append(special, name+"/")
		case !info.IsDir() && !storable(info.Mode()):
			special = append(special, name)
		default:
			roots = append(roots, name)
		}
		disarm(s.path(name))
	}
	if len(roots) == 0 {
		return nil, special, nil
	}
	git, err := r.gitIn(ctx, s.root(), s.file(indexFile))
	if err != nil {
		return nil, nil, err
	}
	files, err = notIgnored(ctx, git, roots)
	return files, special, err
}

// notIgnored lists the files at or below the roots that git neither tracks nor ignores.
func notIgnored(ctx context.Context, git command, roots []string) ([]string, error) {
	git = git.with("ls-files", "-z", "--others", "--exclude-standard", "--")
	if len(roots) <= 200 { // with more, it is quicker to look everywhere
		git.args = append(git.args, roots...)
	}
	files, err := git.list(ctx)
	isNew := setOf(roots)
	return slices.DeleteFunc(files, func(name string) bool { return !within(strings.TrimSuffix(name, "/"), isNew) }), err
}

// disarm makes what is at a path safe for git to look through: it opens locked
// folders, and removes pipes that git would wait on for ever.
func disarm(root string) {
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
