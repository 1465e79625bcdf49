package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
	"swarm/orchestrator/loop"
	"swarm/protocol/event"
)

// serveCells gives the user a model that answers its loop's nth request with the nth cell.
// Any other request gets the reply of other.
func serveCells(t *testing.T, u *user, other llmtest.Handler, cells ...string) *llmtest.Server {
	next := make(chan string, len(cells))
	for _, cell := range cells {
		next <- cell
	}
	close(next)
	server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if !strings.Contains(r.Messages[0].Content, "# Cells") {
			return other(r)
		}
		if cell, ok := <-next; ok {
			return llmtest.Reply{Text: "```go\n" + cell + "\n```"}
		}
		return llmtest.Reply{Status: 400, Text: "no cell is left for: " + r.Last}
	})
	t.Cleanup(server.Close)
	u.env = append(u.env, "SWARM_BASE_URL="+server.URL, "SWARM_MODEL=scripted")
	return server
}

func TestAskOverALargeContext(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "context")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // a temporary file
	megabyte := strings.Repeat(`<p class="hay">nothing & "more"</p>   `+"\r\n", 25_000)

	written := 0
	for _, megabytes := range []int{40, 400} {
		u := newUser(t, t.TempDir(), nil)
		out := bufio.NewWriter(file)
		for ; written < megabytes; written++ {
			if written == megabytes*3/4 {
				fmt.Fprintf(out, "needle %d is %x\n", megabytes, megabytes*7919)
			}
			fmt.Fprint(out, megabyte)
		}
		u.must(out.Flush())

		// The model is as careless as can be: each turn prints more than it may see.
		cells := []string{"text := swarm.Context()"}
		for range 6 {
			cells = append(cells, "fmt.Println(text[:100000])", `fmt.Println(strings.Repeat("plain words ", 5000))`)
		}
		cells = append(cells, "fmt.Println(text)", fmt.Sprintf(`
			text := swarm.Context()
			at := strings.Index(text, "needle %d ")
			answer, _ := swarm.LLMQuery(text[at:at+100], "What is it?")
			swarm.Final(fmt.Sprint(answer, " ", strings.Count(text, "\r\n")))`, megabytes))
		server := serveCells(t, u, func(r llmtest.Request) llmtest.Reply {
			return llmtest.Reply{Text: strings.Fields(r.Messages[1].Content)[3]}
		}, cells...)

		result := u.swarm("ask", "Find the needle.", "--context", path)
		if want := fmt.Sprintf("%x %d", megabytes*7919, megabytes*25_000); result.Status != event.Done || result.Answer != want {
			t.Fatalf("%d MB: the result is %+v, want the answer %s", megabytes, result, want)
		}
		largest := 0
		for _, r := range server.Requests() {
			largest = max(largest, r.Size)
		}
		if t.Logf("%d MB: the largest request had %d bytes", megabytes, largest); largest > len(cells)*30_000 { // a turn's output is bounded
			t.Fail()
		}
	}
}

func TestDoReachesEveryFileOfALargeRepository(t *testing.T) {
	t.Parallel()
	u := newUser(t, t.TempDir(), nil)
	// The files are only in git, which is where cells read them.
	u.sh(`blob=$(echo text | git hash-object -w --stdin)
		awk -v blob=$blob 'BEGIN { for (i = 0; i < 12000; i++) printf "100644 %s\tsrc/p%d/f%d.go\n", blob, i % 500, i }' | git update-index --index-info
		git commit -qm files`)
	server := serveCells(t, u, nil, `found, _ := swarm.Grep("text"); swarm.Final([]int{len(swarm.Files()), len(found)})`)
	if result := u.swarm("do", "Count."); result.Answer != "[12000,12000]" {
		t.Errorf("the result is %+v", result)
	}
	if first := server.Requests()[0]; first.Size > 20_000 || !strings.Contains(first.Last, "src/ (12000 .go)") {
		t.Errorf("the first request has %d bytes, and ends:\n%s", first.Size, first.Last)
	}
}

// Each example is taken from the very prompt that the job's model gets, and sent back as its reply.
func TestThePromptsExamplesRun(t *testing.T) {
	t.Parallel()
	text := "An invoice came.\nThe delivery was late.\n"
	for name, c := range map[string]struct {
		brief  loop.Brief
		args   []string
		answer string
	}{
		"ask":               {loop.Brief{Job: loop.Ask}, []string{"ask", "Why?", "--context", "../text"}, "late"},
		"ask, a repository": {loop.Brief{Job: loop.Ask, Repo: true}, []string{"ask", "Why?"}, "late"},
		"do":                {loop.Brief{Job: loop.Do, Repo: true}, []string{"do", "Wrap."}, "Wrapped the errors in 1 files."},
		"plan":              {loop.Brief{Job: loop.WritePlan, Repo: true}, []string{"do", "Wrap.", "--plan-only", "-o", "../plan.go"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, t.TempDir(), nil)
			u.write("../text", text)
			u.sh("mkdir api && echo 'func Get() {}' > api/a.go && git add -A && git commit -qm api")
			system, err := c.brief.System()
			u.must(err)
			examples, _ := loop.Split(system)
			serveCells(t, u, func(r llmtest.Request) llmtest.Reply {
				if len(r.Tools) > 0 && r.Turn == 1 {
					return llmtest.Reply{Calls: []llmtest.Call{{Name: "write_file", Arguments: `{"path":"api/a.go","content":"wrapped  \n"}`}}}
				}
				return llmtest.Reply{Text: `{"commonest":"late"}`}
			}, examples...)

			if result := u.swarm(c.args[0], c.args[1:]...); result.Status != event.Done || result.Answer != c.answer {
				t.Fatalf("the result is %+v", result)
			}
			ran := 0
			for _, e := range u.log() {
				if cell, ok := e.Body.(*event.CellFinished); ok && cell.Failure == "" {
					ran++
				}
			}
			if ran != len(examples) || ran < 2 {
				t.Errorf("%d of %d examples ran", ran, len(examples))
			}
			if c.brief.Job == loop.WritePlan {
				if result := u.swarm("run", "../plan.go"); !result.Landed {
					t.Errorf("the plan's result is %+v", result)
				}
			}
			if c.brief.Job == loop.Do && u.read("api/a.go") != "wrapped\n" {
				t.Errorf("the second wave left %q", u.read("api/a.go"))
			}
		})
	}
}
