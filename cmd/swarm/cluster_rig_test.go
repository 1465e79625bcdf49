package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"swarm/internal/cluster/clustertest"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// rig is a user, a NATS server and any workers. Only workers can reach the model.
type rig struct {
	*user
	t      *testing.T
	server *clustertest.Server
	model  *llmtest.Server
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	r := &rig{user: newUser(t, dir, map[string]string{"README": "hello\n"}), t: t, server: clustertest.New(filepath.Join(dir, "nats"))}
	r.must(r.server.Start())
	t.Cleanup(r.server.Stop)
	r.env = append(r.env, "SWARM_MODEL=scripted")
	config := filepath.Join(dir, ".home/.config/swarm/config.toml")
	r.must(os.MkdirAll(filepath.Dir(config), 0o755))
	// A call could cost $0.16 and a little more, and one of the default size costs $0.0002.
	r.must(os.WriteFile(config, []byte("[prices.scripted]\ninput = 1\noutput = 10\n"), 0o644))
	return r
}

func (r *rig) script(h llmtest.Handler) {
	r.model = llmtest.Start(h)
	r.t.Cleanup(r.model.Close)
}

// plan writes a plan that runs the tasks, given as Go, and merges them.
func (r *rig) plan(tasks ...string) string {
	return r.planOf("swarm.Threads([]swarm.Task{" + strings.Join(tasks, ",") + "})\nswarm.MergeThreads()")
}

func (r *rig) planOf(body string) string {
	path := filepath.Join(r.dir, "plan.go")
	source := "package main\nimport (\"fmt\"; \"strings\"; \"swarm\")\nvar _, _ = fmt.Sprint, strings.Repeat\nfunc main() {\n" + body + "\n}\n"
	r.must(os.WriteFile(path, []byte(source), 0o644))
	return path
}

func commandTask(script string) string { return fmt.Sprintf("{Command: %q}", script) }
func promptTask(text string) string    { return fmt.Sprintf("{Prompt: %q}", text) }

// gated is a command that waits, in its worktree, for the test to call open.
func gated(name, then string) string {
	return fmt.Sprintf(": > %[1]s.gate; until [ -s %[1]s.gate ]; do sleep 0.1; done; rm %[1]s.gate; %s", name, then)
}

func writeCall(name string) llmtest.Reply {
	return llmtest.Reply{Calls: []llmtest.Call{{Name: "write_file", Arguments: fmt.Sprintf(`{"path":%q,"content":"written\n"}`, name)}}}
}

// process is a swarm command in the background.
type process struct {
	*exec.Cmd
	rig      *rig
	home     string
	out, err string // files
	wait     func() error
}

func (r *rig) launch(cmd *exec.Cmd) *process {
	out, outErr := os.CreateTemp(r.dir, "out")
	stderr, errErr := os.CreateTemp(r.dir, "err")
	cmd.Stdout, cmd.Stderr = out, stderr
	r.must(errors.Join(outErr, errErr, cmd.Start(), out.Close(), stderr.Close()))
	p := &process{Cmd: cmd, rig: r, out: out.Name(), err: stderr.Name(), wait: sync.OnceValue(cmd.Wait)}
	r.t.Cleanup(func() {
		if p.kill(); r.t.Failed() {
			r.t.Logf("%s\n%s%.20000s", cmd.Args[1:], p.said(), r.text(p.out))
		}
	})
	return p
}

// start runs `swarm COMMAND --json --cluster URL ARGS`.
func (r *rig) start(command string, args ...string) *process {
	return r.launch(r.command(binary, append([]string{command, "--json", "--cluster", r.server.URL()}, args...)...))
}

// worker starts one that has a home of its own and no clone, and waits until it is connected.
func (r *rig) worker(name string, args ...string) *process {
	home := filepath.Join(r.dir, "worker-"+name)
	r.must(os.MkdirAll(home, 0o755))
	cmd := exec.Command(binary, append([]string{"worker", "--name", name}, args...)...)
	cmd.Dir, cmd.Env = home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SWARM_CLUSTER=" + r.server.URL(), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}
	if r.model != nil && name != "keyless" {
		cmd.Env = append(cmd.Env, "SWARM_BASE_URL="+r.model.URL, "SWARM_API_KEY=key-of-worker-"+name)
	}
	p := r.launch(cmd)
	p.home = home
	p.says("is connected", 1)
	return p
}

func (r *rig) text(path string) string {
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) untilAsked(n int) {
	r.t.Helper()
	r.until(fmt.Sprint(n, " requests to the model"), func() bool { return len(r.model.Requests()) >= n })
}

// expect fails the test unless got prints as want does.
func (r *rig) expect(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) expectIn(text, part string) {
	r.t.Helper()
	if !strings.Contains(text, part) {
		r.t.Errorf("no %q in: %.2000s", part, text)
	}
}

// expectClean checks that the server holds only the empty queue, and that git is content.
func (r *rig) expectClean() {
	r.t.Helper()
	streams, messages, err := r.server.Holds()
	r.must(err)
	r.expect("streams and messages on the server", []any{streams, messages}, "[1 0]")
	r.sh("git fsck --strict --no-dangling")
}

func eventsOf[T event.Body](events []event.Event) (all []T) {
	for _, e := range events {
		if b, ok := e.Body.(T); ok {
			all = append(all, b)
		}
	}
	return all
}

func (p *process) said() string { return p.rig.text(p.err) }

func (p *process) says(text string, times int) {
	p.rig.t.Helper()
	p.rig.until(fmt.Sprintf("%q from %s", text, p.Args[1]), func() bool { return strings.Count(p.said(), text) >= times })
}

func (p *process) signal(s syscall.Signal) { p.rig.must(p.Process.Signal(s)) }

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.wait()
}

// ends waits for a run, and checks its status.
func (p *process) ends(want event.Status) *event.Result {
	r := p.rig
	r.t.Helper()
	stuck := time.AfterFunc(3*time.Minute, func() { _ = p.Process.Signal(syscall.SIGQUIT) })
	_ = p.wait() // the status is checked below
	stuck.Stop()
	out := r.text(p.out)
	result := last[*event.Result](r.decode([]byte(out)))
	if result == nil || result.Status != want || p.ProcessState.ExitCode() != want.ExitCode() {
		r.t.Fatalf("ended with %v and the result %+v, want %s", p.ProcessState, result, want)
	}
	if strings.Contains(out+p.said(), clustertest.Token) {
		r.t.Errorf("swarm %s printed the token", p.Args[1])
	}
	return result
}

// find returns the files of that name in a worker's home.
func (p *process) find(name string) (paths []string) {
	_ = filepath.WalkDir(p.home, func(path string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil && entry.Name() == name {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// reaches waits until a gated command is at its gate on this worker.
func (p *process) reaches(name string) (gates []string) {
	p.rig.t.Helper()
	p.rig.until("the gate "+name, func() bool {
		gates = slices.DeleteFunc(p.find(name+".gate"), func(gate string) bool {
			info, err := os.Stat(gate)
			return err != nil || info.Size() > 0
		})
		return len(gates) > 0
	})
	return gates
}

// open writes to the gate. An overlay would not show a command that the file was removed from below.
func (p *process) open(name string) {
	p.rig.t.Helper()
	p.rig.must(os.WriteFile(p.reaches(name)[0], []byte("open"), 0o600))
}

// anyFileHolds reports whether text is in a file under dir.
func anyFileHolds(dir, text string) bool {
	var paths []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return slices.ContainsFunc(paths, func(path string) bool {
		content, _ := os.ReadFile(path)
		return bytes.Contains(content, []byte(text))
	})
}
