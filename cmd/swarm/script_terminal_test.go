package main

import (
	"io"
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
//	terminal run COMMAND   types a command on a cleared screen
//	terminal shows REGEXP  waits until the screen matches, and makes the screen stdout
//	terminal ARGS...       is any other tmux command, such as send-keys
//
// What is awaited after keys must not have been on the screen before them, or the script could run ahead of the program.
func terminalCommand(ts *testscript.TestScript, _ bool, args []string) {
	switch args[0] {
	case "open":
		openTerminal(ts)
	case "run":
		awaitScreen(ts, `ready>\n*\z`)
		tmux(ts, "send-keys", "clear", "Enter")
		awaitScreen(ts, `\A(ready>)\n*\z`)
		terminalCommand(ts, false, []string{"send-keys", args[1], "Enter"})
	case "shows":
		if before := ts.Getenv("BEFORE_KEYS"); before != "" && regexp.MustCompile("(?m)"+args[1]).MatchString(before) {
			ts.Fatalf("%s was on the screen before the keys were sent:\n%s", args[1], before)
		}
		ts.Setenv("BEFORE_KEYS", "")
		_, err := io.WriteString(ts.Stdout(), awaitScreen(ts, args[1]))
		ts.Check(err)
	case "send-keys":
		ts.Setenv("BEFORE_KEYS", awaitScreen(ts, ""))
		fallthrough
	default:
		tmux(ts, args...)
	}
}

func tmux(ts *testscript.TestScript, args ...string) {
	ts.Check(ts.Exec("tmux", append([]string{"-S", ts.Getenv("TERMINAL"), "-u"}, args...)...))
}

// awaitScreen returns the screen once it matches.
func awaitScreen(ts *testscript.TestScript, want string) string {
	pattern, padding := regexp.MustCompile("(?m)"+want), regexp.MustCompile("(?m) +$")
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		screen, err := exec.Command("tmux", "-S", ts.Getenv("TERMINAL"), "-u", "capture-pane", "-p", "-J").Output()
		ts.Check(err)
		if screen = padding.ReplaceAll(screen, nil); pattern.Match(screen) {
			return string(screen)
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s on:\n%s", want, screen)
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
	tmux(ts, "-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", "env", "PS1=ready> ", "sh")
}
