package pool_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/disk"
	"swarm/internal/gittest"
	"swarm/internal/sandbox"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

var runs = flag.Int("runs", 6, "how many random runs TestAnOverlayAgreesWithAPlainFolder makes")

// renamers returns a command that calls rename(2) on X and Y, and does not copy if that fails, for each tool that is installed.
func renamers() (commands []string) {
	for _, tool := range [][2]string{
		{"git", "git mv X Y"},
		{"perl", `perl -e 'rename "X", "Y" or die $!'`},
		{"python3", `python3 -ISc 'import os; os.rename("X", "Y")'`},
		{"node", `node -e 'try { fs.renameSync("X", "Y") } catch (e) { console.log(e.code); process.exit(1) }'`},
	} {
		if _, err := exec.LookPath(tool[0]); err == nil {
			commands = append(commands, tool[1])
		}
	}
	return commands
}

func TestRenamingAFolderOfTheBase(t *testing.T) {
	t.Parallel()
	f := overlays(t).setUp(Files{"pkg/a": "a", "pkg/sub/b": "b", "pkg/sub/link": "-> b", "pkg/old": "old", "via": "-> ."})
	for _, rename := range renamers() {
		done := f.Thread(f.Head(), "git rm -q pkg/old; exec 3>> pkg/a; chmod 555 pkg/sub; "+
			strings.NewReplacer("X", "pkg", "Y", "lib").Replace(rename)+"; printf A >&3; ls -ld lib/sub | grep dr-xr-xr-x")
		Equal(t, rename, f.Contents(done.Commit), Files{"lib/a": "aA", "lib/sub/b": "b", "lib/sub/link": "-> b", "via": "-> ."})
	}

	w, _ := f.Acquire(pool.Lease{Base: f.Head()})
	defer w.Release()
	c := CommandIn(w.Dirs, "! git mv pkg lib && ! touch pkg/a")
	c.ReadOnly = true
	Equal(t, "a command that may only read", Must(f.box.Run(f.Ctx, c)), 0)
	if _, err := exec.LookPath("unshare"); err == nil {
		// As in Codex's sandbox. What that has mounted cannot be renamed, and stays as it is.
		c = CommandIn(w.Dirs, `unshare -rm sh -ec 'mount -o bind,ro,nosuid,nodev pkg/sub pkg/sub; ! git mv pkg/sub sub; ! touch pkg/sub/b; umount pkg/sub; cd pkg; git mv sub ../sub'`)
		c.Nesting, c.Stderr = true, os.Stderr
		Equal(t, "in a sandbox of the command's own", Must(f.box.Run(f.Ctx, c)), 0)
		Equal(t, "its files", Must(w.Commit(f.Ctx, "m")).Files, []string{"pkg/sub/b", "pkg/sub/link", "sub/b", "sub/link"})
	}
}

// The same random commands run in the sandbox on an overlay and on a checkout. Some runs start from an
// earlier result, as their base or as a checkpoint, and some end with a kill.
func TestAnOverlayAgreesWithAPlainFolder(t *testing.T) {
	t.Parallel()
	on := overlays(t)
	d := gittest.New(t, Files{"a/a": "1", "a/b/a": "2", "a/b/t.o": "3", "a/b/b/x": "4", "b/a/a": "5", "b/x": "-> ../a", "c": "#!6", "lib/a": "7", "x.txt": "8\n"})
	d.Commit(Files{".gitignore": "*.o\nlib/\ndeps/\n", "a/.gitignore": "x\n", "b/.gitattributes": "* text\n", ".worktreeinclude": "deps\n"})
	d.Write(Files{"deps/a/a": "9", "deps/.gitignore": "*", "deps/x": "-> a"})
	sides := []fixture{backend{t: t, box: on.box}.open(d, pool.Options{}), on.open(d, pool.Options{})}
	names := strings.Fields("a a a b b c x a/a a/b a/b a/x a/b/a a/b/b a/b/t.o b/a b/b b/x b/x/b c/a lib lib/a deps deps/a deps/a/a a/.gitignore n.o")
	steps := append(renamers(), "git mv X Y", "mv X Y", "mv -T X Y", "cp -a X copy && mv -T copy Y", "rm -r X", "rm X", "rmdir X", "mkdir -p X", "rm -r X; mkdir X",
		"echo N >> X", `printf 'N\r\n' > X`, "sed -i s/./N/ X", "touch X", "chmod +x X", "ln -s Y X", "ln X Y", "true > X", "cat X",
		"git add -f X", "git add -A", "git rm -rqf --cached X", "git checkout -q HEAD -- X")
	if _, err := exec.LookPath("python3"); err == nil {
		steps = append(steps, `python3 -ISc 'import ctypes; c = ctypes.CDLL(None, use_errno=True); print(c.renameat2(-100, b"X", -100, b"Y", 2), ctypes.get_errno())'`)
	}
	commits := []string{d.Head()}
	for seed := range *runs {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		lease := pool.Lease{Base: commits[0], Branch: fmt.Sprint("run", seed)}
		if seed%2 == 1 {
			lease.Base = pick(commits)
		}
		if seed%3 == 2 {
			lease.Checkpoint = pick(commits)
		}
		scripts := make([]string, 2)
		for i := range 30 {
			step := strings.NewReplacer("X", pick(names), "Y", pick(names), " N ", fmt.Sprint(" ", i, " ")).Replace(pick(steps))
			scripts[i%2] += fmt.Sprintf("{ %s; } 2>&1 || echo step %d: $?\n", step, i)
		}
		type seen struct {
			Printed []string
			Files   []Files
			Commits []pool.Captured
		}
		var results [2]seen
		for i, f := range sides {
			r := &results[i]
			w, dir := f.Acquire(lease)
			r.Files = append(r.Files, dir.Read())
			for _, script := range scripts {
				r.Printed, r.Files = append(r.Printed, dir.Output(script), dir.Status()), append(r.Files, dir.Read())
				done := Must(w.Commit(f.Ctx, "random"))
				done.Ignored = nil // a checkout cannot tell that a file was moved away and back
				r.Commits = append(r.Commits, done.Captured)
				if d.Git("ls-tree", done.Commit, "deps") == "" { // what is copied there would depend on a slot's past
					commits = append(commits, done.Commit)
				}
			}
			w.Release()
		}
		Equal(t, "what the commands printed", results[1].Printed, results[0].Printed)
		Equal(t, "files", results[1].Files, results[0].Files)
		if Equal(t, "commits", results[1].Commits, results[0].Commits); t.Failed() {
			t.Fatalf("in run %d, from %+v:\n%s", seed, lease, strings.Join(scripts, "# commit\n"))
		}
		if seed%4 == 0 {
			lease.Branch += "-killed"
			killed := sides[1].WithPool(t.TempDir(), pool.Options{})
			killed.kill(lease, strings.Join(scripts, ""))
			Must(killed.Pool.Salvage(killed.Ctx))
			Equal(t, fmt.Sprint("run ", seed, ", salvaged"), d.Git("rev-parse", lease.Branch+"^{tree}"), results[0].Commits[1].Tree)
		}
	}
}

func TestAKillInTheMiddleOfARenameLosesNothing(t *testing.T) {
	t.Parallel()
	start := Files{"pkg/0/deleted": "old"}
	for i := range 1500 {
		start[fmt.Sprint("pkg/", i%5, "/", i)] = "text"
	}
	f := overlays(t).setUp(start)
	want := maps.Clone(start)
	want["pkg/0/0"], want["pkg/1/new"], want["pkg/4/4"] = "early", "new", "late"
	delete(want, "pkg/0/deleted")
	// The files move in the order of their names, so some folders have moved, one has in part, and some have not.
	Job{Dir: f.Path, Pool: f.PoolDir, Lease: pool.Lease{Base: f.Head(), Branch: "work"}, Overlay: true, KillAt: ".swarm-*/1/1001",
		Script: "git rm -q pkg/0/deleted; printf early > pkg/0/0; printf new > pkg/1/new; printf late > pkg/4/4; git mv pkg lib"}.Run(t)
	inTop := func(glob string) int { return len(Must(filepath.Glob(f.PoolDir + "/*/threads/*/tree/" + glob))) }
	if inTop(".swarm-*") == 0 && inTop("*/4/999") > 0 {
		t.Skip("the rename was over before the kill")
	}
	Equal(t, "folders that are being filled", inTop(".swarm-*"), 1)
	// No mount is needed for this.
	Equal(t, "salvaged", len(Must(backend{t: t}.open(f.Dir, pool.Options{}).WithPool(filepath.Dir(f.PoolDir), pool.Options{}).Pool.Salvage(f.Ctx))), 1)
	Equal(t, "work", f.Contents("work"), want)
}

func TestAfterARebootTheLastCheckpointStays(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"a": "a"})
		checkpoint := f.Edit(f.Head(), Files{"a": "checkpoint"})
		Check(t, f.Pool.Close())
		f = f.WithPool(filepath.Dir(f.PoolDir), pool.Options{})
		f.Git("branch", "work", checkpoint)
		f.kill(pool.Lease{Base: f.Head(), Branch: "work", Checkpoint: checkpoint}, "printf 'cut sh' > a")
		f.Sh(`find ` + f.PoolDir + ` -maxdepth 4 -name lease -exec sed -i.old 's/"Boot":"/&earlier/' {} +`)
		Must(f.Pool.Salvage(f.Ctx))
		Equal(t, "the branch", f.Git("rev-parse", "work"), checkpoint)
		Equal(t, "beside it", f.Contents("work-salvaged"), Files{"a": "cut sh"})
	})
}

func TestOverlaysShareOneBaseAndOneSetup(t *testing.T) {
	t.Parallel()
	setups := 0
	on := overlays(t)
	f := on.open(gittest.New(t, Files{".gitignore": "deps/\n", "package.json": "1", "a": "a", "dir/deep/b": "b", "file": "f"}),
		pool.Options{Setup: func(_ context.Context, dirs pool.Dirs) error {
			setups++
			on.in(dirs).Sh("mkdir deps; cp package.json deps/x")
			return nil
		}})
	first, running := f.Acquire(pool.Lease{Base: f.Head()})
	before := running.Read()
	later := f.Thread(f.Head(), "echo spoilt > deps/x; rm -r dir file; mkdir file; echo x > file/x; echo y > a")
	second, dir := f.Acquire(pool.Lease{Base: later.Commit})
	Equal(t, "a later commit", dir.Read(), Files{".gitignore": "deps/\n", "package.json": "1", "deps/x": "1", "a": "y\n", "file/x": "x\n"})
	Equal(t, "its status", dir.Output("git diff-index HEAD; git status -s"), "")
	Equal(t, "setups and bases", []int{setups, slotsOf(f.Fixture)}, []int{1, 1})

	f.Thread(f.Edit(f.Head(), Files{"package.json": "2"}), "cmp deps/x package.json")
	Equal(t, "with other dependencies", []int{setups, slotsOf(f.Fixture)}, []int{2, 2})
	Equal(t, "what the first thread sees", running.Read(), before)
	first.Release()
	second.Release()
	Equal(t, "its path leads anywhere", disk.Exists(first.Path), false)
	Check(t, f.Pool.Close())
	Equal(t, "left beside the bases", Must(filepath.Glob(f.PoolDir+"/*/[lt][ah][yr]*")), nil)
}

func TestAnIdleBaseMovesToADistantCommit(t *testing.T) {
	t.Parallel()
	f := overlays(t).setUp(Files{"a": "a"})
	done := f.Thread(f.Head(), "for i in $(seq 400); do echo $i > $i; done")
	for _, commit := range []string{done.Commit, f.Head()} {
		w, dir := f.Acquire(pool.Lease{Base: commit})
		Equal(t, "files", dir.Read(), f.Contents(commit))
		Equal(t, "the base's", gittest.Dir{T: t, Path: Must(filepath.Glob(f.PoolDir + "/*/tree"))[0]}.Read(), dir.Read())
		w.Release()
	}
}

func TestWorkOutlivesTheHolderOfTheMounts(t *testing.T) {
	t.Parallel()
	f := overlays(t).setUp(Files{".gitignore": "*.o\n", "a": "a"})
	w, dir := f.Acquire(pool.Lease{Base: f.Head()})
	dir.Sh("printf 1 > a")
	Check(t, f.box.Close())
	dir.Write(Files{"b": "2", "c.o": ""})
	if _, err := f.box.Run(f.Ctx, sandbox.Command{Dir: w.Path, Script: "true"}); err == nil {
		t.Error("a command ran without its worktree")
	}
	Equal(t, "files", Must(w.Finish(f.Ctx, "m")).Files, []string{"a", "b"})
}
