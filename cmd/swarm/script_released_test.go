package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/tools/txtar"
)

// restore FORMAT/NAME puts back a run that a release made, from
// orchestrator/testdata, enters its repository and sets $RUN. $WORK/show.json is
// what that release printed for "swarm show --json".
func restoreCommand(ts *testscript.TestScript, _ bool, args []string) {
	stored := ts.ReadFile(filepath.Join(ts.Getenv("SOURCE"), "orchestrator/testdata", args[0]+".txtar"))
	work, err := filepath.EvalSymlinks(ts.Getenv("WORK"))
	ts.Check(err)
	run := regexp.MustCompile(`"run":"(\w+)"`).FindStringSubmatch(stored)[1]
	ts.Setenv("RUN", run)
	// This is where releases keep a repository's runs, so it must not come from the product.
	short := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))[:16] }
	runDir := filepath.Join(ts.Getenv("SWARM_HOME"), "state/runs", short(short(work+"/repo/.git")), run)

	files := txtar.Parse([]byte(strings.NewReplacer("$RUN_DIR", runDir, "$WORK", work).Replace(stored))).Files
	for _, f := range files {
		path := filepath.Join(work, f.Name)
		if name, ok := strings.CutPrefix(f.Name, "run/"); ok {
			path = filepath.Join(runDir, name)
		}
		ts.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		ts.Check(os.WriteFile(path, f.Data, 0o644))
		if f.Name == "history" {
			ts.Check(ts.Exec("sh", "-c", "git init -q repo && cd repo && git fast-import --quiet < ../history && git reset -q --hard"))
		}
	}
	ts.Check(ts.Chdir("repo"))
}
