package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// terminal drives a shell in a tmux server of the script's own:
//
//	terminal open          starts it at 80x24, in the current folder
//	terminal shows REGEXP  waits until the screen matches, and makes the screen stdout
//	terminal ARGS...       is any other tmux command, such as send-keys
func terminalCommand(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "open" {
		openTerminal(ts)
		return
	}
	server := []string{"-S", ts.Getenv("TERMINAL")}
	if args[0] != "shows" {
		ts.Check(ts.Exec("tmux", append(server, args...)...))
		return
	}
	pattern, padding := regexp.MustCompile("(?m)"+args[1]), regexp.MustCompile("(?m) +$")
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		screen, err := exec.Command("tmux", append(server, "-u", "capture-pane", "-p", "-J")...).Output()
		ts.Check(err)
		if screen = padding.ReplaceAll(screen, nil); pattern.Match(screen) {
			_, err = ts.Stdout().Write(screen)
			ts.Check(err)
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s on:\n%s", args[1], screen)
		}
	}
}

func openTerminal(ts *testscript.TestScript) {
	dir, err := os.MkdirTemp("", "tmux") // $WORK may be too long a path for a socket
	ts.Check(err)
	socket := filepath.Join(dir, "socket")
	ts.Defer(func() {
		_ = exec.Command("tmux", "-S", socket, "kill-server").Run() // it may never have started
		_ = os.RemoveAll(dir)
	})
	ts.Setenv("TERMINAL", socket)
	ts.Setenv("LC_ALL", "C.UTF-8")
	ts.Check(ts.Exec("tmux", "-S", socket, "-u", "-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", "env", "PS1=ready> ", "sh"))
	terminalCommand(ts, false, []string{"shows", "ready>"})
}
