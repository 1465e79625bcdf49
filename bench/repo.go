package main

import (
	"os"
	"path/filepath"
	"strings"
)

// A repo is a packed repository, whose first commit has the tag "start".
type repo struct {
	*lab
	dir string
}

// goRepo returns a repository of a folder of Go's own source, at its first commit.
func (l *lab) goRepo(folder string) (repo, error) {
	r := repo{l, l.path("repo-" + filepath.Base(folder))}
	if _, err := os.Stat(r.dir); err == nil {
		return r, r.rewind()
	}
	if err := os.CopyFS(r.dir, os.DirFS(filepath.Join(l.goroot, folder))); err != nil {
		return r, err
	}
	return r, r.create()
}

func (r repo) create() error {
	_, err := r.git(r.dir, []string{"init", "-q"}, []string{"-c", "core.looseCompression=0", "add", "-Af"}, []string{"commit", "-qm", "start"},
		[]string{"tag", "start"}, []string{"repack", "-adFq", "--window=0"})
	return err
}

// rewind takes the repository back to its first commit and its one branch.
func (r repo) rewind() error {
	branches, err := r.git(r.dir, []string{"reset", "-q", "--hard", "start"}, []string{"for-each-ref", "--format=%(refname:short)", "refs/heads/*/**"})
	if err == nil && branches != "" {
		_, err = r.git(r.dir, append([]string{"branch", "-qD"}, strings.Fields(branches)...))
	}
	quiesce()
	return err
}

// landed returns the tree that the branch holds, and anything by which the checkout differs from it.
func (r repo) landed() (string, error) {
	return r.output(r.dir, "sh", "-c", "git rev-parse HEAD^{tree} && git status --porcelain")
}

// edits returns commands that each add a line to three Go files of their own, from all over the tree.
func (r repo) edits(n int) ([]string, error) {
	listing, err := r.git(r.dir, []string{"ls-files", "*.go"})
	files := strings.Split(listing, "\n")
	commands := make([]string, n)
	for i := range 3 * n {
		commands[i%n] += "echo '// edited' >> '" + files[i*len(files)/(3*n)] + "'; "
	}
	return commands, err
}

// runEdits has swarm run the commands as threads, and land them.
func (r repo) runEdits(home string, commands []string, jobs string, watchers ...func(int)) (finished, error) {
	cmd := r.swarm(r.dir, home, "run", r.plan("threads"), "-j", jobs, "--context", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	return timed(cmd, watchers...)
}
