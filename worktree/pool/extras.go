package pool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/pathset"
	"swarm/worktree"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
)

const includeFile = ".worktreeinclude"

// isDependencyFile reports whether a file says what a setup command installs.
func isDependencyFile(file string) bool {
	name := path.Base(file)
	switch path.Ext(name) {
	case ".lock", ".lockb", ".gradle":
		return true
	case ".txt":
		return strings.HasPrefix(name, "requirements")
	}
	return strings.HasSuffix(name, "-lock.yaml") || strings.HasSuffix(name, ".gradle.kts") || slices.Contains([]string{
		"package.json", "package-lock.json", "go.mod", "go.sum", "Cargo.toml", "pyproject.toml", "Pipfile", "Gemfile", "composer.json", "pom.xml", "mix.exs",
	}, name)
}

// includes is what .worktreeinclude names in the user's checkout.
type includes struct {
	files, heldBack []string
	sum             string // changes when any of the files does
}

// includeList finds the includes when they are first needed. Unlike sync.OnceValues
// it tries again after a failure, so one cancelled caller does not fail the rest.
type includeList struct {
	git     *gitcmd.Repo
	options Options

	mu    sync.Mutex
	found *includes
}

// HeldBack returns the secret-like files that .worktreeinclude names and that
// are not copied, for want of [Options.Secrets].
func (p *Pool) HeldBack(ctx context.Context) ([]string, error) {
	found, err := p.checkouts.includes.get(ctx)
	return found.heldBack, err
}

func (l *includeList) get(ctx context.Context) (includes, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.found == nil {
		found, err := l.find(ctx)
		if err != nil {
			return found, err
		}
		l.found = &found
	}
	return *l.found, nil
}

func (l *includeList) find(ctx context.Context) (found includes, err error) {
	if l.git.Root == "" || !disk.Exists(filepath.Join(l.git.Root, includeFile)) {
		return found, nil
	}
	named, err := l.git.Command("ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile).List(ctx)
	if err != nil || len(named) == 0 {
		return found, err
	}
	ignored, err := l.git.Command("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").List(ctx)
	if err != nil {
		return found, err
	}
	isIgnored := pathset.Set{}
	for _, name := range ignored {
		isIgnored[strings.TrimSuffix(name, "/")] = true
	}
	sum := sha256.New()
	for _, name := range named {
		now, err := stampOf(filepath.Join(l.git.Root, name))
		switch {
		case err != nil || now.Mode.IsDir() || !isIgnored.Covers(name): // a folder here is a nested repository
		case !l.options.Secrets && l.options.SecretLike != nil && l.options.SecretLike(name):
			found.heldBack = append(found.heldBack, name)
		default:
			found.files = append(found.files, name)
			fmt.Fprintln(sum, name, now)
		}
	}
	found.sum = string(sum.Sum(nil))
	return found, nil
}

// extras is what a worktree needs beyond its tree.
type extras struct {
	key        string // "" if it needs nothing
	includes   []string
	submodules []object.Change
}

// lastPlan spares listing every tree: most changes leave the extras as they are.
type lastPlan struct {
	mu   sync.Mutex
	tree string
	extras
}

func (c *checkouts) planExtras(ctx context.Context, tree string) (extras, error) {
	last := &c.planned
	last.mu.Lock()
	defer last.mu.Unlock()
	if last.tree != "" {
		changes, err := c.objects.Diff(ctx, last.tree, tree)
		if err == nil && !slices.ContainsFunc(changes, decidesExtras) {
			last.tree = tree
			return last.extras, nil
		}
	}
	plan, err := c.listExtras(ctx, tree)
	if err == nil {
		last.tree, last.extras = tree, plan
	}
	return plan, err
}

func decidesExtras(c object.Change) bool {
	return c.Path == ".gitmodules" || c.From.Mode == object.ModeSubmodule || c.To.Mode == object.ModeSubmodule || isDependencyFile(c.Path)
}

func (c *checkouts) listExtras(ctx context.Context, tree string) (extras, error) {
	included, err := c.includes.get(ctx)
	if err != nil {
		return extras{}, err
	}
	modules, err := c.objects.Lookup(ctx, tree, ".gitmodules")
	if err != nil || len(included.files) == 0 && modules.Absent() && c.options.Setup == nil {
		return extras{}, err
	}
	plan := extras{includes: included.files}
	sum := sha256.New()
	fmt.Fprintln(sum, included.sum, c.options.Setup != nil, c.options.SetupKey)
	files, err := c.objects.List(ctx, tree)
	for _, file := range files {
		if file.To.Mode == object.ModeSubmodule && c.git.Root != "" {
			plan.submodules = append(plan.submodules, file)
			fmt.Fprintln(sum, file, disk.Exists(filepath.Join(c.git.Root, file.Path, ".git")))
		} else if c.options.Setup != nil && isDependencyFile(file.Path) {
			fmt.Fprintln(sum, file)
		}
	}
	plan.key = string(sum.Sum(nil))
	return plan, err
}

// addExtras adds submodules, included files and setup's ignored output to a clean
// worktree, and records them. After a failure they count as a thread's leftovers.
func (t *manifestTree) addExtras(ctx context.Context, base string, plan extras) error {
	if err := errors.Join(invalidate(t.dir), t.manifest.waitForClock(t.dir)); err != nil {
		return err
	}
	if err := t.addSubmodules(ctx, t.git.Root, "", plan.submodules); err != nil {
		return fmt.Errorf("checking out submodules: %w", err)
	}
	if err := t.addIncludes(plan.includes); err != nil {
		return fmt.Errorf("copying what %s names: %w", includeFile, err)
	}
	if t.checkouts.options.Setup != nil {
		if err := t.writeGitDir(base); err != nil {
			return err
		}
		if err := t.checkouts.options.Setup(ctx, t.Dirs()); err != nil {
			return err
		}
	}
	found, err := t.manifest.scan(t.root())
	if err != nil {
		return err
	}
	// What git would see of setup's work is undone: it would end up in every thread's commit.
	visible, _, err := t.untracked(ctx, t.manifest.Tree, found.added)
	if err != nil {
		return err
	}
	included := pathset.Of(plan.includes)
	stale := slices.DeleteFunc(visible, func(name string) bool { return included[name] })
	for i := range stale {
		stale[i] = strings.TrimSuffix(stale[i], "/")
	}
	if err := t.restore(ctx, append(stale, found.altered...), nil, found.folders); err != nil {
		t.manifest = nil
		return err
	}
	restored := pathset.Of(found.altered)
	kept := slices.DeleteFunc(found.added, func(name string) bool { return restored[name] || !disk.Exists(t.path(name)) })
	if err := t.manifest.update(t.root(), kept); err != nil {
		t.manifest = nil
		return err
	}
	t.manifest.Prepared, t.manifest.PrepareKey = kept, plan.key
	return nil
}

// addSubmodules writes the files of each submodule that the user has checked
// out, at the commit that the tree names or, lacking that, at the user's.
func (t *manifestTree) addSubmodules(ctx context.Context, parentRoot, prefix string, modules []object.Change) error {
	for _, module := range modules {
		home := filepath.Join(parentRoot, module.Path)
		if module.To.Mode != object.ModeSubmodule || !disk.Exists(filepath.Join(home, ".git")) {
			continue
		}
		sub, err := worktree.Open(ctx, home)
		if errors.Is(err, worktree.ErrNoRepository) || err == nil && sub.Root == parentRoot {
			continue
		} else if err != nil {
			return err
		}
		if err := errors.Join(t.addSubmodule(ctx, sub, path.Join(prefix, module.Path), module.To.ID), sub.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (t *manifestTree) addSubmodule(ctx context.Context, sub *worktree.Repo, rel, wanted string) error {
	commit, err := sub.Refs.Resolve(ctx, wanted)
	if commit == "" && err == nil {
		commit, err = sub.Refs.Resolve(ctx, "HEAD")
	}
	if commit == "" {
		return err
	}
	objects, index := (*object.Store)(sub.Objects), t.file(scratchFile)
	if err := gitcmd.RemoveIndex(index); err != nil {
		return err
	}
	if err := objects.Git().In(t.path(rel)).Index(index).With("read-tree", "--reset", "-u", commit).Do(ctx); err != nil {
		return err
	}
	files, err := objects.List(ctx, commit)
	if err != nil {
		return err
	}
	return t.addSubmodules(ctx, sub.Root, rel, files)
}

// addIncludes copies files from the user's checkout, except where the tree has something.
func (t *manifestTree) addIncludes(files []string) error {
	for _, name := range files {
		if disk.Exists(t.path(name)) || disk.Blocked(t.root(), name) {
			continue
		}
		source := filepath.Join(t.git.Root, name)
		if err := os.MkdirAll(filepath.Dir(t.path(name)), 0o777); err != nil {
			return err
		}
		target, err := os.Readlink(source)
		if err == nil {
			err = os.Symlink(target, t.path(name))
		} else {
			err = filetree.CopyFile(source, t.path(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
