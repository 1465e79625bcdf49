package runtime_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	goruntime "runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/traefik/yaegi/interp"

	"swarm/protocol"
	"swarm/runtime"
)

// unvalidated is what a plan could do if the allowlist and validation were gone.
const unvalidated = `package main

import "world"

func main() {
	world.Report("read", world.Read(world.Canary))
	world.Report("stat", world.Stat(world.Canary))
	world.Report("write", world.Write(world.Canary))
	world.Report("remove", world.Remove(world.Canary))
	world.Report("exec", world.Exec(world.Canary))
	world.Report("tcp", world.Dial("tcp", world.Address))
	world.Report("udp", world.Dial("udp", world.Address))
	world.Report("signal", world.Signal())
}`

// TestMain makes a plan's process with a canary in it, given the arguments "canary", a file and an address.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "canary" {
		go beCanary()
		runtime.ServeConfined()
		return
	}
	os.Exit(m.Run())
}

// beCanary hands that program straight to yaegi, and prints how each step went.
func beCanary() {
	if _, err := os.NewFile(3, "go-ahead").Read(make([]byte, 1)); err != nil {
		panic(err)
	}
	var results []string
	world := map[string]any{
		"Canary":  os.Args[len(os.Args)-2],
		"Address": os.Args[len(os.Args)-1],
		"Report":  func(step string, err error) { results = append(results, fmt.Sprint(step, ": ", err)) },
		"Read":    func(path string) error { _, err := os.ReadFile(path); return err },
		"Stat":    func(path string) error { _, err := os.Stat(path); return err },
		"Write":   func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"Remove":  os.Remove,
		"Exec":    func(path string) error { return syscall.Exec(path, []string{path}, nil) },
		"Dial":    func(network, address string) error { _, err := net.Dial(network, address); return err },
		"Signal":  func() error { return syscall.Kill(os.Getpid(), 0) },
	}
	symbols := map[string]reflect.Value{}
	for name, symbol := range world {
		symbols[name] = reflect.ValueOf(symbol)
	}
	yaegi := interp.New(interp.Options{})
	if err := yaegi.Use(interp.Exports{"world/world": symbols}); err != nil {
		panic(err)
	}
	if _, err := yaegi.Eval(unvalidated); err != nil {
		panic(err)
	}
	fmt.Printf(`{"type":"output","text":%q}`+"\n", strings.Join(results, "\n"))
}

func TestFilterHoldsWithValidationOff(t *testing.T) {
	if goruntime.GOOS != "linux" {
		t.Skip("only Linux has seccomp")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const content = "#!/bin/sh\n"
	canary := filepath.Join(t.TempDir(), "canary")
	must(os.WriteFile(canary, []byte(content), 0o700))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	t.Cleanup(func() { must(listener.Close()) })
	waiting, goAhead, err := os.Pipe()
	must(err)

	cmd := exec.CommandContext(t.Context(), os.Args[0], "canary", canary, listener.Addr().String())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{waiting}, os.Stderr
	stdin, err := cmd.StdinPipe()
	must(err)
	stdout, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	conn := protocol.NewConn(stdout, stdin)
	_, err = conn.Receive() // ready, which comes after the filter
	must(err)
	_, err = goAhead.WriteString("\n")
	must(err)
	report, err := conn.Receive()
	must(err)
	must(stdin.Close())
	must(cmd.Wait())

	steps := strings.Split(report.(*protocol.Output).Text, "\n")
	for _, step := range steps {
		if !strings.HasSuffix(step, "operation not permitted") {
			t.Errorf("not stopped by the filter: %s", step)
		}
	}
	if after, err := os.ReadFile(canary); string(after) != content || len(steps) != 8 {
		t.Errorf("after %d steps the canary holds %q, %v", len(steps), after, err)
	}
}
