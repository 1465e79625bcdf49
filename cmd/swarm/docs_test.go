package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"swarm/internal/config"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	top, err := filepath.Glob("../../*.md")
	must(t, err)
	docs, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	pages := map[string]string{}
	for _, path := range append(top, docs...) {
		text, err := os.ReadFile(path)
		must(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestThePlansInTheManualRun(t *testing.T) {
	t.Parallel()
	server := llmtest.Start(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Done."} })
	defer server.Close()
	plans := 0
	for path, text := range manual(t) {
		for _, plan := range regexp.MustCompile("(?s)```go\n(package main\n.*?)```").FindAllStringSubmatch(text, -1) {
			plans++
			u := newUser(t, t.TempDir(), nil)
			u.sh("mkdir api && echo 'package api' > api/user.go && git add api && git commit -qm api")
			u.write("../plan.go", plan[1])
			u.env = append(u.env, "SWARM_BASE_URL="+server.URL, "SWARM_MODEL=scripted")
			if result := u.swarm("run", "../plan.go"); result.Status != event.Done {
				t.Errorf("a plan in %s gave %+v", path, result)
			}
		}
	}
	if plans < 3 {
		t.Errorf("found only %d plans", plans)
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := manual(t)
	anchor := strings.NewReplacer(" ", "-", "`", "", ",", "", ".", "", "'", "")
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !strings.Contains(anchor.Replace(strings.ToLower(pages[target])), "#-"+link[2]+"\n") {
				t.Errorf("%s links to %s, which is not there", path, link[0][1:])
			}
		}
	}
}

func TestTheManualNamesEveryCommandAndSetting(t *testing.T) {
	page := manual(t)["../../docs/cli.md"]
	for _, cmd := range new(app).commands() {
		if !strings.Contains(page, "`swarm "+cmd.Name()) {
			t.Errorf("docs/cli.md lacks the command %s", cmd.Name())
		}
	}
	for field := range reflect.TypeFor[config.Settings]().Fields() {
		if key := field.Tag.Get("toml"); key != "-" && !strings.Contains(page, "`"+key+"`") {
			t.Errorf("docs/cli.md lacks the setting %s", key)
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	must(t, filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			text, _ := os.ReadFile(path)
			source.Write(text)
		}
		return err
	}))
	for _, heading := range regexp.MustCompile("(?m)^### `(.*)`$").FindAllStringSubmatch(manual(t)["../../docs/troubleshooting.md"], -1) {
		if !strings.Contains(source.String(), heading[1]) {
			t.Errorf("no message has the words %q", heading[1])
		}
	}
}
