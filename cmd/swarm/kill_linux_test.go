package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

var kills = flag.Int("kills", 20, "how many seeded moments TestKillAndResume tries")

// killPlan has every kind of call: queries, agents, commands, two merges, a
// conflict with its repair, and a thread that verify rejects.
const killPlan = `package main

import "swarm"

func main() {
	names, err := swarm.LLMQueryAll([]string{"name a", "name b", "name c"}, "Name it.")
	if err != nil {
		swarm.Fail(err)
	}
	first := swarm.Threads([]swarm.Task{
		{Prompt: "Append " + names[0] + " to shared."},
		{Prompt: "Append " + names[1] + " to shared."},
		{Command: "echo " + names[2] + " > c; rm old"},
		{Command: "touch bad"},
	})
	swarm.MergeThreads()
	swarm.Discard(first[3].ID)
	text, _ := swarm.ReadFile("shared")
	swarm.Threads([]swarm.Task{{Prompt: "Append z to last.", Context: text}, {Command: "cat shared c > both"}})
	swarm.Final(swarm.MergeThreads().Summary)
}
`

const killRules = `
when "<<<<<<<"
  call write_file {"path":"shared","content":"base\na\nb\n"}
then
  say Resolved.
when match "Append (\\w) to (\\w+)"
  call execute_command {"command":"echo ${1} >> ${2}"}
then
  call execute_command {"command":"echo ${1} >> ${1}.done"}
then
  say Appended.
when match "name (\\w)"
  say ${1}
`

// killUser returns a user who is about to run killPlan, and the count of their model's requests.
func killUser(t *testing.T, dir string) (*user, *atomic.Int64) {
	u := newUser(t, dir, map[string]string{"shared": "base\n", "old": "x\n", "mine": "1\n", "swarm.toml": `verify = "! test -e bad"`})
	u.write("../plan.go", killPlan)
	u.write("mine", "edited\n")
	answer, err := llmtest.ParseRules(killRules, u.dir)
	u.must(err)
	// A request that a killed process had sent may arrive late, so only those of a resume count.
	resumed := new(atomic.Int64)
	server := llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if r.Auth == "resumed" {
			resumed.Add(1)
		}
		return answer(r)
	})
	t.Cleanup(server.Close)
	u.env = append(u.env, "SWARM_BASE_URL="+server.URL, "SWARM_MODEL=scripted")
	return u, resumed
}

func TestKillAndResume(t *testing.T) {
	t.Parallel()
	breakAndResume(t, *kills, func(t *testing.T) (string, func(*user, func())) {
		return t.TempDir(), func(_ *user, runAndKill func()) { runAndKill() }
	})
}

// A mishap gives a user's folder, and what befalls it around a run that is killed.
type mishap func(*testing.T) (dir string, befall func(u *user, runAndKill func()))

// breakAndResume kills a run at some seeded moments, and checks that a resume ends as an unbroken run does.
func breakAndResume(t *testing.T, moments int, prepare mishap) {
	unbroken, _ := killUser(t, t.TempDir())
	want := unbroken.swarm("run", "../plan.go")
	if want.Status != event.Done || !want.Landed || unbroken.read("both") != "base\na\nb\nc\n" {
		t.Fatalf("the unbroken run: %+v", want)
	}
	tree, whole := unbroken.sh("git rev-parse HEAD^{tree}"), unbroken.log()

	for seed := range moments {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			dir, befall := prepare(t)
			u, requests := killUser(t, dir)
			// A moment is an event and a short while after it, which holds on a machine of any speed.
			random := rand.New(rand.NewPCG(uint64(seed), 9))
			events, delay := 1+random.IntN(len(whole)), time.Duration(random.IntN(15_000))*time.Microsecond
			reached := func(log []event.Event) bool { return len(log) >= events }
			switch seed % 5 {
			case 0:
				events = len(whole) - 2 // the landing
			case 1:
				reached, delay = repairIsAnswered, 0 // its base is on no branch yet
			}
			befall(u, func() { u.killWhen(reached, delay) })
			before := u.log()

			u.env = append(u.env, "SWARM_API_KEY=resumed")
			var got *event.Result
			if len(before) > 0 {
				got = u.swarm("resume")
			} else { // a power cut came before anything was paid for
				got = u.swarm("run", "../plan.go")
			}
			if got.Status != event.Done || !got.Landed || got.Answer != want.Answer || u.sh("git rev-parse HEAD^{tree}") != tree {
				t.Fatalf("killed after %d events, the resume gave %+v", len(before), got)
			}
			if asked, owed := int(requests.Load()), modelAnswers(whole)-modelAnswers(before); asked != owed {
				t.Errorf("the resume made %d requests, and %d were unanswered", asked, owed)
			}
			checkNothingRepeats(t, u.log())
			if status := u.sh("git status --porcelain; git fsck --strict --no-dangling; git worktree list | wc -l; find .git -name '*.lock'"); status != "M mine\n1" {
				t.Errorf("the repository is left as:\n%s", status)
			}
			if left := u.sh("swarm clean 2>/dev/null; find $SWARM_HOME -name shared -o -name scratch"); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func repairIsAnswered(log []event.Event) bool {
	queued := slices.IndexFunc(log, func(e event.Event) bool {
		b, ok := e.Body.(*event.ThreadQueued)
		return ok && b.Repairs != ""
	})
	return queued >= 0 && last[*event.ToolStarted](log[queued:]) != nil
}

// killWhen starts the run, kills it, and waits until every process that it had started is gone.
func (u *user) killWhen(reached func([]event.Event) bool, delay time.Duration) {
	cmd := u.command(binary, "run", "../plan.go")
	u.must(cmd.Start())
	u.eventually("the run to get far enough", func() bool {
		log := u.log()
		return reached(log) || last[*event.Result](log) != nil
	})
	family := descendants(fmt.Sprint(cmd.Process.Pid))
	time.Sleep(delay)
	u.must(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	for _, pid := range family {
		u.eventually("process "+pid+" to end", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func (u *user) eventually(what string, holds func() bool) {
	u.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func descendants(pid string) (all []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children") // the pattern is well formed
	for _, list := range lists {
		children, _ := os.ReadFile(list) // the task may have ended
		for child := range strings.FieldsSeq(string(children)) {
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

// modelAnswers counts the replies of a model that a log holds.
func modelAnswers(log []event.Event) (n int) {
	for _, e := range log {
		switch b := e.Body.(type) {
		case *event.QueryFinished:
			n++
		case *event.AgentStep:
			n += strings.Count(string(b.Messages), `"role":"assistant"`)
		}
	}
	return n
}

func checkNothingRepeats(t *testing.T, log []event.Event) {
	finished, failed := map[string]bool{}, map[string]bool{}
	for _, e := range log {
		started := ""
		switch b := e.Body.(type) {
		case *event.QueryStarted:
			started = b.Key
		case *event.ThreadStarted:
			started = e.Thread
		case *event.VerifyStarted:
			started = b.Tree
		case *event.QueryFinished:
			finished[b.Key] = true
		case *event.ThreadFinished:
			finished[e.Thread] = true
		case *event.VerifyFinished:
			finished[b.Tree], failed[b.Tree] = b.OK || failed[b.Tree], true // a failure is believed the second time
		}
		if finished[started] {
			t.Errorf("%s %s again, though it had finished", e.Body.Type(), started)
		}
	}
}
