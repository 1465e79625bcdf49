package checkout_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"

	. "swarm/worktree/internal/repotest"
)

// No test can cut the power, so this one reads the order of the system calls.
func TestALandingSyncsWhatRecoveryNeedsInTime(t *testing.T) {
	t.Parallel()
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("needs strace: %v", err)
	}
	for _, dirty := range []bool{false, true} {
		t.Run(fmt.Sprint("dirty=", dirty), func(t *testing.T) {
			t.Parallel()
			f, request := run(t, dirty)
			if dirty {
				f.Write(Files{"edit": "1\n2\n3\n4\nonly here\n"})
			}
			loose := func(id string) string { return ".git/objects/" + id[:2] + "/" + id[2:] }
			former := []string{loose(f.Git("hash-object", "edit")), loose(f.Git("rev-parse", "HEAD:dir")), ".git/objects"}
			log := t.TempDir() + "/trace"
			Job{Dir: f.Path, Land: &request, Under: []string{"strace", "-f", "-y", "-s", "200", "-o", log, "-e", "trace=fsync,execve,/^rename,/^unlink"}}.Run(t)
			trace := string(Must(os.ReadFile(log)))
			find := func(from int, pattern string) int {
				t.Helper()
				at := regexp.MustCompile(pattern).FindStringIndex(trace[from:])
				if at == nil {
					t.Fatalf("no call matches %s", pattern)
				}
				return from + at[0]
			}
			synced := func(when string, from, to int, names ...string) {
				t.Helper()
				for _, name := range names {
					if !regexp.MustCompile(`fsync\(\d+<` + regexp.QuoteMeta(f.Join(name)) + ">").MatchString(trace[from:to]) {
						t.Errorf("%s was not synced %s", name, when)
					}
				}
			}
			recorded := find(0, `rename.*swarm/intent"`)
			firstWrite := find(0, `unlink.*"(delete|edit|file|dir/x|\.gitignore)"`)
			lastWrite := find(firstWrite, `rename.*swarm/index"`)
			noReturn := find(lastWrite, `execve.*"update-ref"|unlink.*swarm/intent"`)
			synced("before the record", 0, recorded, former...)
			synced("before the first file was written", recorded, firstWrite, ".git/swarm/intent", ".git/swarm", ".git/index.lock", ".git")
			synced("before the point of no return", lastWrite, noReturn, ".git/swarm/index", ".git/swarm", "edit", "new/deep/z", "new/deep", ".")
		})
	}
}
