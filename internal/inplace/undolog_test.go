package inplace

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"swarm/protocol/event"
	"swarm/worktree"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default, which the command line can change
	m.Run()
}

type discard struct{}

func (discard) Emit(event.Body) {}
func (discard) Sync() error     { return nil }

// picture is every file under dir, with its mode and content.
func picture(t *rapid.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() == ".git" {
			return fs.SkipDir
		}
		if info, err := d.Info(); err == nil && !d.IsDir() {
			content, err := os.Readlink(path)
			if err != nil {
				data, _ := os.ReadFile(path)
				content = string(data)
			}
			files[strings.TrimPrefix(path, dir+"/")] = fmt.Sprint(info.Mode(), content)
		}
		return nil
	}))
	return files
}

func check(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scramble does what a command might. Many of its tries fail, as a command's may.
func scramble(t *rapid.T, dir string) {
	names := rapid.SampledFrom([]string{"a", "b", "a/b", "a/c d", "a/b/é", "e/f"})
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close() //nolint:errcheck // it buffers nothing
	for range rapid.IntRange(1, 5).Draw(t, "actions") {
		name := names.Draw(t, "name")
		_ = root.MkdirAll(filepath.Dir(name), 0o755)
		switch rapid.IntRange(0, 5).Draw(t, "action") {
		case 0, 1:
			_ = root.WriteFile(name, []byte(rapid.SampledFrom([]string{"", "x\n", "x\r\ny", "\x00"}).Draw(t, "content")), 0o644)
		case 2:
			_ = root.RemoveAll(name)
		case 3:
			_ = root.Chmod(name, 0o700)
		case 4:
			_ = root.Symlink(names.Draw(t, "target"), name)
		case 5:
			_ = root.Rename(name, names.Draw(t, "to"))
		}
	}
}

func TestUndoRestoresWhateverCommandsDid(t *testing.T) {
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		base, err := os.MkdirTemp(scratch, "")
		check(t, err)
		dir := filepath.Join(base, "tree")
		check(t, os.Mkdir(dir, 0o755))
		o := Options{Folder: dir, RunDir: base, Events: discard{}}
		scramble(t, dir)
		if rapid.IntRange(0, 3).Draw(t, "git") == 3 {
			o.Repo, err = worktree.Init(t.Context(), dir, "start")
			check(t, err)
		}
		scramble(t, dir)
		start := picture(t, dir)

		u, err := Open(t.Context(), o)
		check(t, err)
		for range rapid.IntRange(1, 3).Draw(t, "commands") {
			check(t, u.watch(t.Context(), "call", "", false, func(announcer) { scramble(t, dir) }))
		}
		end, reported := picture(t, dir), map[string]bool{}
		for _, path := range u.FilesChanged() {
			reported[path] = true
		}
		for _, side := range []map[string]string{start, end} {
			for path := range side {
				if differs := start[path] != end[path]; differs != reported[path] {
					t.Fatalf("%s differs: %v; reported: %v", path, differs, reported[path])
				}
			}
		}
		if len(u.Changes) > 0 {
			_, err = u.Undo(filepath.Join(base, "undone"))
			check(t, err)
		}
		if got := picture(t, dir); !maps.Equal(got, start) {
			t.Fatalf("after undo: %q\nat the start: %q", got, start)
		}
		check(t, u.Close())
	})
}

// The first release put a snapshot's copies straight into files/, and had no pack.
func TestUndoOfACallThatTheFirstReleaseLeftRunning(t *testing.T) {
	dir, runDir := realPath(t.TempDir()), t.TempDir()
	const id = "01d09d19c2139a46aebfb577780d123d7396e97201bc7ead210a2ebff8239dee" // of "old\n"
	const running = `{"call":"c1","only":"","changes":0,"head":"","unseen":{},"files":{
		"a":{"mode":420,"size":4,"inode":1,"changed":1,"version":{"mode":420,"content":"` + id + `"}}}}`
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "a"), []byte("new\n"), 0o644),
		os.Mkdir(filepath.Join(runDir, "files"), 0o700),
		os.WriteFile(filepath.Join(runDir, "files", id), []byte("old\n"), 0o600),
		os.WriteFile(filepath.Join(runDir, "watching.json"), []byte(running), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	u, err := Open(t.Context(), Options{Folder: dir, RunDir: runDir, Events: discard{}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = u.Undo(t.TempDir())
	got, _ := os.ReadFile(filepath.Join(dir, "a"))
	if err := errors.Join(err, u.Close()); err != nil || string(got) != "old\n" {
		t.Errorf("a holds %q: %v", got, err)
	}
}
