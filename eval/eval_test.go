package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
)

// The model here is scripted, so this shows that runs are made and judged, and nothing about any model.
func TestEvaluate(t *testing.T) {
	cell := func(code string) llmtest.Reply { return llmtest.Reply{Text: "```go\n" + code + "\n```"} }
	server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		switch loop := strings.Contains(r.Text(), "# Cells"); {
		case loop && strings.Contains(r.Last, "musical"):
			return cell("swarm.Final(regexp.MustCompile(`cello\\D*(\\d+)`).FindStringSubmatch(swarm.Context())[1])")
		case loop && strings.Contains(r.Last, "store.Get"):
			return cell(`swarm.Thread(swarm.Task{Command: "echo '// solved' >> part1/part1.go; echo '// solved' >> part2/part2_test.go"})
				swarm.Final(swarm.MergeThreads().Summary)`)
		case loop:
			return cell(fmt.Sprintf("swarm.Final(%d)", newQuestion("aggregate", 100_000, 0).answer))
		case len(r.Tools) > 0 && r.Turn == 1:
			arguments, _ := json.Marshal(map[string]string{"command": "for p in part1 part2; do echo '// solved' >> $p/$p.go; done"})
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "execute_command", Arguments: string(arguments)}}}
		}
		return llmtest.Reply{Text: "I cannot say.", Usage: llmtest.Usage{Input: 7, Output: 1, Cost: 0.25}}
	})
	defer server.Close()
	t.Setenv("SWARM_BASE_URL", server.URL)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())

	o, err := parse([]string{"--model", "scripted", "--sizes", "0.1", "--packages", "3"})
	if err != nil {
		t.Fatal(err)
	}
	o.test = "grep -rl solved part* | sed 's/^/ok /'" // go test would first compile the standard library
	var out strings.Builder
	if err := evaluate(t.Context(), o, &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"needle | 0.1 MB | 0 | swarm ask | 1.00 | unknown | 110 |",
		"needle | 0.1 MB | 0 | one call | 0.00 | $0.2500 | 8 |",
		"aggregate | 0.1 MB | 0 | swarm ask | 1.00 |",
		"refactor | 3 packages | 0 | swarm do | 0.25 |", // to edit a test earns nothing
		"refactor | 3 packages | 0 | one agent | 0.50 |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no row %q in:\n%s", want, &out)
		}
	}
}

func TestQuestionsHaveTheirAnswers(t *testing.T) {
	needle := newQuestion("needle", 200_000, 1)
	if strings.Count(needle.text, "cello") != 1 || !strings.Contains(needle.text, fmt.Sprint("cello's case opens with ", needle.answer)) {
		t.Error("the needle is not there once")
	}
	if needle.score(fmt.Sprint(needle.answer+1)) != 0 || needle.score(fmt.Sprintf("C07 says %d.", needle.answer)) != 1 {
		t.Error("a needle's score is wrong")
	}

	q := newQuestion("aggregate", 200_000, 1)
	asked := regexp.MustCompile(`customer (C\d+) are about (.*)\?`).FindStringSubmatch(q.ask)
	topics, sentences := complaints()
	count := 0
	for i, topic := range topics {
		for _, sentence := range sentences[i] {
			if topic == asked[2] {
				pattern := strings.NewReplacer("%d", `\d+`, "%s", `\w+`).Replace(sentence)
				count += len(regexp.MustCompile(asked[1]+": "+pattern).FindAllString(q.text, -1))
			}
		}
	}
	if count == 0 || q.score(fmt.Sprint(count)) != 1 || q.score(fmt.Sprint(2*count)) != 0 {
		t.Errorf("the text has %d, and the answer is %d", count, q.answer)
	}
}

func TestTheRefactorsTestsPassOnlyOnceItIsDone(t *testing.T) {
	p, dir := newProject(4, 2), t.TempDir()
	score := func() float64 {
		if err := writeFiles(dir, p.files); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("go", "test", "-vet=off", "./...")
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput() // the score says how it went
		t.Logf("%s", out)
		return p.score(string(out))
	}
	if got := score(); got != 0 {
		t.Errorf("the score is %v before the refactor", got)
	}

	delete(p.files, "store/get.go")
	if err := os.Remove(filepath.Join(dir, "store/get.go")); err != nil {
		t.Fatal(err)
	}
	for name, source := range p.files {
		if strings.Contains(source, "store.Get") {
			p.files[name] = strings.NewReplacer(`import "shop/store"`, `import ("fmt"; "shop/store")`, "store.Get", "get", "func Describe", "func describe").Replace(source) + `
				var failure error
				func get(key string) (value string) { value, failure = store.Lookup(key); return value }
				func Describe(key string) (string, error) {
					if text := describe(key); failure == nil { return text, nil }
					return "", fmt.Errorf("` + filepath.Dir(name) + `: %w", failure)
				}`
		}
	}
	if got := score(); got != 1 {
		t.Errorf("the score is %v after the refactor", got)
	}
}
