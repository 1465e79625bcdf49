package object_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"swarm/internal/pathset"
	"swarm/worktree/internal/object"
	. "swarm/worktree/internal/repotest"
)

func TestMain(m *testing.M) { Main(m) }

func TestMergingInProcessAgreesWithGit(t *testing.T) {
	t.Parallel()
	f := SetUp(t, nil)
	base := Files{}
	for _, name := range []string{"r", "a/x", "a/y", "a/s/z", "b/x", "b/w", "c/d/only"} {
		base[name] = strings.Repeat(name+" has a line\n", 10)
	}
	baseCommit := f.Store(base)
	dirs := []string{"", "a/", "a/s/", "b/", "c/", "c/d/", "n/", "r/"}
	side := func(t *rapid.T, label string) string {
		content := maps.Clone(base)
		put := func(name, text string) {
			maps.DeleteFunc(content, func(other, _ string) bool {
				return pathset.Set{name: true}.Covers(other) || pathset.Set{other: true}.Covers(name)
			})
			content[name] = text
		}
		for range rapid.IntRange(1, 2).Draw(t, "edits") {
			old := rapid.SampledFrom(slices.Sorted(maps.Keys(content))).Draw(t, "file")
			dir := rapid.SampledFrom(dirs).Draw(t, "dir")
			name, text := dir+rapid.SampledFrom([]string{"x", "new", "s", label}).Draw(t, "name"), content[old]
			switch rapid.SampledFrom([]string{"edit", "add", "delete", "rename", "rename dir"}).Draw(t, "kind") {
			case "edit":
				content[old] += label + "\n"
			case "add":
				put(name, label)
			case "delete":
				delete(content, old)
			case "rename":
				delete(content, old)
				put(name, text)
			case "rename dir":
				from := rapid.SampledFrom(dirs[1:6]).Draw(t, "from")
				for _, name := range slices.Sorted(maps.Keys(content)) {
					if rest, inside := strings.CutPrefix(name, from); inside && content[name] != "" {
						text := content[name]
						delete(content, name)
						put(dir+rest, text)
					}
				}
			}
		}
		return f.Store(content, baseCommit)
	}
	merges, inProcess := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			ours, theirs := side(t, "ours"), side(t, "theirs")
			got := Must((*object.Store)(f.Repo.Objects).MergeIndependent(f.Ctx, baseCommit, ours, theirs))
			if merges++; got == "" {
				continue
			}
			inProcess++
			if want, err := f.Try("merge-tree", "--write-tree", ours, theirs); err != nil || got != want {
				t.Fatalf("got tree %s, and git says: %s", got, want)
			}
		}
	})
	if inProcess < merges/4 {
		t.Errorf("only %d of %d merges were done in process", inProcess, merges)
	}
}
