package publish

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"swarm/internal/edits"
	"swarm/internal/forge"
	"swarm/internal/patch"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

func TestSplit(t *testing.T) {
	files := []string{"src/a/1", "src/a/2", "src/a/3", "src/b/x/1", "src/c", "src/c/1", "src/d"}
	threads := []*state.Thread{{}, {}, {}}
	for i, changed := range [][]string{{"src/a/1"}, {"src/a/2"}, {"src/a/2", "src/a/1", "src/d"}} {
		threads[i].ID, threads[i].FilesChanged = fmt.Sprint("t", i+1), changed
	}
	for want, parts := range map[string][]part{
		"src:3 src/a:3 src/b:1":                   split(files, nil, byFolder(files), 0),
		"src:2 src 2:1 src/a:2 src/a 2:1 src/b:1": split(files, nil, byFolder(files), 2),
		"src:2 src/a:4 src/b:1":                   split(files, map[string]string{"src/a/1": "src/d"}, byFolder(files), 0),
		"rest:4 t1:3":                             split(files, nil, byThread(threads), 0),
		":4 2:3":                                  split(files, nil, func(string) string { return "" }, 5),
	} {
		var got []string
		for _, p := range parts {
			got = append(got, fmt.Sprint(p.name, ":", len(p.files)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the parts are %q, want %q", got, want)
		}
	}
}

// Some folders hold a changed API, which needs all its callers, and some a new one, which its callers need.
func TestJoinedPartsPassAndAddUp(t *testing.T) {
	exact, runs, count := 0, 0, 0
	const cases = 500
	for seed := range uint64(cases) {
		random := rand.New(rand.NewPCG(seed, 1))
		var files []string
		calls, changed, free := map[string]string{}, map[string]bool{}, 0
		for range 1 + random.IntN(8) {
			api := fmt.Sprintf("p%d/api.go", random.Uint32())
			files, changed[api], free = append(files, api), random.IntN(2) == 0, free+1
			for range random.IntN(2) * random.IntN(5) {
				caller := fmt.Sprintf("p%d/use.go", random.Uint32())
				files, calls[caller] = append(files, caller), api
			}
		}
		slices.Sort(files)
		named := seed%4 > 0
		test := func(with []string) (bool, string, error) {
			runs++
			output := ""
			for _, caller := range files {
				api, in := calls[caller], slices.Contains(with, caller)
				if has := slices.Contains(with, api); api != "" && (in && !has || !in && has && changed[api]) {
					output += map[bool]string{true: caller + ":1:2: wrong call\n", false: "FAIL\n"}[named]
				}
			}
			return output == "", output, nil
		}
		parts, _ := join(split(files, nil, path.Dir, 0), test)
		var all []string
		for _, p := range parts {
			if passes, output, _ := test(p.files); !passes {
				t.Fatalf("seed %d: %v fails: %s", seed, p.files, output)
			}
			all, runs = append(all, p.files...), runs-1
		}
		if slices.Sort(all); !slices.Equal(all, files) {
			t.Fatalf("seed %d: the parts hold %v of %v", seed, all, files)
		}
		if count += len(files); len(parts) == free {
			exact++
		} else if named {
			t.Errorf("seed %d: %d parts, where %d would pass", seed, len(parts), free)
		}
	}
	t.Logf("%d of %d have the most parts that could pass, for %.1f runs a folder", exact, cases, float64(runs)/float64(count))
}

func TestABodyFitsAndObeysNoModel(t *testing.T) {
	const said = "```\n/close\n@boss Fixes #12, closes acme/shop#3, GH-4, !5 and https://forge.example/acme/shop/issues/6 ` <b>SECRET"
	var diff strings.Builder
	for i := range 300 {
		fmt.Fprintf(&diff, "diff --git a/f%[1]d b/f%[1]d\n--- a/f%[1]d\n+++ b/f%[1]d\n@@ -1 +1 @@\n-a\n+%s w%[1]d%[3]s\n", i, strings.ReplaceAll(said, "\n", " "), strings.Repeat(" é", 2000))
	}
	hide := strings.NewReplacer("SECRET", "hidden").Replace
	body := facts{meta: event.Meta{Task: said}, verify: said, joins: []string{said}, parts: 2, review: edits.Of(patch.Parse(diff.String(), hide), nil)}.body(hide)
	for _, bad := range []string{"\n/close", "@boss", "#12", "#3", "GH-4", "!5", "issues/6", "SECRET"} {
		if strings.Contains(body, bad) {
			t.Errorf("the body holds %q", bad)
		}
	}
	if len(body) > forge.MaxBody || !strings.Contains(body, "````text\n```\n") {
		t.Errorf("the body has %d bytes, and begins: %.300s", len(body), body)
	}
}
