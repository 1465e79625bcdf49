package worktree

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

	"github.com/bmatcuk/doublestar/v4"
)

const includeFile = ".worktreeinclude"

// dependencyFiles matches the names of files that say what a setup command installs.
const dependencyFiles = "{package.json,package-lock.json,*.lock,*.lockb,*-lock.yaml,go.mod,go.sum,Cargo.toml," +
	"pyproject.toml,requirements*.txt,Pipfile,Gemfile,composer.json,pom.xml,*.gradle,*.gradle.kts,mix.exs}"

// includes is what .worktreeinclude names in the user's checkout.
type includes struct {
	files, heldBack []string
	sum             string // changes when any of the files does
}

// HeldBack returns the secret-like files that .worktreeinclude names and that
// are not copied, for want of [PoolOptions.Secrets].
func (p *Pool) HeldBack(ctx context.Context) ([]string, error) {
	found, err := p.findIncludes(ctx)
	return found.heldBack, err
}

func (p *Pool) findIncludes(ctx context.Context) (includes, error) {
	return p.includes.get(func() (found includes, err error) {
		r := p.repo
		if r.Root == "" || !exists(filepath.Join(r.Root, includeFile)) {
			return found, nil
		}
		named, err := r.git("ls-files", "-z", "--others", "--ignored", "--exclude-from="+includeFile).list(ctx)
		if err != nil || len(named) == 0 {
			return found, err
		}
		ignored, err := r.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").list(ctx)
		if err != nil {
			return found, err
		}
		isIgnored := map[string]bool{}
		for _, name := range ignored {
			isIgnored[strings.TrimSuffix(name, "/")] = true
		}
		sum := sha256.New()
		for _, name := range named {
			now, err := stampOf(filepath.Join(r.Root, name))
			switch {
			case err != nil || now.isDir() || !within(name, isIgnored): // a folder here is a nested repository
			case !p.options.Secrets && p.options.SecretLike != nil && p.options.SecretLike(name):
				found.heldBack = append(found.heldBack, name)
			default:
				found.files = append(found.files, name)
				fmt.Fprintln(sum, name, now)
			}
		}
		found.sum = string(sum.Sum(nil))
		return found, nil
	})
}

// A preparation is what a worktree needs beyond its tree.
type preparation struct {
	key        string // "" if it needs nothing
	includes   []string
	submodules []change
}

func (p *Pool) planPrepare(ctx context.Context, tree string) (preparation, error) {
	included, err := p.findIncludes(ctx)
	if err != nil {
		return preparation{}, err
	}
	modules, err := p.repo.objects.lookup(ctx, tree, ".gitmodules")
	if err != nil || len(included.files) == 0 && modules.absent() && p.options.Setup == nil {
		return preparation{}, err
	}
	plan := preparation{includes: included.files}
	sum := sha256.New()
	fmt.Fprintln(sum, included.sum, p.options.Setup != nil, p.options.SetupKey)
	files, err := p.repo.list(ctx, tree)
	for _, file := range files {
		if file.to.mode == modeSubmodule && p.repo.Root != "" {
			plan.submodules = append(plan.submodules, file)
			fmt.Fprintln(sum, file, exists(filepath.Join(p.repo.Root, file.path, ".git")))
		} else if p.options.Setup != nil && doublestar.MatchUnvalidated(dependencyFiles, path.Base(file.path)) {
			fmt.Fprintln(sum, file)
		}
	}
	plan.key = string(sum.Sum(nil))
	return plan, err
}

// prepare adds submodules, included files and setup's ignored output to a clean
// worktree, and records them. After a failure they count as a thread's leftovers.
func (p *Pool) prepare(ctx context.Context, s *slot, base string, plan preparation) error {
	if err := errors.Join(s.invalidate(), s.manifest.outwait(s.file(lockFile))); err != nil {
		return err
	}
	if err := s.addSubmodules(ctx, p.repo, "", plan.submodules); err != nil {
		return fmt.Errorf("checking out submodules: %w", err)
	}
	if err := s.addIncludes(p.repo.Root, plan.includes); err != nil {
		return fmt.Errorf("copying what %s names: %w", includeFile, err)
	}
	if p.options.Setup != nil {
		if err := s.writeGitDir(ctx, p.repo, base); err != nil {
			return err
		}
		if err := p.options.Setup(ctx, p.worktree(s, Lease{Base: base})); err != nil {
			return err
		}
	}
	found, err := s.manifest.scan(s.root())
	if err != nil {
		return err
	}
	// What git would see of setup's work is undone: it would end up in every thread's commit.
	visible, _, err := p.repo.untracked(ctx, s, found.added)
	if err != nil {
		return err
	}
	included := setOf(plan.includes)
	stale := slices.DeleteFunc(visible, func(name string) bool { return included[name] })
	for i := range stale {
		stale[i] = strings.TrimSuffix(stale[i], "/")
	}
	if err := p.restore(ctx, s, append(stale, found.altered...), nil, found.folders); err != nil {
		s.manifest = nil
		return err
	}
	restored := setOf(found.altered)
	kept := slices.DeleteFunc(found.added, func(name string) bool { return restored[name] || !exists(s.path(name)) })
	if err := s.manifest.update(s.root(), kept); err != nil {
		s.manifest = nil
		return err
	}
	s.manifest.Prepared, s.manifest.PrepareKey = kept, plan.key
	return nil
}

// addSubmodules writes the files of each submodule that the user has checked
// out, at the commit that the tree names or, lacking that, at the user's.
func (s *slot) addSubmodules(ctx context.Context, parent *Repo, prefix string, modules []change) error {
	for _, module := range modules {
		home := filepath.Join(parent.Root, module.path)
		if module.to.mode != modeSubmodule || !exists(filepath.Join(home, ".git")) {
			continue
		}
		sub, err := Open(ctx, home)
		if errors.Is(err, ErrNoRepository) || err == nil && sub.Root == parent.Root {
			continue
		} else if err != nil {
			return err
		}
		if err := errors.Join(s.addSubmodule(ctx, sub, path.Join(prefix, module.path), module.to.id), sub.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *slot) addSubmodule(ctx context.Context, sub *Repo, rel, wanted string) error {
	commit, err := sub.Resolve(ctx, wanted)
	if commit == "" && err == nil {
		commit, err = sub.Resolve(ctx, "HEAD")
	}
	if commit == "" {
		return err
	}
	index := s.file(scratchFile)
	git, err := sub.gitIn(ctx, s.path(rel), index)
	if err := errors.Join(err, os.RemoveAll(index), os.RemoveAll(index+".lock")); err != nil {
		return err
	}
	if err := git.with("read-tree", "--reset", "-u", commit).do(ctx); err != nil {
		return err
	}
	files, err := sub.list(ctx, commit)
	if err != nil {
		return err
	}
	return s.addSubmodules(ctx, sub, rel, files)
}

// addIncludes copies files from the user's checkout, except where the tree has something.
func (s *slot) addIncludes(from string, files []string) error {
	for _, name := range files {
		if exists(s.path(name)) || blocked(s.root(), name) {
			continue
		}
		source := filepath.Join(from, name)
		if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o777); err != nil {
			return err
		}
		target, err := os.Readlink(source)
		if err == nil {
			err = os.Symlink(target, s.path(name))
		} else {
			err = copyFile(source, s.path(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
