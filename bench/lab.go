package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"swarm/internal/filetree"
)

//go:embed plans
var plans embed.FS

// A lab is a temporary folder with the program, the plans, a home and repositories.
type lab struct {
	ctx    context.Context
	dir    string
	binary string
	goroot string
	env    []string
	homes  int
}

func newLab(ctx context.Context, binary string) (_ *lab, err error) {
	l := &lab{ctx: ctx, env: os.Environ()}
	if l.dir, err = os.MkdirTemp("", "swarm-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.close())
		}
	}()
	if l.goroot, err = l.output("", "go", "env", "GOROOT"); err != nil {
		return nil, err
	}
	if binary == "" {
		binary = l.path("swarm")
		if _, err := l.output("", "go", "build", "-o", binary, "swarm/cmd/swarm"); err != nil {
			return nil, err
		}
	}
	if l.binary, err = filepath.Abs(binary); err != nil {
		return nil, err
	}
	// Neither side gets the user's git settings, swarm settings or keys.
	l.env = []string{
		"PATH=" + filepath.Join(l.goroot, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + l.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + l.dir,
	}
	gitconfig := "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
	return l, errors.Join(os.WriteFile(l.path(".gitconfig"), []byte(gitconfig), 0o600), os.CopyFS(l.dir, plans))
}

func (l *lab) close() error            { return filetree.RemoveAll(l.dir) }
func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }
func (l *lab) plan(name string) string { return l.path("plans/" + name + ".go") }

// machine describes what the figures were measured on.
func (l *lab) machine() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // Linux only
	if name := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); name != nil {
		cpu = string(name[1])
	}
	git, _ := l.output("", "git", "version") // the rows report a missing git
	return fmt.Sprintf("%d cores of %s, %s, %s, git %s.", runtime.NumCPU(), cpu, runtime.GOOS, runtime.Version(), strings.TrimPrefix(git, "git version "))
}

func (l *lab) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Clone(l.env)
	return cmd
}

// freshHome returns a new folder for SWARM_HOME, which makes the pool cold.
func (l *lab) freshHome() string {
	l.homes++
	return l.path(fmt.Sprint("home-", l.homes))
}

// swarm returns the command `swarm ARGS` in dir.
func (l *lab) swarm(dir, home string, args ...string) *exec.Cmd {
	cmd := l.command(dir, append([]string{l.binary}, args...)...)
	cmd.Env = append(cmd.Env, "SWARM_HOME="+home)
	return cmd
}

// output runs a program and returns what it prints.
func (l *lab) output(dir string, args ...string) (string, error) {
	done, err := timed(l.command(dir, args...))
	return done.stdout, err
}

// git runs git commands one after another, and returns what the last prints.
func (l *lab) git(dir string, commands ...[]string) (out string, err error) {
	for _, args := range commands {
		if out, err = l.output(dir, append([]string{"git"}, args...)...); err != nil {
			return "", err
		}
	}
	return out, nil
}

// finished is a program's run.
type finished struct {
	stdout, stderr string
	started        time.Time
	took           time.Duration
}

// timed runs a program to its end. Each watcher is called with its process ID every 20 ms.
func timed(cmd *exec.Cmd, watchers ...func(pid int)) (finished, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	done := finished{started: time.Now()}
	if err := cmd.Start(); err != nil {
		return done, err
	}
	ended := make(chan error)
	go func() {
		err := cmd.Wait()
		done.took = time.Since(done.started)
		ended <- err
	}()
	var tick <-chan time.Time
	if len(watchers) > 0 {
		tick = time.Tick(20 * time.Millisecond)
	}
	for {
		select {
		case <-tick:
			for _, watch := range watchers {
				watch(cmd.Process.Pid)
			}
		case err := <-ended:
			done.stdout, done.stderr = strings.TrimSpace(stdout.String()), stderr.String()
			if err != nil {
				err = fmt.Errorf("%.200s: %w\n%s", strings.Join(cmd.Args, " "), err, done.stderr[max(0, len(done.stderr)-2000):])
			}
			return done, err
		}
	}
}

// median measures several times.
func median(times int, measure func() (time.Duration, error)) (time.Duration, error) {
	all := make([]time.Duration, times)
	for i := range all {
		var err error
		if all[i], err = measure(); err != nil {
			return 0, err
		}
	}
	return middle(all), nil
}

func middle(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

// quiesce writes out what earlier work left in memory, so that the next measurement does not pay for it.
func quiesce() { syscall.Sync() }

// agree fails unless both sides of a row got the same result.
func agree(swarm, baseline string) error {
	if swarm != baseline {
		return fmt.Errorf("swarm's result is %.200q, and the baseline's is %.200q", swarm, baseline)
	}
	return nil
}
