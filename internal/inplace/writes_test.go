package inplace

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"swarm/internal/sandbox"
)

// Real commands in the real sandbox: a write that is not announced would be taken for the user's, and stay.
func TestUndoRestoresWhatCommandsAnnounce(t *testing.T) {
	box, scratch := sandbox.New(sandbox.Options{}), realPath(t.TempDir())
	if !box.AnnouncesWrites() {
		t.Skip("this machine's sandbox cannot hold a write")
	}
	names := rapid.SampledFrom([]string{"a", "d", "d/b", "d/e/c", "link", "link/b", "./d/../new", "data", "data/x", `"$PWD"/data/in/y`, "'é f'"})
	steps := rapid.SampledFrom([]string{"echo more >> X", "echo new > X", "rm -rf X", "mv X Y", "cp -a X Y", "sed -i s/^/x/ X", "chmod -R 700 X",
		"ln -sfn nowhere X", "ln X Y; echo through >> Y", "truncate -s 1 X", "(cd X && echo in > b)", "echo fd 1<> X", "find X -type f -delete"})
	rapid.Check(t, func(t *rapid.T) {
		base, err := os.MkdirTemp(scratch, "")
		check(t, err)
		dir := filepath.Join(base, "tree")
		for _, name := range []string{".gitignore", "a", "d/b", "d/e/c", "data/x", "data/in/y"} {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, name), []byte("/data/\n# "+name+"\n"), 0o644))
		}
		check(t, os.Symlink("d", filepath.Join(dir, "link")))
		start := picture(t, dir)

		var script strings.Builder
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			script.WriteString(strings.NewReplacer("X", names.Draw(t, "x"), "Y", names.Draw(t, "y")).Replace(steps.Draw(t, "step")) + "\n")
		}
		e, err := NewEnvironment(t.Context(), Options{Folder: dir, RunDir: base, Events: discard{}}, box)
		check(t, err)
		_, err = e.Run(t.Context(), "call", sandbox.Command{Script: script.String(), Dir: dir, UserTree: true, Stdout: io.Discard, Stderr: io.Discard})
		check(t, err)
		if len(e.log.Changes) > 0 {
			_, err = e.log.Undo(filepath.Join(base, "undone"))
			check(t, err)
		}
		got := picture(t, dir)
		maps.DeleteFunc(got, func(path, _ string) bool { return start[path] == "" && strings.HasPrefix(path, "data/") }) // new ones there stay
		if !maps.Equal(got, start) {
			t.Fatalf("%safter undo: %q\nat the start: %q", &script, got, start)
		}
		check(t, e.Close())
	})
}
