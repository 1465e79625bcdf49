package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"swarm/internal/filetree"
)

// threads runs 32 short threads from start to landed, against the peer's sequence.
func threads(l *lab, folder string) ([]figure, error) {
	r, err := l.goRepo(folder)
	if err != nil {
		return nil, err
	}
	commands, err := r.edits(32)
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, jobs := range []int{4, 32} {
		if err := r.rewind(); err != nil {
			return figures, err
		}
		peerTook, peerDisk, err := r.peer(commands, jobs)
		if err != nil {
			return figures, err
		}
		want, err := r.landed()
		if err != nil {
			return figures, err
		}
		home, work := l.freshHome(), fmt.Sprintf("32 threads on `%s`, `-j %d`, ", folder, jobs)
		took, disk, err := r.landEdits(home, commands, jobs, want)
		if err != nil {
			return figures, err
		}
		figures = append(figures, faster(work+"cold", took, peerTook, 4))
		if jobs == 32 {
			figures = append(figures, within(work+"peak disk", disk, peerDisk, size, 0.25))
		} else if took, _, err = r.landEdits(home, commands, jobs, want); err != nil {
			return figures, err
		} else {
			figures = append(figures, faster(work+"warm", took, peerTook, 10))
		}
		if err := filetree.RemoveAll(home); err != nil {
			return figures, err
		}
	}
	return figures, nil
}

// landEdits times a run that must land the wanted tree. In its peak disk, a
// worktree that was begun and given up counts as a whole one.
func (r repo) landEdits(home string, commands []string, jobs int, want string) (took time.Duration, disk int64, err error) {
	if err := r.rewind(); err != nil {
		return 0, 0, err
	}
	worktrees := func() int64 {
		found, _ := filepath.Glob(home + "/*/worktrees/*/*") // the pattern is well formed
		return int64(len(found))
	}
	var most int64
	done, err := r.runEdits(home, commands, strconv.Itoa(jobs), func(int) { most = max(most, worktrees()) })
	if err != nil {
		return 0, 0, err
	}
	got, err := r.landed()
	if err := errors.Join(err, agree(got, want)); err != nil {
		return 0, 0, err
	}
	kept := worktrees()
	if kept == 0 {
		return 0, 0, fmt.Errorf("found no worktrees under %s", home)
	}
	disk, err = r.diskUsage(home)
	return done.took, disk * max(most, kept) / kept, err
}

// merge times MergeThreads and landing, then `git merge` on the same 100 commits.
func merge(l *lab) ([]figure, error) {
	r, err := l.goRepo("src")
	if err != nil {
		return nil, err
	}
	commands, err := r.edits(100)
	if err != nil {
		return nil, err
	}
	done, err := r.runEdits(l.freshHome(), commands, "4")
	if err != nil {
		return nil, err
	}
	began, err := strconv.ParseInt(done.stdout, 10, 64)
	if err != nil {
		return nil, err
	}
	got, err := r.landed()
	if err != nil {
		return nil, err
	}
	commits, err := r.git(r.dir, []string{"rev-list", "--no-merges", "--branches=swarm/*", "^start"}) // the threads' own, on the result branch
	if err := errors.Join(err, agree(fmt.Sprint(len(strings.Fields(commits))), "100"), r.rewind()); err != nil {
		return nil, err
	}
	started := time.Now()
	for commit := range strings.FieldsSeq(commits) {
		if _, err := r.git(r.dir, []string{"merge", "--no-ff", "-m", "merge", commit}); err != nil {
			return nil, err
		}
	}
	baseline := time.Since(started)
	want, err := r.landed()
	took := done.started.Add(done.took).Sub(time.Unix(0, began))
	return []figure{faster("Merging and landing 100 branches on `src`", took, baseline, 10)}, errors.Join(err, agree(got, want))
}

// scale compares 1,000 threads with 100, each from a warm pool.
func scale(l *lab) ([]figure, error) {
	r, err := l.goRepo("src/cmd")
	if err != nil {
		return nil, err
	}
	home := l.freshHome()
	var took []time.Duration
	var memory []int64
	for _, n := range []int{100, 100, 1000} { // the first warms the pool
		commands := make([]string, n)
		for i := range commands {
			commands[i] = fmt.Sprintf("mkdir -p new/%d && echo %d > new/%[1]d/%[2]d", i%32, i)
		}
		var peak int64
		done, err := r.runEdits(home, commands, "8", func(pid int) { peak = max(peak, memoryOf(pid, "status", "VmHWM")) })
		if err != nil {
			return nil, err
		}
		added, err := r.git(r.dir, []string{"diff", "--name-only", "start", "HEAD"})
		if err := errors.Join(err, agree(fmt.Sprint(len(strings.Fields(added))), fmt.Sprint(n)), r.rewind()); err != nil {
			return nil, err
		}
		took, memory = append(took, done.took), append(memory, peak)
	}
	figures := []figure{within("1,000 threads on `src/cmd`, against 100", took[2], took[1], span, 11)}
	if memory[1] > 0 {
		figures = append(figures, under("The same, the host's peak memory", memory[2], memory[1], size, 300*megabyte))
	}
	return figures, nil
}

// grep times a whole run of a plan that calls Grep once.
func grep(l *lab) ([]figure, error) {
	r, err := l.goRepo("src")
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, pattern := range []string{`errors\.New\(`, `^func [A-Z][a-z]+\(`, `[0-9]{4}-[0-9]{2}-[0-9]{2}`} {
		var got, want finished
		took, err := median(3, func() (_ time.Duration, err error) {
			got, err = timed(l.swarm(r.dir, l.freshHome(), "run", l.plan("grep"), "--", pattern))
			return got.took, err
		})
		if err != nil {
			return figures, err
		}
		baseline, err := median(3, func() (_ time.Duration, err error) {
			want, err = timed(l.command(r.dir, "git", "grep", "-InE", pattern, "HEAD"))
			return want.took, err
		})
		if err := errors.Join(err, agree(got.stdout, fmt.Sprint(strings.Count(want.stdout, "\n")+1))); err != nil {
			return figures, err
		}
		figures = append(figures, within("`Grep` for `"+pattern+"` over `src`", took, baseline, span, 2))
	}
	return figures, nil
}

// goCache counts the packages that `go test` compiles in a second worktree.
func goCache(l *lab) ([]figure, error) {
	r := repo{l, l.path("repo-module")}
	files := map[string]string{"go.mod": "module example\n\ngo 1.24\n"}
	for i := range 20 {
		files[fmt.Sprintf("p%d/p.go", i)] = fmt.Sprintf("package p\n\nfunc F() int { return %d }\n", i)
	}
	files["p0/p_test.go"] = "package p\n\nimport \"testing\"\n\nfunc TestF(t *testing.T) { F() }\n"
	for name, content := range files {
		path := filepath.Join(r.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			return nil, err
		}
	}
	if err := r.create(); err != nil {
		return nil, err
	}
	const test = `log=$(go test -x ./... 2>&1) && { echo "$log" | grep -c '/compile ' || true; }`
	home := l.freshHome()
	var compiled [2]int64
	for i := range 2 {
		// Without its pool, the next run has to make a worktree at another path.
		pools, _ := filepath.Glob(home + "/*/worktrees") // the pattern is well formed
		if len(pools) != i {
			return nil, fmt.Errorf("found %d pools under %s", len(pools), home)
		}
		for _, pool := range pools {
			if err := os.RemoveAll(pool); err != nil {
				return nil, err
			}
		}
		got, err := timed(l.swarm(r.dir, home, "run", l.plan("command"), "--", test))
		if err != nil {
			return nil, err
		}
		plain, err := l.output(r.dir, "sh", "-c", fmt.Sprintf("git worktree add -q ../module-%d && cd ../module-%[1]d && %s", i, test))
		if err != nil {
			return nil, err
		}
		if _, err := fmt.Sscan(got.stdout+" "+plain, &compiled[0], &compiled[1]); err != nil {
			return nil, err
		}
	}
	f := within("`go test` in a second worktree, packages compiled", compiled[0], compiled[1], count, 0)
	f.target = "none"
	return []figure{f}, nil
}
