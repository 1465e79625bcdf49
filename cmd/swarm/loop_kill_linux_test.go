package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// loopKillRules has a cell that panics and is sent again, a thread that fails,
// children that ask the same as their parent, and a reminder. ' stands for a backtick.
const loopKillRules = `
when tools
  call execute_command {"command":"echo agent >> list"}
then
  say Appended.
when not "# Cells"
  say word
when "Be a child."
  | '''go
  | word, _ := swarm.LLMQuery("", "Pick.")
  | '''
then
  | '''go
  | swarm.Final(word + swarm.Context())
  | '''
when
  | '''go
  | tasks := []swarm.Task{{Prompt: "Append."}, {Command: "touch half; false"}}
  | first := swarm.Threads(tasks[:1])
  | swarm.MergeThreads()
  | _ = first[1]
  | '''
then
  | '''go
  | first := swarm.Threads(tasks)
  | a, _ := swarm.RLMQuery("1", "Be a "+"child.")
  | b, _ := swarm.LLMQuery("", "Pick.")
  | '''
then
  | '''go
  | swarm.Thread(swarm.Task{Command: "echo " + a + b + " >> list"})
  | swarm.Final("early")
  | '''
then
  | '''go
  | swarm.Discard(first[1].ID)
  | swarm.Final(swarm.MergeThreads().Summary)
  | '''
`

// paidReplies counts the replies of a model that a loop's log holds. A child loop's own answer is not one.
func paidReplies(log []event.Event) int {
	n, children := modelAnswers(log), map[string]bool{}
	for _, e := range log {
		switch b := e.Body.(type) {
		case *event.LoopReply:
			n, children[b.Loop] = n+1, true
		case *event.QueryFinished:
			if children[b.Key] {
				n--
			}
		}
	}
	return n
}

func TestKillAndResumeALoop(t *testing.T) {
	t.Parallel()
	answer, err := llmtest.ParseRules(strings.ReplaceAll(loopKillRules, "'", "`"), "")
	if err != nil {
		t.Fatal(err)
	}
	start := func(t *testing.T) (*user, *atomic.Int64) {
		u, resumed := newUser(t, t.TempDir(), nil), new(atomic.Int64)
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
	unbroken, _ := start(t)
	want, whole := unbroken.swarm("do", "Work."), unbroken.log()
	if want.Status != event.Done || unbroken.read("list") != "agent\nword1word\n" {
		t.Fatalf("the unbroken run: %+v", want)
	}

	for seed := range *kills / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			u, requests := start(t)
			events := 2 + rand.New(rand.NewPCG(uint64(seed), 6)).IntN(len(whole)-2)
			cmd := u.command(binary, "do", "Work.")
			u.must(cmd.Start())
			u.eventually("the run to get far enough", func() bool { return len(u.log()) >= events })
			u.must(cmd.Process.Kill())
			_ = cmd.Wait() // it was killed
			before := u.log()

			u.env = append(u.env, "SWARM_API_KEY=resumed")
			got := u.swarm("resume")
			if got.Status != event.Done || got.Answer != want.Answer || u.read("list") != unbroken.read("list") {
				t.Fatalf("killed after %d events, the resume gave %+v", len(before), got)
			}
			if asked, owed := int(requests.Load()), paidReplies(whole)-paidReplies(before); asked != owed {
				t.Errorf("killed after %d events, the resume made %d requests, and %d were unanswered", len(before), asked, owed)
			}
		})
	}
}
