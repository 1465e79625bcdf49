package loop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"swarm/internal/config"
	"swarm/internal/llm"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		reply string
		cells []string
		prose string
	}{
		{"before\n'''go\na\n'''\nbetween\n'''golang\nb\n'''\nafter", []string{"a\n", "b\n"}, "before\nbetween\nafter"},
		{"'''go\r\na\r\n'''\r\n", []string{"a\n"}, ""},
		{"'''Go title=x\n\ts := \"'''\" + 'go'\n'''", []string{"\ts := \"'''\" + 'go'\n"}, ""},
		{"''''go\n/*\n'''\n*/\n''''", []string{"/*\n'''\n*/\n"}, ""},
		{"~~~go\na\n~~~", []string{"a\n"}, ""},
		{"1. first\n   '''go\n   a\n   \tb\n   '''", []string{"a\n\tb\n"}, "1. first"},
		{"</think>\n'''go\na\n'''", []string{"a\n"}, "</think>"},
		{"'''go\nunclosed", []string{"unclosed\n"}, ""},
		{"'''go\n\n'''", nil, "'''go\n\n'''"},
		{"'''\na\n'''", nil, "'''\na\n'''"},
		{"'''gomod\na\n'''", nil, "'''gomod\na\n'''"},
		{"''''md\n'''go\na\n'''\n''''", nil, "''''md\n'''go\na\n'''\n''''"},
		{"use '''go a''' here", nil, "use '''go a''' here"},
	} {
		ticks := strings.NewReplacer("'", "`").Replace
		for i := range c.cells {
			c.cells[i] = ticks(c.cells[i])
		}
		if cells, prose := Split(ticks(c.reply)); !slices.Equal(cells, c.cells) || prose != ticks(c.prose) {
			t.Errorf("Split(%q) = %q, %q", ticks(c.reply), cells, prose)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("- a\n  ```go\n  b\n- ```go\n  c\n> ```go\n> d")
	f.Fuzz(func(t *testing.T, reply string) {
		if cells, prose := Split(reply); len(prose) > len(reply) || slices.Contains(cells, "") {
			t.Errorf("%q, %q", cells, prose)
		}
	})
}

func TestExcerpt(t *testing.T) {
	for _, unit := range []string{"a", "é", "語", "\x00", "\xff", "<"} {
		for _, n := range []int{0, 1, 4000, OutputLimit, OutputLimit + 1, 300_000} {
			var whole, pieces Excerpt
			text := strings.Repeat(unit, n)
			whole.Add(text)
			for piece := range slices.Chunk([]byte(text), 1001) {
				pieces.Add(string(piece))
			}
			got := whole.String()
			head, rest, cut := strings.Cut(got, "\n[...")
			_, tail, _ := strings.Cut(rest, "]\n")
			switch {
			case got != pieces.String():
				t.Errorf("%d of %q: it matters how the output was written", n, unit)
			case !utf8.ValidString(got) || utf8.RuneCountInString(head+tail) > OutputLimit:
				t.Errorf("%d of %q: %d characters, or not UTF-8", n, unit, utf8.RuneCountInString(head+tail))
			case cut && (n <= 4000 || unit == "a" && n <= OutputLimit), !cut && n > OutputLimit:
				t.Errorf("%d of %q: cut is %v", n, unit, cut)
			case cut && utf8.ValidString(unit) && !strings.HasPrefix(rest, fmt.Sprintf(" %d of %d bytes", len(text)-len(head+tail), len(text))):
				t.Errorf("%d of %q: the count is wrong: %.50q", n, unit, rest)
			}
		}
	}
}

func TestRepoMap(t *testing.T) {
	if got, want := repoMap([]string{"a b.txt", "api/x.go", "api/y\n.go", "go.mod"}), `./ "a b.txt" go.mod`+"\n"+`api/ x.go "y\n.go"`; got != want {
		t.Errorf("got:\n%s", got)
	}
	for pattern, want := range map[string]string{
		"file%[1]d.txt":                  "./ (20000 .txt, 1 other)",
		"top%[1]d/a.go":                  "more folders",
		"src/p%[2]d/deep/%[1]d/index.js": "src/p7/deep/ (2000 .js)",
		"src/p%[2]d/f%[1]d.go":           "./ README\nsrc/p0/ (2000 .go)",
	} {
		paths := []string{"README"}
		for i := range 20_000 {
			paths = append(paths, fmt.Sprintf(pattern, i, i%10))
		}
		if got := repoMap(paths); len(got) > mapBytes+100 || !strings.Contains(got, want) {
			t.Errorf("%s: %d bytes:\n%.500s", pattern, len(got), got)
		}
	}
}

type discard struct{}

func (discard) Emit(event.Body) {}
func (discard) Sync() error     { return nil }

func TestHistoryIsSizedByTheWindow(t *testing.T) {
	for window, limit := range map[int]int{100_000: 100_000 * 3, 12_000: 12_000 * 3} {
		random := rand.New(rand.NewPCG(1, uint64(window)))
		noise := func() string {
			units := []string{"word ", "\n", `"`, "<", "\x01", "語", "\xff", "plain text with <a> tag\n"}
			return strings.Repeat(units[random.IntN(len(units))], 1+random.IntN(1<<random.IntN(17)))
		}
		replies := make(chan string, 1)
		server := llmtest.Start(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "reply " + printable(<-replies)} })
		defer server.Close()
		client := llm.New(llm.Options{Getenv: server.Getenv, Prices: map[string]config.Price{"m": {Window: window}}})
		defer client.Close()

		talk := Conversation{Client: client, Model: "m", Events: discard{}}
		system, err := Brief{Job: Do, Repo: true}.System()
		if err != nil {
			t.Fatal(err)
		}
		talk.Begin(system)
		talk.Recall("the task", "a reply")
		for turn := range 150 {
			var output Excerpt
			output.Add(noise())
			if turn%50 < 15 { // as on a resume, where many turns arrive at once
				talk.Recall(output.String(), noise())
				continue
			}
			replies <- noise()
			if _, _, err := talk.Ask(t.Context(), output.String()); err != nil {
				t.Fatal(err)
			}
		}
		largest := 0
		for _, r := range server.Requests() {
			if largest = max(largest, len(r.Text())); r.Messages[1].Content != "the task" {
				t.Errorf("window %d: request %d has lost the task", window, r.N)
			}
		}
		if largest > limit || largest < limit/3 {
			t.Errorf("window %d: the largest request has %d bytes", window, largest)
		}
	}
}
