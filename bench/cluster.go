package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"swarm/internal/cluster/clustertest"
	"swarm/internal/llm/llmtest"
)

// A fleet is a NATS server in this process, worker processes, and a new repository of one file.
type fleet struct {
	repo
	server  *clustertest.Server
	workers []*exec.Cmd
}

func withFleet(l *lab, use func(*fleet) error) (err error) {
	f := &fleet{repo: repo{l, l.freshHome()}, server: clustertest.New(l.freshHome())}
	if err := errors.Join(os.Mkdir(f.dir, 0o700), os.WriteFile(filepath.Join(f.dir, "README"), nil, 0o600), f.create(), f.server.Start()); err != nil {
		return err
	}
	defer f.server.Stop()
	defer func() {
		for _, worker := range f.workers {
			_ = worker.Process.Kill() // it may be dead already
			_ = worker.Wait()
		}
	}()
	return use(f)
}

// addWorker starts a worker, and returns what waits until it has said something.
func (f *fleet) addWorker(jobs int, env ...string) (says func(string) error, err error) {
	home := f.freshHome()
	cmd := f.swarm(f.lab.dir, home, "worker", "--cluster", f.server.URL(), "-j", strconv.Itoa(jobs))
	log, err := os.Create(home + ".log")
	if err != nil {
		return nil, err
	}
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), log
	if err := errors.Join(cmd.Start(), log.Close()); err != nil {
		return nil, err
	}
	f.workers = append(f.workers, cmd)
	says = func(text string) error {
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			said, err := os.ReadFile(log.Name())
			if err != nil || strings.Contains(string(said), text) {
				return err
			}
			if time.Since(began) > 2*time.Minute || f.ctx.Err() != nil {
				return fmt.Errorf("a worker never said %q, but: %s", text, said)
			}
		}
	}
	return says, says("is connected")
}

func (f *fleet) addWorkers(n, jobs int, env ...string) error {
	for range n {
		if _, err := f.addWorker(jobs, env...); err != nil {
			return err
		}
	}
	return nil
}

// run returns the command that runs a plan on the workers, with n lines as its context.
// Line i is pattern with a file's name, one of a hundred in its folder.
func (f *fleet) run(home, plan, pattern string, n int) *exec.Cmd {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(pattern, fmt.Sprint("d", i/100), fmt.Sprint("f", i))
	}
	cmd := f.swarm(f.dir, home, "run", f.plan(plan), "--cluster", f.server.URL(), "--context", "-", "--max-threads", strconv.Itoa(n), "--model", "scripted")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	return cmd
}

// landedFiles fails unless the run has added n files.
func (f *fleet) landedFiles(n int) error {
	added, err := f.git(f.dir, []string{"diff", "--name-only", "start"})
	return errors.Join(err, agree(fmt.Sprint(len(strings.Fields(added))), fmt.Sprint(n)))
}

const writeOne = "mkdir %[1]s && echo %[2]s > %[1]s/%[2]s"

// workerScaling times the same waiting threads, from start to landed, on one worker and on four.
func workerScaling(l *lab) ([]figure, error) {
	const threads = 48
	took := map[int]time.Duration{}
	for _, workers := range []int{1, 4} {
		err := withFleet(l, func(f *fleet) error {
			if err := f.addWorkers(workers, 4); err != nil {
				return err
			}
			done, err := timed(f.run(l.freshHome(), "threads", "sleep 10; "+writeOne, threads))
			took[workers] = done.took
			return errors.Join(err, f.landedFiles(threads))
		})
		if err != nil {
			return nil, err
		}
	}
	return []figure{faster(fmt.Sprintf("%d threads that wait 10 s, on 4 workers of `-j 4` against 1", threads), took[4], took[1], 3.5)}, nil
}

// takeover times how long a thread stands still when its worker is killed, and when it is frozen.
func takeover(l *lab) (figures []figure, err error) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		err = errors.Join(err, withFleet(l, func(f *fleet) error {
			first, err := f.addWorker(4)
			if err != nil {
				return err
			}
			run := f.run(l.freshHome(), "threads", "sleep 5; "+writeOne, 1)
			if err := run.Start(); err != nil {
				return err
			}
			defer run.Process.Kill() //nolint:errcheck // it has ended, unless the row failed
			if err := errors.Join(first("t1 started"), f.workers[0].Process.Signal(signal)); err != nil {
				return err
			}
			stopped := time.Now()
			second, err := f.addWorker(4)
			if err != nil {
				return err
			}
			if err := second("t1 started"); err != nil {
				return err
			}
			took := time.Since(stopped)
			how := map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGSTOP: "frozen"}[signal]
			figures = append(figures, figure{"Takeover from a " + how + " worker", span(took), "", "", "under 30 s", took < 30*time.Second})
			return errors.Join(run.Wait(), f.landedFiles(1))
		}))
	}
	return figures, err
}

// A load is threads of one kind, on workers of -j 4.
type load struct {
	work, plan, pattern, agent string
	threads, workers, files    int
}

// workerCost measures what each thread costs the run and the server.
func workerCost(l *lab) ([]figure, error) {
	commands, err := load{"commands", "threads", writeOne, "builtin", 1000, 4, 1000}.measure(l)
	if err != nil {
		return nil, err
	}
	agents, err := load{"agents of 10 steps", "agents", "Write %s/%s", "builtin", 100, 4, 100}.measure(l)
	return append(commands, agents...), err
}

// manyThreads loads the queue, the budget and the log. Its threads need no git, so that one machine can hold them.
func manyThreads(l *lab) ([]figure, error) {
	return load{"model calls", "agents", "Describe %s/%s", "direct-llm", 10_000, 25, 0}.measure(l)
}

// scriptedAgent writes its file nine times, and then reports.
func scriptedAgent(req llmtest.Request) llmtest.Reply {
	if req.Turn == 10 || len(req.Tools) == 0 {
		return llmtest.Reply{Text: "Done."}
	}
	_, task, _ := strings.Cut(req.Messages[1].Content, "Write ")
	name, content := strings.Fields(task)[0], strings.Repeat(fmt.Sprint("step ", req.Turn, " "), 150)
	return llmtest.Reply{Calls: []llmtest.Call{{Name: "write_file", Arguments: fmt.Sprintf(`{"path":%q,"content":%q}`, name, name+content)}}}
}

func (c load) measure(l *lab) (figures []figure, err error) {
	model := llmtest.Start(scriptedAgent)
	defer model.Close()
	err = withFleet(l, func(f *fleet) error {
		if err := f.addWorkers(c.workers, 4, "SWARM_BASE_URL="+model.URL); err != nil {
			return err
		}
		home := l.freshHome()
		run := f.run(home, c.plan, c.pattern, c.threads)
		run.Args = append(run.Args, "--agent", c.agent)
		measured, err := f.cost(run, home, c.threads)
		for _, m := range measured {
			figures = append(figures, figure{work: fmt.Sprintf("%d %s on %d workers: %s", c.threads, c.work, c.workers, m[0]), swarm: m[1], target: "none", met: true})
		}
		return errors.Join(err, f.landedFiles(c.files))
	})
	return figures, err
}

// cost makes a run, and returns names and values. The server's CPU time is this process's.
func (f *fleet) cost(run *exec.Cmd, home string, threads int) ([][2]string, error) {
	var memory, stored int64
	var looked time.Time
	before := ownCPU()
	done, err := timed(run, func(pid int) {
		if time.Since(looked) < 200*time.Millisecond {
			return
		}
		looked, memory = time.Now(), max(memory, memoryOf(pid, "status", "VmHWM"))
		if info, err := f.server.Jsz(nil); err == nil {
			stored = max(stored, int64(info.Bytes))
		}
	})
	serverCPU := ownCPU() - before
	if err != nil {
		return nil, err
	}
	traffic, err := f.server.Varz(&server.VarzOptions{})
	logs, _ := filepath.Glob(home + "/state/runs/*/*/log.jsonl") // the pattern is well formed
	if err != nil || len(logs) != 1 {
		return nil, errors.Join(err, fmt.Errorf("found %d logs", len(logs)))
	}
	log, err := os.Stat(logs[0])
	if err != nil {
		return nil, err
	}
	each := func(total int64) string { return fmt.Sprintf("%.3g KB", float64(total)/1000/float64(threads)) }
	return [][2]string{
		{"start to landed", span(done.took)},
		{"the run's peak memory", size(memory)},
		{"the run's CPU a thread, git and merging included", span((run.ProcessState.UserTime() + run.ProcessState.SystemTime()) / time.Duration(threads))},
		{"the server's CPU a thread", span(serverCPU / time.Duration(threads))},
		{"messages to the server a thread", count(traffic.InMsgs / int64(threads))},
		{"bytes through the server a thread", each(traffic.InBytes + traffic.OutBytes)},
		{"the server's disk a thread", each(stored)},
		{"the log a thread", each(log.Size())},
	}, nil
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
