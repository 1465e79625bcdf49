package main

import (
	"errors"
	"fmt"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScript runs testdata/script/AREA/NAME.txtar as TestScript/AREA/NAME.
// A script starts as a new user (see userEnv), with $SOURCE at this module's
// root and $GOSRC at Go's standard library.
func TestScript(t *testing.T) {
	source, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	areas, err := filepath.Glob("testdata/script/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, area := range areas {
		t.Run(filepath.Base(area), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:       area,
				Cmds:      scriptCommands(),
				Condition: scriptCondition,
				Setup: func(env *testscript.Env) error {
					vars, err := userEnv(env.WorkDir)
					env.Vars = append(env.Vars, vars...)
					env.Setenv("SOURCE", source)
					env.Setenv("GOSRC", filepath.Join(build.Default.GOROOT, "src"))
					return err
				},
			})
		})
	}
}

// [mounts] holds if a script can make a mount namespace with unshare.
func scriptCondition(name string) (bool, error) {
	if name == "mounts" {
		return exec.Command("unshare", "-rm", "true").Run() == nil, nil
	}
	return sandboxCondition(name)
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"exits":       exitsCommand,
		"repo":        repoCommand,
		"restore":     restoreCommand,
		"capture":     captureCommand,
		"await":       awaitCommand,
		"terminal":    terminalCommand,
		"result":      resultCommand,
		"model":       modelCommand,
		"without":     withoutCommand,
		"listen":      listenCommand,
		"servefiles":  serveFilesCommand,
		"usermodules": userModulesCommand,
		"userrust":    userRustCommand,
		"agents":      agentsCommand,
	}
}

// exits STATUS PROGRAM ARGS... runs a program and checks its exit status.
func exitsCommand(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// repo DIR [GIT-INIT-FLAGS...] makes DIR a repository with its files in one commit, and enters it.
func repoCommand(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(ts.Chdir(dir))
	ts.Check(ts.Exec("git", append([]string{"init", "-q"}, args[1:]...)...))
	ts.Check(ts.Exec("git", "add", "-A"))
	ts.Check(ts.Exec("git", "commit", "-q", "--allow-empty", "-m", "start"))
}

// capture NAME FILE [REGEXP] sets $NAME to the first group of REGEXP in FILE
// (or stdout or stderr), or to all of it, trimmed.
func captureCommand(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[1])
	if len(args) > 2 {
		match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(text)
		if match == nil {
			ts.Fatalf("no match for %s in %s", args[2], args[1])
		}
		text = match[1]
	}
	ts.Setenv(args[0], strings.TrimSpace(text))
}

// await [-count=N] REGEXP GLOB waits until the files that GLOB names hold N matches, or one.
func awaitCommand(ts *testscript.TestScript, _ bool, args []string) {
	want := 1
	if _, err := fmt.Sscanf(args[0], "-count=%d", &want); err == nil {
		args = args[1:]
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		paths, err := filepath.Glob(ts.MkAbs(args[1]))
		ts.Check(err)
		got := 0
		for _, path := range paths {
			text, _ := os.ReadFile(path) // it may come and go
			got += len(pattern.FindAll(text, -1))
		}
		if got >= want {
			return
		}
	}
	ts.Fatalf("gave up waiting for %s in %s", args[0], args[1])
}
