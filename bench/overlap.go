package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"swarm/internal/filetree"
	"swarm/internal/llm/llmtest"
)

const (
	dependencyFiles = 30_000
	overlapping     = 256 // threads on overlays
	withCheckouts   = 12  // threads on checkouts, which is more than a pool keeps unasked
)

// costs are those of threads that all run at once.
type costs struct {
	cpu, untilAll, step time.Duration // for a thread; until all run; for a step that writes a file
	disk                int64         // for a thread
}

// overlap measures agents that all run at once, on overlays, in a large tree and in one of nine times its size.
func overlap(l *lab) ([]figure, error) {
	r, err := l.withDependencies(1)
	if err != nil {
		return nil, err
	}
	baseline, err := r.worktreeAndCopy()
	if err != nil {
		return nil, err
	}
	usual, err := r.overlayCosts()
	if err != nil {
		return nil, err
	}
	kilobytes := func(bytes int64) string { return fmt.Sprint(bytes/1000, " KB") }
	disk := under("The same, disk a thread", usual.disk, baseline.disk, kilobytes, megabyte)
	disk.baseline, disk.ratio = size(baseline.disk), fmt.Sprintf("1/%d", baseline.disk/max(usual.disk, 1))
	figures := []figure{
		cheaper("256 agents at once, warm, CPU a thread", usual.cpu, baseline.cpu, 50), disk,
		under("The same, until all have run a command", usual.untilAll, baseline.untilAll*overlapping, span, 10*time.Second),
		under("An agent's step that writes a file, CPU", usual.step, baseline.step, span, 20*time.Millisecond),
	}
	if r, err = l.withDependencies(9); err != nil {
		return figures, err
	}
	large, err := r.overlayCosts()
	return append(figures,
		within("On 103,000 tracked files: CPU a thread", large.cpu, usual.cpu, span, 1.5),
		within("The same, disk a thread", large.disk, usual.disk, kilobytes, 1.5),
		within("The same, until all have run a command", large.untilAll, usual.untilAll, span, 1.5),
		within("The same, a step that writes a file", large.step, usual.step, span, 1.5),
	), errors.Join(err, filetree.RemoveAll(r.dir))
}

// fallBack measures the same agents where there are no overlays.
func fallBack(l *lab) ([]figure, error) {
	r, err := l.withDependencies(1)
	if err != nil {
		return nil, err
	}
	baseline, err := r.worktreeAndCopy()
	if err != nil {
		return nil, err
	}
	home := l.freshHome()
	var warm costs
	for range 2 {
		if warm, err = r.agentsAtOnce(home, withCheckouts, 0, "SWARM_OVERLAY=off"); err != nil {
			return nil, err
		}
	}
	return []figure{cheaper("12 agents at once with no overlays, warm, CPU a thread", warm.cpu, baseline.cpu, 3)}, filetree.RemoveAll(home)
}

// cheaper is a figure whose target is a fraction of the baseline's CPU time.
func cheaper(work string, swarm, baseline time.Duration, target float64) figure {
	f := faster(work, swarm, baseline, target)
	f.ratio = fmt.Sprintf("%.1fx less", float64(baseline)/float64(swarm))
	return f
}

// withDependencies returns a repository of copies of Go's src, with an ignored node_modules.
func (l *lab) withDependencies(copies int) (repo, error) {
	r := repo{l, l.path(fmt.Sprint("repo-node-", copies))}
	if _, err := os.Stat(r.dir); err == nil {
		return r, r.rewind()
	}
	source, err := l.goRepo("src")
	if err != nil {
		return r, err
	}
	script := fmt.Sprintf(`git clone -qn %s %s; cd %[2]s; git read-tree --empty
		for i in $(seq %d); do git read-tree --prefix=src$i/ start; done
		echo node_modules > .gitignore; echo {} > package.json; git add .gitignore package.json
		git reset -q --hard $(git commit-tree -m start $(git write-tree)); git tag -f start; git remote remove origin`, source.dir, r.dir, copies)
	if _, err := l.output("", "sh", "-ec", script); err != nil {
		return r, err
	}
	for i := range dependencyFiles {
		name := filepath.Join(r.dir, "node_modules", fmt.Sprint("package", i/50), fmt.Sprint("lib", i/10%5), fmt.Sprint(i, ".js"))
		content := strings.Repeat(fmt.Sprintf("exports.f%d = () => {}\n", i), 300)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			return r, err
		}
	}
	// Git reads again each file that is as young as its index.
	time.Sleep(time.Second)
	_, err = r.git(r.dir, []string{"status"})
	return r, errors.Join(err, r.rewind())
}

// childCPU is the CPU time of all programs that have ended so far, with what those started.
func childCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // the arguments are valid
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// worktreeAndCopy measures a git worktree and a copy of the dependencies for each of a few threads, one after another.
func (r repo) worktreeAndCopy() (c costs, err error) {
	const threads = 3
	commands, err := r.edits(threads)
	if err != nil {
		return c, err
	}
	dir := r.path("by-hand")
	measure := func(in, script string) (took, cpu time.Duration) {
		before := childCPU()
		done, failure := timed(r.command(in, "sh", "-ec", script))
		err = errors.Join(err, failure)
		return done.took / threads, (childCPU() - before) / threads
	}
	for _, command := range commands {
		took, making := measure(r.dir, fmt.Sprintf("git worktree add -qb by-hand %s; cp -a node_modules %[1]s", dir))
		c.disk, _ = r.diskUsage(dir) // without the folder, the next step fails
		_, working := measure(dir, command+"git add -A; git commit -qm thread")
		_, step := measure(dir, "echo 1 > step; git add -A; git commit -qm step")
		_, ending := measure(r.dir, "git merge -q --no-ff -m merge by-hand~; git worktree remove --force "+dir+"; git branch -qD by-hand")
		c.cpu, c.untilAll, c.step = c.cpu+making+working+ending, c.untilAll+took, c.step+step
	}
	return c, errors.Join(err, r.checkEdited(3*threads))
}

func (r repo) checkEdited(files int) error {
	stat, err := r.output(r.dir, "sh", "-c", "git diff --numstat start HEAD -- '*.go' | wc -l; git status --porcelain")
	return errors.Join(err, agree(stat, fmt.Sprint(files)))
}

// overlayCosts takes a step's cost from two runs that differ only in their number of steps.
func (r repo) overlayCosts() (costs, error) {
	const few, steps = 16, 20
	home := r.freshHome()
	var runs [4]costs
	for i, run := range [][2]int{{1, 0}, {few, 0}, {few, steps}, {overlapping, 0}} { // the first makes the base
		var err error
		if runs[i], err = r.agentsAtOnce(home, run[0], run[1]); err != nil {
			return costs{}, err
		}
		if made, _ := filepath.Glob(home + "/*/worktrees/*/*"); len(made) != 1 { // the pattern is well formed
			return costs{}, errors.New("this machine has no overlays: see swarm doctor")
		}
	}
	runs[3].step = (runs[2].cpu - runs[1].cpu) / steps
	return runs[3], filetree.RemoveAll(home)
}

// agentsAtOnce runs agents to a landing. Each edits three files with a command, waits
// until all have done so, and then writes a new file as many times as there are steps.
func (r repo) agentsAtOnce(home string, threads, steps int, env ...string) (c costs, err error) {
	if err := r.rewind(); err != nil {
		return c, err
	}
	commands, err := r.edits(threads)
	if err != nil {
		return c, err
	}
	var (
		arrived   atomic.Int64
		all       = make(chan struct{})
		allRunAt  time.Time
		peak      int64
		measuring time.Duration
		number    = regexp.MustCompile(`Task (\d+)\.`)
	)
	server := llmtest.Start(func(req llmtest.Request) llmtest.Reply {
		i, _ := strconv.Atoi(number.FindStringSubmatch(req.Text())[1]) // it is digits
		call := llmtest.Call{Name: "write_file", Arguments: fmt.Sprintf(`{"path":"notes%d","content":"step %d"}`, i, req.Turn)}
		switch req.Turn {
		case 1:
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "execute_command", Arguments: fmt.Sprintf(`{"command":%q}`, commands[i])}}}
		case 2:
			if arrived.Add(1) == int64(threads) {
				allRunAt, measuring = time.Now(), childCPU()
				peak = r.overlayUsage(home)
				measuring = childCPU() - measuring
				close(all)
			}
			select {
			case <-all:
			case <-req.Context.Done():
			}
		}
		if req.Turn > steps+1 {
			return llmtest.Reply{Text: "Done."}
		}
		return llmtest.Reply{Calls: []llmtest.Call{call}}
	})
	defer server.Close()

	var prompts []string
	for i := range threads {
		prompts = append(prompts, fmt.Sprintf("Task %d.", i))
	}
	cmd := r.swarm(r.dir, home, "run", r.plan("agents"), "--model", "bench", "-j", fmt.Sprint(threads), "--llm-jobs", fmt.Sprint(threads), "--context", "-")
	cmd.Stdin = strings.NewReader(strings.Join(prompts, "\n"))
	cmd.Env = append(append(cmd.Env, env...), "SWARM_BASE_URL="+server.URL, "SWARM_API_KEY=none")
	if err := r.priceAtNothing(); err != nil {
		return c, err
	}
	before := childCPU()
	done, err := timed(cmd)
	if err != nil {
		return c, err
	}
	c.cpu, c.untilAll, c.disk = (childCPU()-before-measuring)/time.Duration(threads), allRunAt.Sub(done.started), peak/int64(threads)
	return c, errors.Join(r.checkEdited(3*threads), agree(fmt.Sprint(len(server.Requests())), fmt.Sprint(threads*(steps+2))))
}

// overlayUsage is the disk that running threads take beside the base: their layers with the files that they wrote, and their scratch folders.
func (l *lab) overlayUsage(home string) (total int64) {
	out, _ := l.output(home, "sh", "-c", "du -skc */worktrees/*/*/threads */runs/*/*/scratch | tail -1") // with checkouts there are no layers
	_, _ = fmt.Sscan(out, &total)
	return total << 10
}
