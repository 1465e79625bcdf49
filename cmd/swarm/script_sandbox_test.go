package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"

	"swarm/internal/sandbox"
	"swarm/internal/sandbox/sandboxtest"
)

// withoutVariable makes the test binary take a feature away and become the program in its arguments.
const withoutVariable = "SWARM_TEST_WITHOUT"

func init() {
	feature, ok := os.LookupEnv(withoutVariable)
	if !ok {
		return
	}
	err := errors.Join(os.Unsetenv(withoutVariable), sandboxtest.ForbidNamespaces())
	if feature == "sandbox" {
		err = errors.Join(err, sandboxtest.ForbidLandlock())
	}
	if err == nil {
		err = syscall.Exec("/usr/bin/env", os.Args, os.Environ())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(125)
}

// sandboxCondition answers [namespaces] and [landlock]: whether this machine offers that boundary.
// [overlays] holds if threads get them. [slow] holds when the slow tests are asked for.
func sandboxCondition(name string) (bool, error) {
	switch name {
	case "namespaces":
		level, _ := sandbox.New(sandbox.Options{}).Level(context.Background())
		return level == sandbox.Namespaces, nil
	case "overlays":
		box := sandbox.New(sandbox.Options{})
		_, none := box.Overlays(os.TempDir())
		return none == nil, box.Close()
	case "slow":
		return os.Getenv("SWARM_TEST_SLOW") != "", nil
	case "landlock":
		return sandboxtest.HasLandlock(), nil
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// without namespaces|sandbox STATUS PROGRAM ARGS... is exits on a machine that
// forbids user namespaces, or has no Landlock either.
func withoutCommand(ts *testscript.TestScript, _ bool, args []string) {
	self, err := os.Executable()
	ts.Check(err)
	exitsCommand(ts, false, append([]string{args[1], "env", withoutVariable + "=" + args[0], self}, args[2:]...))
}

// listen NAME starts a TCP server on loopback that greets and hangs up, and sets $NAME to its port.
func listenCommand(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	var served sync.WaitGroup
	served.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, "reached the listener")
			_ = conn.Close()
		}
	})
	ts.Defer(func() {
		_ = listener.Close()
		served.Wait()
	})
	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	ts.Setenv(args[0], port)
}

// servefiles VARIABLE serves the script's folder over HTTP, and sets the variable to its address.
func serveFilesCommand(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.Getenv("WORK"))))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}

// usermodules gives the script's user the module cache of whoever runs the tests.
func userModulesCommand(ts *testscript.TestScript, _ bool, _ []string) {
	dir, err := exec.Command("go", "env", "GOMODCACHE").Output()
	ts.Check(err)
	ts.Setenv("GOMODCACHE", strings.TrimSpace(string(dir)))
}

// userrust puts the Rust compiler of whoever runs the tests on PATH. Rustup finds none from another home.
func userRustCommand(ts *testscript.TestScript, _ bool, _ []string) {
	dir, err := exec.Command("rustc", "--print", "sysroot").Output()
	ts.Check(err)
	ts.Setenv("PATH", filepath.Join(strings.TrimSpace(string(dir)), "bin")+string(os.PathListSeparator)+ts.Getenv("PATH"))
}

// buildScripted puts the program in testdata/agents/scripted beside swarm, on PATH.
var buildScripted = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", filepath.Join(filepath.Dir(binary), "scripted"), "./testdata/agents/scripted")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the scripted agent: %w\n%s", err, output)
	}
	return nil
})

// agents [FILE] writes the user's config file: the agent "scripted", then FILE.
// It sets $PLAN to a plan that runs the tasks in --context.
func agentsCommand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(buildScripted())
	config := "[agents.scripted]\nacp = ['scripted']\nmemory_mb = 1\n"
	for _, file := range args {
		config += strings.ReplaceAll(ts.ReadFile(file), "$WORK", ts.Getenv("WORK"))
	}
	dir := filepath.Join(ts.Getenv("HOME"), ".config", "swarm")
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o644))
	ts.Setenv("PLAN", filepath.Join(ts.Getenv("SOURCE"), "cmd/swarm/testdata/agents/plan.go"))
}
