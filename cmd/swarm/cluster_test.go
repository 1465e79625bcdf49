package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"swarm/internal/cluster/clustertest"
	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// TestCluster drives real workers and a real server. Most of its time goes on
// waiting for leases to run out, so all of it runs at once, whatever -parallel says.
func TestCluster(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, test := range map[string]func(*rig){
		"lands":          clusterLands,
		"do":             clusterServesDo,
		"briefs":         clusterCarriesShellAndBriefs,
		"large":          clusterCarriesLargeThings,
		"repositories":   clusterTakesOddRepositories,
		"grants":         clusterGivesCommonGrants,
		"budget":         clusterKeepsBudget,
		"faults":         clusterReportsFaults,
		"refusals":       clusterRefuses,
		"filters":        clusterRefusesFilters,
		"worker-killed":  workerIsKilled,
		"worker-frozen":  workerIsFrozen,
		"worker-stopped": workerIsStopped,
		"server-restart": func(r *rig) { serverRestarts(r, false) },
		"server-wiped":   func(r *rig) { serverRestarts(r, true) },
		"run-killed":     runIsKilled,
		"run-adopts":     resumeAdoptsThreads,
		"run-goes-local": resumeLeavesCluster,
		"interrupted":    runIsInterrupted,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(newRig(t)) }) })
	}
	all.Wait()
}

func clusterCarriesShellAndBriefs(r *rig) {
	r.script(func(req llmtest.Request) llmtest.Reply {
		if req.Model != "strong" {
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "give_up", Arguments: `{"reason":"too hard"}`}}}
		}
		return llmtest.Reply{Text: fmt.Sprint(req.Effort, " ", strings.Contains(req.Text(), "test -d ."), strings.Contains(req.Text(), "- other: b.txt"))}
	})
	run := r.start("run", "--verify", "test -d .", "--repair-model", "strong", "--effort", "low", r.planOf(`
		out, _ := swarm.Shell("cat README; echo warn >&2; exit 3")
		said := swarm.Threads([]swarm.Task{{Prompt: "Work."}, {Name: "other", Files: []string{"b.txt"}, Command: "true"}})[0].Output
		swarm.Final([]any{out, said})`))
	r.worker("one")
	r.expect("answer", run.ends(event.Done).Answer, `[{"Stdout":"hello\n","Stderr":"warn\n","ExitCode":3},"low true true"]`)
}

func clusterLands(r *rig) {
	r.script(func(req llmtest.Request) llmtest.Reply {
		if req.Turn == 1 && len(req.Tools) > 0 {
			return writeCall("agent.txt")
		}
		return llmtest.Reply{Text: "said"}
	})
	r.write(".gitignore", "local.txt\nready\n")
	r.write(".worktreeinclude", "local.txt\n")
	r.write("local.txt", "stays-on-this-machine")
	r.write("swarm.toml", `setup = "touch ready"`)
	r.sh("git add -A && git commit -qm more")
	run := r.start("run", "--verify", "test ! -e bad.txt", r.planOf(`
		first := swarm.Threads([]swarm.Task{
			{Command: "test -e ready && test ! -e local.txt && echo a > a.txt"}, {Prompt: "Write."}, {Command: "echo > bad.txt"},
			{Prompt: "Talk.", Agent: "direct-llm"}, {Command: "cat README", ReadOnly: true},
		})
		swarm.Thread(swarm.Task{Command: "cp a.txt b.txt", From: first[0].ID})
		swarm.Discard(swarm.MergeThreads().Rejected[0].ID)
		swarm.Thread(swarm.Task{Command: "cat b.txt agent.txt > c.txt"})
		swarm.MergeThreads()
		swarm.Final(first[3].Output + " " + first[4].Output)`))
	run.says("no worker is connected", 1)
	worker := r.worker("one", "-j", "2")
	result := run.ends(event.Done)

	r.expect("answer", result.Answer, "said hello\n")
	r.expect("landed", r.read("c.txt"), "a\nwritten\n")
	r.expect("the rejected file", r.sh("git ls-files bad.txt"), "")
	r.expect("authors", r.sh("git log --format='%an %cn' | sort -u"), "Test Test")
	r.expect("cost", fmt.Sprintf("%.4f", result.Usage.CostUSD), "0.0006")
	r.expect("key", r.model.Requests()[0].Auth, "key-of-worker-one")
	r.expectIn(run.said(), "workers do not get the files that .worktreeinclude lists")
	r.expectIn(worker.said(), "verify failed")
	r.expect("tool calls streamed", len(eventsOf[*event.ToolFinished](r.log())), 1)
	for _, started := range eventsOf[*event.ThreadStarted](r.log()) {
		r.expect("worker", started.Worker, "one")
	}
	for _, secret := range []string{clustertest.Token, "key-of-worker"} {
		r.expect(secret+" in the run's state", anyFileHolds(filepath.Join(r.dir, ".swarm"), secret), false)
	}
	r.expectClean()
	r.until("the worker to drop its copy", func() bool { return worker.find("repo.git") == nil })
}

func clusterServesDo(r *rig) {
	r.script(func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "```go\nswarm.Thread(swarm.Task{Command: `echo a > a.txt`})\nswarm.MergeThreads()\nswarm.Final(`made`)\n```"}
	})
	r.env = append(r.env, "SWARM_BASE_URL="+r.model.URL)
	worker := r.worker("one")
	r.start("do", "Make a.txt").ends(event.Done)
	r.expect("a.txt", r.read("a.txt"), "a\n")
	r.expectIn(worker.said(), "t1 started")
	r.expectClean()
}

func clusterCarriesLargeThings(r *rig) {
	r.script(func(req llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: strings.Repeat("long ", 400_000)} })
	r.sh("head -c 3000000 /dev/urandom > old.bin && git add -A && git commit -qm large")
	r.worker("one")
	result := r.start("run", r.planOf(`
		all := swarm.Threads([]swarm.Task{
			{Command: "head -c 3000000 /dev/urandom > new.bin; head -c 2000000 /dev/zero | tr '\\0' x; printf '\\377'", Context: strings.Repeat("x", 2000000)},
			{Prompt: "Talk.", Agent: "direct-llm"},
		})
		swarm.MergeThreads()
		swarm.Final(fmt.Sprint(len(all[0].Output), all[0].Output[2000000], len(strings.Fields(all[1].Output))))`)).ends(event.Done)
	r.expect("answer", result.Answer, "2000001 255 400000")
	r.expect("size", len(r.read("new.bin")), 3000000)
	r.expectClean()
}

func clusterTakesOddRepositories(r *rig) {
	r.worker("one")
	plan := r.planOf(`for range 2 { swarm.Thread(swarm.Task{Command: "cat README >> out.txt && git log --oneline"}); swarm.MergeThreads() }`)
	r.sh(`git commit -q --allow-empty -m second && git clone -q --depth 1 "file://$PWD" ../shallow
		git init -q --object-format=sha256 ../sha256 && cp README ../sha256 && cd ../sha256 && git add -A && git commit -qm start
		git init -q ../unborn && cp README ../unborn`)
	for name, flags := range map[string][]string{"shallow": nil, "sha256": nil, "unborn": {"--dirty"}} {
		r.repo = filepath.Join(r.dir, name)
		r.start("run", append(flags, plan)...).ends(event.Done)
		r.expect(name, r.read("out.txt"), "hello\nhello\n")
		r.expectClean()
	}
}

func clusterGivesCommonGrants(r *rig) {
	r.script(func(req llmtest.Request) llmtest.Reply {
		if req.Turn == 1 {
			return llmtest.Reply{Calls: []llmtest.Call{{Name: "execute_command", Arguments: `{"command":"echo set > .env.test; cat .env.test"}`}}}
		}
		return llmtest.Reply{Text: "done"}
	})
	plan := r.plan(promptTask("Read the secret."))
	strict := r.worker("strict")
	run := r.start("run", plan, "--allow", "secrets")
	r.expect("grant", run.ends(event.Blocked).BlockedOn.Grant, "secrets")
	r.expectIn(run.said(), "worker strict does not give secrets")

	canary := filepath.Join(r.dir, "outside")
	strict.kill()
	r.worker("lax", "--allow", "secrets", "--no-sandbox")
	r.expect("grant", r.start("run", plan).ends(event.Blocked).BlockedOn.Grant, "secrets")
	r.start("resume", "--allow", "secrets").ends(event.Done)
	r.expect("requests", len(r.model.Requests()), 3)
	r.start("run", r.plan(commandTask("touch "+canary+"; true"))).ends(event.Done)
	_, err := os.Stat(canary)
	r.expect("the sandbox held, as the run asks", os.IsNotExist(err), true)
}

func clusterKeepsBudget(r *rig) {
	r.script(func(llmtest.Request) llmtest.Reply {
		return llmtest.Reply{Text: "dear", Usage: llmtest.Usage{Input: 1, Output: 15_000}}
	})
	r.worker("one", "-j", "5")
	r.worker("two", "-j", "5")
	plan := r.planOf(`var tasks []swarm.Task
		for i := range 30 { tasks = append(tasks, swarm.Task{Prompt: fmt.Sprint(i), Agent: "direct-llm"}) }
		swarm.Threads(tasks)`)
	result := r.start("run", plan, "--budget", "1").ends(event.OverBudget)
	r.expect("calls", len(r.model.Requests()), 6)
	r.expect("cost", fmt.Sprintf("%.2f", result.Usage.CostUSD), "0.90")
	if started := len(eventsOf[*event.ThreadStarted](r.log())); started > 16 {
		r.t.Errorf("%d threads started, though the budget ran out after 6 and the workers hold 10", started)
	}
	r.start("resume", "--budget", "5").ends(event.Done)
	r.expect("calls", len(r.model.Requests()), 30)
	r.expectClean()
}

func clusterReportsFaults(r *rig) {
	gate := filepath.Join(r.dir, "release")
	r.script(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "done", HoldFor: gate} })
	r.worker("keyless")
	result := r.start("run", r.plan(promptTask("One."), promptTask("Two."))).ends(event.Errored)
	r.expectIn(result.Error, "on worker keyless")
	r.expectIn(result.Error, "SWARM_BASE_URL")

	// Beside a good worker, a bad one costs only a notice.
	r.worker("good", "-j", "1")
	run := r.start("resume")
	run.says("worker keyless cannot run", 1)
	r.must(os.WriteFile(gate, nil, 0o644))
	run.ends(event.Done)
	r.expectClean()
}

func clusterRefusesFilters(r *rig) {
	r.sh("git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'")
	r.worker("w")
	r.expect("with a filter that no file has", r.start("run", r.plan(commandTask("echo plain > a"))).ends(event.Done).Landed, true)
	const attribute = "mkdir -p d; echo '*.sec filter=crypt' > d/.gitattributes; "
	r.expectIn(r.start("run", r.plan(commandTask(attribute+"echo plain > d/a.sec"))).ends(event.Errored).Error, "your filter crypt")
	r.sh(attribute + "git add -A; git commit -qm attribute")
	r.expectIn(r.start("run", r.plan(commandTask("echo plain > d/a.sec"))).ends(event.Errored).Error, "your filter crypt")
	r.sh(`test -z "$(git log --all --format=%H -- d/a.sec)"`)
}

func clusterRefuses(r *rig) {
	plan, at := r.plan(commandTask("true")), fmt.Sprint("@127.0.0.1:", r.server.Options.Port)
	for url, want := range map[string]string{
		"nats://wrong/hush" + at:  "refused the login",
		"http://hush" + at:        "must look like",
		"nats://hush@127.0.0.1:x": "must look like",
		"nats://hush,hush" + at:   "%2C",
	} {
		for _, args := range [][]string{{"worker"}, {"run", plan}} {
			out, err := r.command(binary, append(args, "--cluster", url)...).CombinedOutput()
			r.expect("exit", err, "exit status 1")
			r.expectIn(string(out), want)
			r.expect("the token in "+string(out), strings.Contains(string(out), "hush"), false)
		}
	}
	if runtime.GOOS == "linux" {
		self, err := os.Executable()
		r.must(err)
		worker := r.launch(r.command("env", withoutVariable+"=sandbox", self, binary, "worker", "--cluster", r.server.URL()))
		worker.says("--no-sandbox", 1)
		r.expect("a worker with no sandbox", worker.wait(), "exit status 1")
	}
	r.expect("events of refused runs", len(r.log()), 0)
	r.write("swarm.toml", fmt.Sprintf("cluster = %q", r.server.URL()))
	r.expectIn(r.swarm("run", plan).Error, `"cluster"`)
}
