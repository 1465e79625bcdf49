package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// twoSteps scripts an agent that writes first.txt, then second.txt. The
// request after the first write is answered only once release is called, unless worker "two" makes it.
func (r *rig) twoSteps() (release func()) {
	gate := filepath.Join(r.dir, "release")
	r.script(func(req llmtest.Request) llmtest.Reply {
		switch {
		case req.Turn == 1:
			return writeCall("first.txt")
		case req.Turn > 2:
			return llmtest.Reply{Text: "done"}
		}
		reply := writeCall("second.txt")
		if req.Auth != "key-of-worker-two" {
			reply.HoldFor = gate
		}
		return reply
	})
	return func() { r.must(os.WriteFile(gate, nil, 0o644)) }
}

func (r *rig) turns() (turns []int) {
	for _, req := range r.model.Requests() {
		turns = append(turns, req.Turn)
	}
	return turns
}

func (r *rig) expectBothSteps() {
	r.t.Helper()
	r.expect("files", r.read("first.txt")+r.read("second.txt"), "written\nwritten\n")
	r.expect("steps in the log", len(eventsOf[*event.AgentStep](r.log())), 6)
	r.expectClean()
}

func workerIsKilled(r *rig) {
	r.twoSteps()
	one := r.worker("one")
	run := r.start("run", r.plan(promptTask("Write."), commandTask(gated("a", "echo once >> a.txt"))))
	r.untilAsked(2)
	one.reaches("a")
	one.kill()
	r.worker("two").open("a")
	result := run.ends(event.Done)

	r.expectIn(run.said(), "worker one has stopped answering: two takes over t1")
	r.expect("turns asked for", r.turns(), "[1 2 2 3]")
	r.expect("a.txt", r.read("a.txt"), "once\n")
	r.expect("the lost call counts at its worst", result.Usage.Estimated && result.Usage.CostUSD > 0.16, true)
	r.expectBothSteps()

	r.worker("one")
	r.expect("what the killed worker left", one.find("repo.git"), "[]")
}

// The frozen worker's command ends well, so it has an answer to send when it thaws.
func workerIsFrozen(r *rig) {
	one := r.worker("one", "-j", "4")
	run := r.start("run", r.plan(commandTask(gated("a", "cat mark >> a.txt; rm mark"))))
	pass := func(worker *process, mark string) {
		r.must(os.WriteFile(filepath.Join(filepath.Dir(worker.reaches("a")[0]), "mark"), []byte(mark), 0o644))
		worker.open("a")
	}
	one.reaches("a")
	one.signal(syscall.SIGSTOP)
	pass(one, "late")
	two := r.worker("two")
	two.reaches("a")
	one.signal(syscall.SIGCONT)
	one.says("dropped", 1)
	pass(two, "on time")
	run.ends(event.Done)

	r.expect("a.txt", r.read("a.txt"), "on time")
	r.expect("outcomes", len(eventsOf[*event.ThreadFinished](r.log())), 1)
	r.expect("commands", len(eventsOf[*event.CommandFinished](r.log())), 1)
	r.expectClean()
}

func workerIsStopped(r *rig) {
	r.twoSteps()
	one := r.worker("one")
	run := r.start("run", r.plan(promptTask("Write.")))
	r.untilAsked(2)
	one.signal(syscall.SIGTERM)
	r.must(one.wait())
	r.expect("what the worker left", one.find("repo.git"), "[]")
	r.worker("two")
	run.ends(event.Done)
	r.expect("turns asked for", r.turns(), "[1 2 2 3]")
	r.expectBothSteps()
}

// One thread ends during the outage, one gets its answer then, one lasts through it, and one is still queued.
func serverRestarts(r *rig, wiped bool) {
	release := r.twoSteps()
	worker := r.worker("one", "-j", "3")
	run := r.start("run", r.planOf(fmt.Sprintf(`
		done := make(chan bool)
		for _, task := range []swarm.Task{%s, %s, %s} { go func() { done <- swarm.Thread(task).OK }() }
		swarm.Thread(swarm.Task{Command: "sleep 1; echo c >> c.txt"})
		for range 3 { <-done }
		swarm.MergeThreads()
		swarm.Thread(swarm.Task{Command: "cat ?.txt > all.txt"})
		swarm.MergeThreads()`,
		promptTask("Write."), commandTask(gated("a", "echo a >> a.txt")), commandTask(gated("b", "echo b >> b.txt")))))
	r.untilAsked(2)
	worker.reaches("a")
	worker.reaches("b")
	r.server.Stop()
	release()
	worker.open("a")
	run.says("lost the connection", 1)
	if wiped {
		r.must(os.RemoveAll(r.server.Options.StoreDir))
	}
	r.must(r.server.Start())
	run.says("the cluster is back", 1)
	worker.open("b")
	result := run.ends(event.Done)

	r.expect("all.txt", r.read("all.txt"), "a\nb\nc\n")
	r.expect("turns asked for", r.turns(), "[1 2 3]")
	r.expect("cost", fmt.Sprintf("%.4f", result.Usage.CostUSD), "0.0006")
	r.expectBothSteps()
}

// Every worker is gone before the resume, so nothing can run twice.
func runIsKilled(r *rig) {
	gate := filepath.Join(r.dir, "release")
	r.script(func(req llmtest.Request) llmtest.Reply {
		if req.Turn == 1 {
			return writeCall("agent.txt")
		}
		return llmtest.Reply{Text: "done", HoldFor: gate}
	})
	worker := r.worker("one", "-j", "2")
	run := r.start("run", r.planOf(fmt.Sprintf(`
		done := make(chan bool)
		go func() { done <- swarm.Thread(swarm.Task%s).OK }()
		swarm.Thread(swarm.Task%s)
		swarm.Threads([]swarm.Task{%s, %s})
		<-done
		swarm.MergeThreads()`,
		promptTask("Write."), commandTask(gated("ready", "true")),
		commandTask(gated("a", "echo a >> a.txt")), commandTask(gated("a", "echo b >> b.txt")))))
	r.untilAsked(2)
	worker.open("ready")
	worker.reaches("a")
	r.until("the last order", func() bool { return r.server.Orders() == 3 })
	run.kill()
	worker.open("a")
	worker.says(" done", 2)
	worker.open("a") // this one started with the run away
	r.must(os.WriteFile(gate, nil, 0o644))
	worker.says(" done", 4)
	// A worker says so before it answers the queue, and an order that stays there waits for another worker.
	r.until("the queue to be empty", func() bool { return r.server.Orders() == 0 })
	worker.kill()

	result := r.start("resume").ends(event.Done)
	r.expect("files", r.read("a.txt")+r.read("b.txt")+r.read("agent.txt"), "a\nb\nwritten\n")
	r.expect("usage", fmt.Sprintf("%.4f %v", result.Usage.CostUSD, result.Usage.Estimated), "0.0004 false")
	r.expect("commands", len(result.Evidence.Commands), 3)
	r.expectClean()
}

func resumeAdoptsThreads(r *rig) {
	release := r.twoSteps()
	worker := r.worker("one")
	run := r.start("run", r.plan(promptTask("Write."), commandTask(gated("a", "echo a >> a.txt"))))
	r.untilAsked(2)
	worker.reaches("a")
	run.kill()
	release()
	r.until("the second write", func() bool { return worker.find("second.txt") != nil })
	r.expect("turns asked for with no run to pay for them", r.turns(), "[1 2]")

	run = r.start("resume")
	r.untilAsked(3)
	worker.open("a")
	result := run.ends(event.Done)
	r.expect("turns asked for", r.turns(), "[1 2 3]")
	r.expect("cost", fmt.Sprintf("%.4f", result.Usage.CostUSD), "0.0006")
	r.expect("a.txt", r.read("a.txt"), "a\n")
	r.expectBothSteps()
}

func resumeLeavesCluster(r *rig) {
	release := r.twoSteps()
	worker := r.worker("one")
	run := r.start("run", r.plan(promptTask("Write.")))
	r.untilAsked(2)
	run.kill()
	worker.kill()
	release()
	r.env = append(r.env, "SWARM_BASE_URL="+r.model.URL)
	r.expectIn(r.swarm("resume").Error, "--cluster none")
	result := r.swarm("resume", "--cluster", "none")
	r.expect("status", result.Status, event.Done)
	r.expect("turns asked for", r.turns(), "[1 2 2 3]")
	r.expect("the lost call counts at its worst", result.Usage.Estimated && result.Usage.CostUSD > 0.16, true)
}

func runIsInterrupted(r *rig) {
	release := r.twoSteps()
	worker := r.worker("one")
	run := r.start("run", r.plan(promptTask("Write."), commandTask("echo half > half.txt; "+gated("a", "true"))))
	r.untilAsked(2)
	worker.reaches("a")
	run.signal(syscall.SIGINT)
	result := run.ends(event.Interrupted)
	for i, file := range []string{"first.txt", "half.txt"} {
		r.expect("status", result.Threads[i].Status, event.ThreadCancelled)
		r.expect("on its branch", strings.Contains(r.sh("git ls-tree --name-only "+result.Threads[i].Branch), file), true)
	}
	r.expectClean()

	release()
	r.until("the worker to drop its copy", func() bool { return worker.find("a.gate") == nil })
	run = r.start("resume")
	worker.open("a")
	run.ends(event.Done)
	r.expect("turns asked for", r.turns(), "[1 2 2 3]")
	r.expectBothSteps()
}
