package worktree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ready makes a slot hold exactly the commit's files, and what prepare adds.
func (p *Pool) ready(ctx context.Context, s *slot, base string) error {
	started := time.Now()
	tree, err := p.repo.Tree(ctx, base)
	if err != nil {
		return err
	}
	plan, err := p.planPrepare(ctx, tree)
	if err != nil {
		return err
	}
	// A reset is short, and stopping halfway would cost the whole worktree.
	reused := s.manifest != nil && p.reset(context.WithoutCancel(ctx), s, tree, plan.key) == nil
	if !reused {
		if err := p.checkOut(ctx, s, tree); err != nil {
			return err
		}
	}
	s.found = nil
	if s.manifest.PrepareKey != plan.key {
		if err := p.prepare(ctx, s, base, plan); err != nil {
			return err
		}
	}
	if !reused {
		s.manifest.Cost = time.Since(started)
	}
	if !exists(s.file(manifestFile)) {
		if err := s.manifest.save(s.dir); err != nil {
			return err
		}
	}
	s.found = &findings{}
	return nil
}

// checkOut fills a slot from nothing.
func (p *Pool) checkOut(ctx context.Context, s *slot, tree string) error {
	s.manifest = nil
	git, err := p.repo.gitIn(ctx, s.root(), s.file(indexFile))
	if err != nil {
		return err
	}
	m := &manifest{Tree: tree}
	if m.Settings, err = p.repo.checkoutSettings(ctx); err != nil {
		return err
	}
	err = errors.Join(s.invalidate(), removeAll(s.root()), os.RemoveAll(s.file(indexFile)), os.RemoveAll(s.file(indexFile+".lock")))
	if err != nil {
		return err
	}
	if err := os.Mkdir(s.root(), 0o777); err != nil {
		return err
	}
	if err := git.with("read-tree", "--reset", "-u", tree).do(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(s.path(".git"), s.gitLink(), 0o666); err != nil {
		return err
	}
	if m.Root, err = m.record(s.root()); err != nil {
		return err
	}
	s.manifest = m
	return nil
}

// checkoutSettings sums up what, beside the tree, decides the bytes that git writes.
func (r *Repo) checkoutSettings(ctx context.Context) (string, error) {
	c, err := r.settings(ctx)
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if strings.HasPrefix(key, "filter.") || slices.Contains([]string{"core.autocrlf", "core.eol", "core.symlinks", "core.attributesfile"}, key) {
			fmt.Fprintf(sum, "%s=%s\x00", key, c[key])
		}
	}
	attributes, _ := os.ReadFile(filepath.Join(r.CommonDir, "info", "attributes")) // usually absent
	sum.Write(attributes)
	return string(sum.Sum(nil)), err
}

var errNeedsCheckout = errors.New("the worktree needs a fresh checkout")

// reset takes a used worktree to the tree, touching only the paths that differ.
// What prepare added stays if it is untouched and was made from the same key.
func (p *Pool) reset(ctx context.Context, s *slot, tree, key string) error {
	m := s.manifest
	found, err := s.scan()
	if err != nil {
		return err
	}
	changes, err := p.repo.objects.diffTrees(ctx, m.Tree, tree)
	if err != nil {
		return err
	}
	settings, err := p.repo.checkoutSettings(ctx)
	if err != nil {
		return err
	}
	if settings != m.Settings || slices.ContainsFunc(changes, func(c change) bool { return path.Base(c.path) == ".gitattributes" }) {
		return errNeedsCheckout
	}
	stale := slices.Concat(found.added, found.altered, pathsOf(changes))
	if m.PrepareKey != key || touches(slices.Concat(found.altered, pathsOf(changes)), m.Prepared) {
		stale = append(stale, m.Prepared...)
		m.Prepared, m.PrepareKey = nil, ""
	}
	if m.Tree != tree || m.PrepareKey != key {
		if err := s.invalidate(); err != nil {
			return err
		}
	}
	m.Tree = tree
	return p.restore(ctx, s, stale, changes, found.folders)
}

// touches reports whether any of the paths is one of the roots, or inside or above one.
func touches(paths, roots []string) bool {
	if len(roots) == 0 {
		return false
	}
	inside, above := setOf(roots), setOf(paths)
	return slices.ContainsFunc(paths, func(name string) bool { return within(name, inside) }) ||
		slices.ContainsFunc(roots, func(root string) bool { return within(root, above) })
}

// restore makes the stale paths as the manifest's tree has them, makes the
// changes to the index, gives the folders their modes back, and records it all.
func (p *Pool) restore(ctx context.Context, s *slot, stale []string, changes []change, folders map[string]uint32) error {
	for dir, mode := range folders {
		if err := unix.Chmod(s.path(dir), mode&0o7777); err != nil {
			return err
		}
	}
	git, err := p.repo.gitIn(ctx, s.root(), s.file(indexFile))
	if err != nil {
		return err
	}
	files, err := p.clear(ctx, s, s.manifest.Tree, stale)
	if err != nil {
		return err
	}
	// Git reads again every file that is as young as its index, which after a
	// checkout is thousands. The scan has just shown that they are unchanged.
	trustIndex := func() error {
		return errors.Join(os.RemoveAll(s.file(indexFile+".lock")), os.Chtimes(s.file(indexFile), time.Time{}, time.Now().Add(time.Minute)))
	}
	if len(changes) > 0 {
		if err := errors.Join(trustIndex(), p.repo.stageEntries(ctx, git, changes, after)); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		if err := errors.Join(trustIndex(), checkOutFiles(ctx, git, files)); err != nil {
			return err
		}
	}
	if slices.Contains(stale, ".git") {
		if err := os.WriteFile(s.path(".git"), s.gitLink(), 0o666); err != nil {
			return err
		}
	}
	return s.manifest.update(s.root(), slices.AppendSeq(stale, maps.Keys(folders)))
}

func checkOutFiles(ctx context.Context, git command, files []string) error {
	return git.with("checkout-index", "--force", "--index", "-z", "--stdin").feed(files, "\x00").do(ctx)
}

// clear removes the paths, and the folders that this empties and the tree does
// not have. It returns those of the paths that the tree has, to be written again.
func (p *Pool) clear(ctx context.Context, s *slot, tree string, paths []string) (files []string, err error) {
	// A folder sorts before its content, so a link in a folder's place is
	// gone before anything could be removed through it.
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	for _, name := range paths {
		if err := removeAll(s.path(name)); err != nil {
			return nil, err
		}
	}
	for _, name := range paths {
		e, err := p.repo.objects.lookup(ctx, tree, name)
		if err != nil {
			return nil, err
		}
		if !e.leaf().absent() {
			files = append(files, name)
			continue
		}
		for _, dir := range parents(name) {
			if e, err := p.repo.objects.lookup(ctx, tree, dir); err != nil {
				return nil, err
			} else if e.isTree() || e.mode == modeSubmodule || unix.Rmdir(s.path(dir)) == unix.ENOTEMPTY {
				break
			}
		}
	}
	return files, nil
}

// overlay writes another commit's version of the files over the worktree. The
// manifest is not told, so they count as the thread's own changes.
func (p *Pool) overlay(ctx context.Context, s *slot, commit string) error {
	tree, err := p.repo.Tree(ctx, commit)
	if err != nil {
		return err
	}
	changes, err := p.repo.objects.diffTrees(ctx, s.manifest.Tree, tree)
	if err != nil {
		return err
	}
	git, err := s.scratchGit(ctx, p.repo)
	if err != nil {
		return err
	}
	files, err := p.clear(ctx, s, tree, pathsOf(changes))
	if err != nil {
		return err
	}
	if err := git.with("read-tree", tree).do(ctx); err != nil {
		return err
	}
	return checkOutFiles(ctx, git, files)
}

// scratchGit returns a command for the worktree with an empty index.
func (s *slot) scratchGit(ctx context.Context, r *Repo) (command, error) {
	index := s.file(scratchFile)
	if err := errors.Join(os.RemoveAll(index), os.RemoveAll(index+".lock")); err != nil {
		return command{}, err
	}
	return r.gitIn(ctx, s.root(), index)
}
