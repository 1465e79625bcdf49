package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

var scenarios = flag.Int("scenarios", 15, "how many seeded scenarios TestPromisesHold tries")

// promisesVerify fails on a poisoned file, and on two marks that are fine alone.
const promisesVerify = `! grep -q POISON f* && ! { grep -q YIN f* && grep -q YANG f*; }`

// scenario is a random plan, and what its user does while it runs.
type scenario struct {
	random *rand.Rand
	files  []string
}

func (s scenario) file() string { return s.files[s.random.IntN(len(s.files))] }

// plan has two waves of threads. Each writes its ID, which no other text holds.
func (s scenario) plan() string {
	source, id := "package main\n\nimport \"swarm\"\n\nfunc main() {\n", 0
	for range 2 {
		source += "swarm.Threads([]swarm.Task{\n"
		for range 2 + s.random.IntN(3) {
			id++
			mark := []string{"", "", "", "", "POISON", "YIN", "YANG"}[s.random.IntN(7)]
			command := fmt.Sprintf("echo '<t%d>%s' >> %s", id, mark, s.file())
			if s.random.IntN(7) == 0 {
				command += "; false"
			}
			source += fmt.Sprintf("{Command: %q},\n", command)
		}
		source += "})\nswarm.MergeThreads()\nswarm.LLMQuery(\"\", \"Your turn.\")\n"
	}
	return source + "}\n"
}

// meddling is a script that edits, stages or commits one line of the user's.
func (s scenario) meddling(line string) string {
	name := s.file()
	// At the top of the file, it merges with what threads add at the end.
	edit := fmt.Sprintf("{ echo '%s'; cat %s; } > ../new && cat ../new > %[2]s", line, name)
	return edit + []string{"", " && git add " + name, " && git commit -qm mine " + name, " && git commit -qm mine " + name}[s.random.IntN(4)]
}

// TestPromisesHold checks, over random edits, conflicts, failures and commits
// by the user, that no work is lost and only tested work lands.
func TestPromisesHold(t *testing.T) {
	t.Parallel()
	for seed := range *scenarios {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s, files := scenario{random: rand.New(rand.NewPCG(uint64(seed), 5))}, map[string]string{}
			for i := range 9 {
				s.files = append(s.files, fmt.Sprint("f", i))
				files[s.files[i]] = "1\n2\n3\n4\n"
			}
			u := newUser(t, t.TempDir(), files)
			u.write("../plan.go", s.plan())
			lines := []string{"<before>", "<between>", []string{"<after>", "<after>", "<after>YIN"}[s.random.IntN(3)]}
			scripts := []string{s.meddling(lines[0]), s.meddling(lines[1]), s.meddling(lines[2])}

			u.sh(scripts[0])
			mine := make(chan string, 2) // the user's HEAD, index and edits after each of their turns
			meddler := *u                // for the server's goroutines, since u changes below
			server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
				out, err := meddler.command("sh", "-c", scripts[r.N]+" && git rev-parse HEAD && git diff --cached && git diff").CombinedOutput()
				if err != nil {
					t.Errorf("the user's turn: %v\n%s", err, out)
				}
				mine <- strings.TrimSpace(string(out))
				return llmtest.Reply{Text: "Done."}
			})
			defer server.Close()
			u.env = append(u.env, "SWARM_BASE_URL="+server.URL, "SWARM_MODEL=scripted")

			result := u.swarm("run", "--verify", promisesVerify, "../plan.go")
			if result.Status != event.Done && result.Status != event.Partial {
				t.Fatalf("%+v", result)
			}
			<-mine
			head, edits, _ := strings.Cut(<-mine, "\n")
			checkUserIsUnharmed(t, u, result, head, edits, lines)
			checkWorkIsKept(t, u, result)
		})
	}
}

func checkUserIsUnharmed(t *testing.T, u *user, result *event.Result, head, edits string, lines []string) {
	if now := u.sh("git diff --cached && git diff"); now != edits {
		t.Errorf("the user's edits were\n%s\nand are\n%s", edits, now)
	}
	for _, line := range lines {
		u.sh("grep -q '" + line + "' f*")
	}
	u.sh("git merge-base --is-ancestor " + head + " HEAD")
	if moved := u.sh("git rev-parse HEAD") != head; moved != result.Landed {
		t.Errorf("the branch moved: %v; the result says %+v", moved, result)
	}
	if result.Landed {
		u.must(os.Mkdir(u.dir+"/landed", 0o755))
		u.sh("git archive HEAD | tar -x -C ../landed && cd ../landed && " + promisesVerify)
	}
}

func checkWorkIsKept(t *testing.T, u *user, result *event.Result) {
	holds := func(commit, id string) bool {
		return u.command("git", "grep", "-q", "<"+id+">", commit).Run() == nil
	}
	for _, thread := range result.Threads {
		landed := holds("HEAD", thread.ID)
		if landed != (thread.Merged && result.Landed) || !landed && !holds(thread.Branch, thread.ID) {
			t.Errorf("landed is %v for %+v", landed, thread)
		}
	}
	all := !slices.ContainsFunc(result.Threads, func(r event.ThreadReport) bool { return !r.Merged })
	if done := result.Status == event.Done; done != (all && result.Landed) {
		t.Errorf("the status is untrue: %+v", result)
	}
}
