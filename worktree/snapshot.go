package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Snapshot stores the user's checkout as it is on disk, untracked files
// included and ignored ones left out, as a commit on top of HEAD. It changes
// no file, index or branch. It is safe after an agent has written there.
func (r *Repo) Snapshot(ctx context.Context) (string, error) {
	git, err := r.waryGit(ctx)
	if err != nil {
		return "", err
	}
	head, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	return r.snapshotCommit(ctx, git, head)
}

// WorkingContent returns a file of a snapshot as git would write it to disk:
// with the checkout's line ends, and an LFS file's real content.
func (r *Repo) WorkingContent(ctx context.Context, snapshot, name string) ([]byte, error) {
	git, err := r.waryGit(ctx)
	if err != nil {
		return nil, err
	}
	return git.with("cat-file", "--filters", snapshot+":"+name).run(ctx)
}

// waryGit returns a command for the user's checkout whose filters run no
// program from that checkout. Those that need one are skipped.
func (r *Repo) waryGit(ctx context.Context) (command, error) {
	c, err := r.settings(ctx)
	if err != nil {
		return command{}, err
	}
	moved, err := c.filtersFrom(r.GitDir)
	git := r.git()
	git.global = append(git.global, moved...)
	for _, key := range c.filters() {
		git.global = append(git.global, settings(strings.TrimSuffix(key, filepath.Ext(key))+".required=false")...)
		if strings.Contains(c[key], r.Root+"/") {
			git.global = append(git.global, settings(key+"=")...)
		}
	}
	return git, err
}

func (r *Repo) snapshotCommit(ctx context.Context, git command, parent string) (commit string, err error) {
	dir, err := os.MkdirTemp("", "swarm-snapshot-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	index := filepath.Join(dir, "index")
	if err := r.copyIndex(index); err != nil {
		return "", err
	}
	tree, err := r.stageAll(ctx, git.index(index))
	if err != nil {
		return "", err
	}
	var parents []string
	if parent != "" {
		parents = []string{parent}
	}
	return r.unsignedCommit(ctx, tree, parents, "Uncommitted changes")
}

// copyIndex copies the user's index, if they have one yet.
func (r *Repo) copyIndex(to string) error {
	if err := copyFile(filepath.Join(r.GitDir, "index"), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// stageAll brings a copy of the index up to date with the checkout, and
// returns its tree. Unlike `git add -A` it never enters a nested repository.
func (r *Repo) stageAll(ctx context.Context, git command) (string, error) {
	paths, err := git.with("ls-files", "-z", "--modified", "--others", "--exclude-standard").list(ctx)
	if err != nil {
		return "", err
	}
	var gone, present []string
	for _, name := range slices.Compact(paths) {
		switch info, err := lstatInside(r.Root, name); {
		case strings.HasSuffix(name, "/"): // a nested repository
		case err != nil || !storable(info.Mode()) && !exists(filepath.Join(r.Root, name, ".git")):
			gone = append(gone, name)
		default:
			present = append(present, name)
		}
	}
	if len(gone) > 0 {
		if err := git.with("update-index", "--force-remove", "-z", "--stdin").feed(gone, "\x00").do(ctx); err != nil {
			return "", err
		}
	}
	if len(present) > 0 {
		if err := git.with("update-index", "--add", "--remove", "--replace", "-z", "--stdin").feed(present, "\x00").do(ctx); err != nil {
			return "", err
		}
	}
	return git.with("write-tree").text(ctx)
}

// stageEntries sets paths in an index to the given sides of the changes,
// without looking at any file.
func (r *Repo) stageEntries(ctx context.Context, git command, changes []change, side func(change) entry) error {
	var removed, set []string
	for _, c := range changes {
		if e := side(c); e.absent() {
			removed = append(removed, "0 "+r.zeroID()+"\t"+c.path)
		} else {
			set = append(set, e.mode+" "+e.id+"\t"+c.path)
		}
	}
	return git.with("update-index", "-z", "--index-info").feed(append(removed, set...), "\x00").do(ctx)
}

func before(c change) entry { return c.from }
func after(c change) entry  { return c.to }

func (r *Repo) zeroID() string { return strings.Repeat("0", len(r.objects.hash(nil))) }

// hashFiles stores the files at the changes' paths as git would on `git add`,
// and returns their entries by path. git must have an empty index of its own.
// It is told what each path held before, which decides line ends and modes.
// A path that git refuses, such as ".GIT/config", is missing from the answer.
func (r *Repo) hashFiles(ctx context.Context, git command, files []change) (map[string]entry, error) {
	known := slices.DeleteFunc(slices.Clone(files), func(c change) bool { return c.from.absent() })
	if len(known) > 0 {
		if err := r.stageEntries(ctx, git, known, before); err != nil {
			return nil, err
		}
	}
	add := git.with("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	if err := add.feed(pathsOf(files), "\x00").do(ctx); err != nil {
		return nil, err
	}
	lines, err := git.with("ls-files", "--stage", "-z").list(ctx)
	entries := make(map[string]entry, len(lines))
	for _, line := range lines {
		info, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(info)
		entries[name] = entry{fields[0], fields[1]}
	}
	return entries, err
}
