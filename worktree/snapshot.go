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

// Unmodified returns the user's commit, and the regular files that are on disk
// as it has them. It writes nothing, and is safe after an agent has worked in
// the checkout. On an unborn branch there are none.
func (r *Repo) Unmodified(ctx context.Context) (head string, paths []string, err error) {
	git, err := r.waryGit(ctx)
	if err != nil {
		return "", nil, err
	}
	c, err := r.settings(ctx)
	if err != nil {
		return "", nil, err
	}
	if head, err = r.Resolve(ctx, "HEAD"); head == "" {
		return "", nil, err
	}
	// Every entry is listed as "H" unless git was told not to look at its file,
	// and once more as "C" if it changed.
	lines, err := c.forReading(git).with("ls-files", "-z", "-v", "--cached", "--modified", "--stage").list(ctx)
	if err != nil {
		return "", nil, err
	}
	tagged := setOf(lines)
	files, err := r.list(ctx, head)
	for _, file := range files {
		line := file.to.mode + " " + file.to.id + " 0\t" + file.path
		if file.to.isBlob() && file.to.mode != modeSymlink && tagged["H "+line] && !tagged["C "+line] {
			paths = append(paths, file.path)
		}
	}
	return head, paths, err
}

// WorkingContent returns a file of a commit as git would write it to disk:
// with the checkout's line ends, and an LFS file's real content.
func (r *Repo) WorkingContent(ctx context.Context, commit, name string) ([]byte, error) {
	git, err := r.waryGit(ctx)
	if err != nil {
		return nil, err
	}
	return git.with("cat-file", "--filters", commit+":"+name).run(ctx)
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

// snapshot stores the checkout as a commit, and changes no file, index or branch.
func (r *Repo) snapshot(ctx context.Context, parent string, wanted func(string) bool) (commit string, err error) {
	dir, err := os.MkdirTemp("", "swarm-snapshot-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	index := filepath.Join(dir, "index")
	if err := r.copyIndex(index); err != nil {
		return "", err
	}
	tree, err := r.stageAll(ctx, r.git().index(index), wanted)
	if err != nil {
		return "", err
	}
	return r.unsignedCommit(ctx, tree, []string{parent}, "Uncommitted changes")
}

// copyIndex copies the user's index, if they have one yet.
func (r *Repo) copyIndex(to string) error {
	if err := copyFile(filepath.Join(r.GitDir, "index"), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// stageAll brings a copy of the index up to date with the checkout, and
// returns its tree. Of the untracked files it takes only those wanted. Unlike
// `git add -A` it never enters a nested repository.
func (r *Repo) stageAll(ctx context.Context, git command, wanted func(string) bool) (string, error) {
	lines, err := git.with("ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard").list(ctx)
	if err != nil {
		return "", err
	}
	var gone, present []string
	for _, line := range slices.Compact(lines) {
		tag, name, _ := strings.Cut(line, " ")
		switch info, err := lstatInside(r.Root, name); {
		case strings.HasSuffix(name, "/"): // a nested repository
		case tag == "?" && !wanted(name):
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
	args := []string{"update-index", "--add", "--remove", "--replace"}
	if len(known) <= 50 { // a few fit on the command line, which saves a process
		for _, c := range known {
			args = append(args, "--cacheinfo", c.from.mode+","+c.from.id+","+c.path)
		}
	} else if err := r.stageEntries(ctx, git, known, before); err != nil {
		return nil, err
	}
	add := git.with(append(args, "-z", "--stdin")...)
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
