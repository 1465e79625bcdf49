package pool_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"swarm/internal/gittest"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

// Random threads, on random earlier results, against the same commands and `git add -A` in a fresh checkout.
func TestCommitsAgreeWithGitAdd(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"a/a": "1", "a/b/a": "2", "b": "3", "é b/x": "4", "lib/t.o": "5", "t.o": "6"})
		bases := []string{f.Commit(Files{".gitignore": "*.o\nlib/\n"})}
		names := []string{"a", "b", "a/a", "a/b", "a/b/a", "b/a", "b/x.o", "'é b'", "'é b/x'", "./-n", "'a/:*\n'"}
		steps := []string{"echo $RANDOM >> X", "rm -rf X", "rm -rf X; mkdir -p X", "rm -rf X; ln -s nowhere X", "rm -rf X; printf '\\0' > X",
			"touch X", "rm -rf X; mkdir -p X; echo x > X/a"}
		withGit := []string{"git add -f X", "git mv X Y", "git rm -rq --cached X", "echo new > X; git add -N -f X", "git add -A", "git rm -rqf X"}
		rapid.Check(t, func(rt *rapid.T) {
			base := bases[rapid.IntRange(0, 100).Draw(rt, "base")%len(bases)]
			// A plain mv of an ignored file, or a mode that only the index has, is kept where git add -A loses it.
			name, step := rapid.SampledFrom(append(names, "lib", "lib/t.o", "t.o", "a/lib")), rapid.SampledFrom(append(steps, withGit...))
			if rapid.Bool().Draw(rt, "without git") {
				base, name, step = bases[0], rapid.SampledFrom(names), rapid.SampledFrom(append(steps, "mv X Y", "chmod +x X"))
			}
			script := "set +e\n"
			for range rapid.IntRange(1, 4).Draw(rt, "steps") {
				script += strings.NewReplacer("X", name.Draw(rt, "x"), "Y", name.Draw(rt, "y")).Replace(step.Draw(rt, "step")) + "\n"
			}
			plain := gittest.Temp(t)
			env := fmt.Sprintf("export GIT_INDEX_FILE=%[1]s.index GIT_DIR=%[2]s GIT_WORK_TREE=%[1]s\n", plain.Path, f.Repo.GitDir)
			plain.Sh(env + "git read-tree --reset -u " + base)
			w, dir := f.Acquire(pool.Lease{Base: base})
			defer w.Release()
			Equal(t, "the checkout", dir.Read(), plain.Read())
			Equal(t, "its status", dir.Status(), "")

			script = strings.ReplaceAll(script, "--cached", "-f --cached") // the two have different HEADs
			dir.Sh(script + "true")
			done := Must(w.Finish(f.Ctx, "thread"))
			plain.Sh(env + script + "git add -A; git diff --cached --exit-code " + done.Commit)
			bases = append(bases, done.Commit)
		})
	})
}

func TestWhatACommitHolds(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"app/code": "1", "app/lib/util": "2", "app/golden.out": "3", "dist/a.js": "4\n", "plain": "5"})
		base := f.Commit(Files{".gitignore": "lib/\ndist/\nbuild/\n*.bak\n", "app/.gitignore": "*.out\n"})
		const renamed = "D app/.gitignore D app/code D app/golden.out D app/lib/util A core/.gitignore A core/code A core/golden.out A core/lib/util"
		for script, want := range map[string]string{
			"mv app core; echo x > core/new.out":                              renamed,
			"mv app core; echo x | tee -a core/lib/util core/golden.out":      renamed,
			"cp -r app core; rm -r app":                                       renamed,
			"mv app/lib .; echo x >> lib/util":                                "D app/lib/util A lib/util",
			"mv dist/a.js dist/b.js":                                          "D dist/a.js A dist/b.js",
			"mv dist/a.js dist/b.js; echo more >> dist/b.js":                  "D dist/a.js A dist/b.js",
			"rm dist/a.js; echo other > dist/b.js":                            "D dist/a.js",
			"mkdir build; (cat dist/a.js; echo x) > build/b.js; rm dist/a.js": "D dist/a.js",
			"mv plain plain.bak":                                              "D plain",
			"mkdir build; mv plain build":                                     "D plain",
			"rm -r app/lib; mkdir -p build/x/lib; echo x >build/x/lib/util":   "D app/lib/util",

			"echo x > a.bak; echo y > b.bak; git add -f a.bak":                 "A a.bak",
			"git rm -rq --cached dist plain":                                   "D dist/a.js",
			"git rm -rq --cached .; git add .":                                 "D app/golden.out D app/lib/util D dist/a.js",
			"git rm -rq --cached .; git add .gitignore":                        "D app/golden.out D app/lib/util D dist/a.js",
			"git rm -q plain; echo anew > plain":                               "M plain",
			"git update-index --split-index; echo x > a.bak; git add -f a.bak": "A a.bak",
			"git update-index --chmod=+x plain":                                "M plain +x",
			"echo x > new; git add --chmod=+x new":                             "A new +x",
			"echo x > new; git add new; chmod +x new":                          "A new +x",
			"echo x > new; echo damaged > $(git rev-parse --git-dir)/next; mv $(git rev-parse --git-dir)/next $(git rev-parse --git-dir)/index": "A new",

			"git init -q s; git init -q s/in; echo x | tee s/a s/in/b s/c.bak s/own; echo own > s/.gitignore": "A s/.gitignore A s/a A s/in/b",
			"git init -q s; cd s; echo x > a.bak; git add -f a.bak":                                           "A s/a.bak",
			"git clone -q . s; rm -r s/app s/dist; git add s":                                                 "A s/.gitignore A s/plain",
			"git clone -q . s; git submodule -q add ./s s":                                                    "A .gitmodules A s submodule",
		} {
			w, dir := f.Acquire(pool.Lease{Base: base})
			dir.Sh(script)
			done := Must(w.Finish(f.Ctx, "thread"))
			var got []string
			for line := range strings.Lines(f.Git("diff-tree", "-r", base, done.Commit)) {
				field := strings.Fields(line)
				got = append(got, field[4], field[5]+map[string]string{"100755": " +x", "160000": " submodule"}[field[1]])
			}
			Equal(t, script, strings.Join(got, " "), want)

			if !strings.Contains(want, "submodule") {
				w, _ = f.Acquire(pool.Lease{Base: base, Checkpoint: done.Commit})
				Equal(t, "from a checkpoint of "+script, Must(w.Finish(f.Ctx, "thread")).Tree, done.Tree)
			}
		}
	})
}

// A checkpoint does not store again what the last one did.
func TestEachCheckpointFollowsTheFiles(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.setUp(Files{"dir/a": "old"})
		w, dir := f.Acquire(pool.Lease{Base: f.Head()})
		defer w.Release()
		for _, step := range [][2]string{
			{`printf 'a\r\n' > dir/a`, "100644 a\r\n"},
			{`touch -r dir/a when; printf 'b\r\n' > dir/a; touch -r when dir/a`, "100644 b\r\n"},
			{"chmod +x dir/a", "100755 b\r\n"},
			{"echo '* text' > .gitattributes", "100755 b\n"},
			{"rm .gitattributes", "100755 b\r\n"},
		} {
			dir.Sh(step[0])
			commit := Must(w.Commit(f.Ctx, "m")).Commit
			Equal(t, step[0], f.Git("ls-tree", commit, "dir/a")[:7]+string(Must(f.Repo.Objects.ReadFile(f.Ctx, commit, "dir/a"))), step[1])
		}
	})
}

func TestWhatIsLeftOutIsNamedAndKept(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f, kept := on.setUp(Files{".gitignore": "*.o\n"}), gittest.Temp(t)
		w, dir := f.Acquire(pool.Lease{Base: f.Head(), KeepIn: kept.Path})
		dir.Write(Files{".GIT/notes": "mine", "src/a": "a", "src/a.o": "built"})
		Equal(t, "ignored", Must(w.Finish(f.Ctx, "thread")).Ignored, []string{"src/a.o"})
		Equal(t, "kept", kept.Read(), Files{".GIT/notes": "mine"})
	})
}

func TestWhatOnlyGitOrASubmoduleKnows(t *testing.T) {
	onBoth(t, func(t *testing.T, on backend) {
		f := on.open(gittest.New(t, Files{".gitignore": "local\n", "text": "a\r\n"}), pool.Options{Setup: func(_ context.Context, dirs pool.Dirs) error {
			on.in(dirs).Sh("echo copied > local")
			return nil
		}})
		done := f.Thread(f.Head(), "echo '* text=auto' > .gitattributes; git add --renormalize .; : > .gitignore; echo edited > local")
		Equal(t, "files", f.Contents(done.Commit), Files{".gitattributes": "* text=auto\n", ".gitignore": "", "text": "a\n"})
		Equal(t, "no longer ignored", done.Lost, []string{"local"})
		done = f.Thread(f.Head(), "git -c protocol.file.allow=always submodule -q add $PWD s; echo x | tee -a s/text s/new s/local")
		Equal(t, "lost", done.Lost, []string{"s/new", "s/text"})
		done = f.Thread(f.Head(), "mkdir -p logs app/uploads; touch app/main; echo text >> .gitignore; git rm -q --cached text .gitignore")
		Equal(t, "left out", done.Ignored, []string{"app/uploads/", "logs/", "text"})
		Equal(t, "still tracked", done.StillTracked, []string{".gitignore"})
	})
}
