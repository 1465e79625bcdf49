package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"swarm/internal/llm/llmtest"
)

// mcpClient is the SDK's own client, connected to `swarm mcp` in a new repository.
type mcpClient struct {
	*sdk.ClientSession
	*user
	t        *testing.T
	progress chan string
}

type toolArgs = map[string]any

func newMCPClient(t *testing.T, env []string, flags ...string) *mcpClient {
	t.Helper()
	t.Parallel()
	c := &mcpClient{t: t, user: newUser(t, t.TempDir(), map[string]string{"a.txt": "start\n"}), progress: make(chan string, 1000)}
	c.env = append(c.env, env...)
	server := c.command(binary, append([]string{"mcp"}, flags...)...)
	server.Stderr = t.Output()
	var err error
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			select {
			case c.progress <- r.Params.Message:
			default:
			}
		},
	})
	if c.ClientSession, err = client.Connect(t.Context(), &sdk.CommandTransport{Command: server, TerminateDuration: 1 << 40}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("the server's end: %v", err)
		}
	})
	return c
}

// call waits for the work's end unless args say otherwise. It wants each text in the reply,
// where "isError" is one too, and returns the run's ID.
func (c *mcpClient) call(tool string, args toolArgs, wants ...string) (run string) {
	c.t.Helper()
	if _, set := args["wait_seconds"]; !set && tool != "swarm_check" && tool != "swarm_cancel" && tool != "swarm_review" {
		args["wait_seconds"] = 300
	}
	params := &sdk.CallToolParams{Name: tool, Arguments: args}
	params.SetProgressToken(tool)
	result, err := c.CallTool(c.t.Context(), params)
	if err != nil {
		c.t.Fatal(err)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != slices.Contains(wants, "isError") {
		c.t.Fatalf("%s: isError is %v: %s", tool, result.IsError, text)
	}
	for _, want := range wants {
		if want != "isError" && !strings.Contains(text, want) {
			c.t.Fatalf("%s: no %s in %s", tool, want, text)
		}
	}
	var reply struct{ Run string }
	_ = json.Unmarshal([]byte(text), &reply) // an error is no JSON
	return reply.Run
}

func (c *mcpClient) wantFiles(want string) {
	c.t.Helper()
	if got := strings.Join(strings.Fields(c.sh("ls; git status --short")), " "); got != want {
		c.t.Fatalf("the checkout holds %q, want %q", got, want)
	}
}

func planThat(body string) string {
	return "package main\n\nimport \"swarm\"\n\nfunc main() {\n" + body + "\n}\n"
}

func commandPlan(command string) string {
	return planThat(fmt.Sprintf("swarm.Thread(swarm.Task{Command: %q})\nswarm.MergeThreads()", command))
}

func scriptedModel(t *testing.T, rules string) []string {
	t.Helper()
	handler, err := llmtest.ParseRules(rules, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	model := llmtest.Start(handler)
	t.Cleanup(model.Close)
	return []string{"SWARM_BASE_URL=" + model.URL, "SWARM_MODEL=scripted"}
}

func TestMCPPlans(t *testing.T) {
	c := newMCPClient(t, nil)
	api, err := c.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "swarm://api"})
	if err != nil || !strings.Contains(api.Contents[0].Text, "func MergeThreads() Merge") {
		t.Fatal(api, err)
	}
	c.call("swarm_check", toolArgs{"plan": commandPlan("true")}, `"ok":true`)
	c.call("swarm_check", toolArgs{"plan": planThat("swarm.Thred()")}, `"ok":false`, "plan.go:6:")
	c.call("swarm_run", toolArgs{"plan": planThat("swarm.Thred()")}, "isError", "plan.go:6:")
	c.call("swarm_run", toolArgs{}, "isError", "either plan or task")
	c.call("swarm_run", toolArgs{"plan": planThat(`panic(swarm.Context())`), "context": "boom"}, "isError", `"status":"error"`, "boom")
	c.call("swarm_run", toolArgs{"plan": planThat(`swarm.Final(swarm.Args()[0])`), "args": []string{"--x"}}, `"answer":"--x"`)

	run := c.call("swarm_run", toolArgs{"plan": commandPlan("touch b.txt"), "no_land": true}, `"status":"done"`, `"landed":false`)
	c.wantFiles("a.txt")
	c.call("swarm_review", toolArgs{}, run, `"edit":"adds an empty file: b.txt"`, `"hunks":1`, `"threads":["t1"]`, `"unusual":[]`)
	c.call("swarm_review", toolArgs{"run": run, "skip": 1}, `"groups":[]`)
	c.call("swarm_review", toolArgs{"run": "nosuch"}, "isError", "has no run")
	c.sh("echo mine >b.txt")
	c.call("swarm_merge", toolArgs{"run": run}, `"status":"partial"`, `"landed":false`, "b.txt")
	c.sh("rm b.txt")
	c.call("swarm_merge", toolArgs{"run": run}, `"status":"done"`, `"landed":true`)
	c.wantFiles("a.txt b.txt")
}

func TestMCPThreads(t *testing.T) {
	c := newMCPClient(t, scriptedModel(t, "when\n call write_file {\"path\":\"agent.txt\",\"content\":\"hi\"}\nthen\n say Written."), "--verify", "test ! -e bad.txt")
	c.call("swarm_merge", toolArgs{}, "isError", "no thread is waiting")
	run := c.call("swarm_thread", toolArgs{"prompt": "Write it."}, `"id":"t1"`, `"status":"done"`, `"output":"Written."`, "+hi", `"cost_usd":null`)
	c.call("swarm_thread", toolArgs{"command": "touch bad.txt", "wait_seconds": 0}, `"id":"t2"`, run)
	c.call("swarm_thread", toolArgs{"command": "touch unwanted.txt"}, `"id":"t3"`)
	c.call("swarm_thread", toolArgs{"command": "sleep 600", "wait_seconds": 0}, `"status":"running"`)
	c.call("swarm_thread", toolArgs{"command": "true", "from": "t4"}, "isError", "not a thread that has ended")
	c.call("swarm_cancel", toolArgs{"run": run, "thread": "t4"}, `"status":"cancelled"`)
	c.call("swarm_merge", toolArgs{"threads": []string{"t9"}}, "isError", "nothing was merged")
	c.wantFiles("a.txt")

	c.call("swarm_merge", toolArgs{"threads": []string{"t1", "t2"}}, `"status":"partial"`, `"landed":true`, "breaks the verify command")
	c.wantFiles("a.txt agent.txt")
	if next := c.call("swarm_thread", toolArgs{"command": "cat agent.txt"}, `"output":"hi"`); next == run {
		t.Error("a thread joined a run that has ended")
	}
}

func TestMCPRejectAndRedo(t *testing.T) {
	const rules = "when last \"Call it c\"\n call execute_command {\"command\":\"mv b.txt c.txt\"}\nwhen turn 1\n call write_file {\"path\":\"b.txt\",\"content\":\"b\"}\nwhen\n say Done."
	c := newMCPClient(t, scriptedModel(t, rules))
	plan := planThat(`swarm.Threads([]swarm.Task{{Prompt: "Write."}, {Command: "touch unwanted"}}); swarm.MergeThreads()`)
	run := c.call("swarm_run", toolArgs{"plan": plan, "no_land": true, "wait_seconds": 50}, `"status":"done"`)
	c.call("swarm_reject", toolArgs{"run": "other", "threads": []string{"t2"}}, "isError", "did not start")
	c.call("swarm_reject", toolArgs{"run": run, "threads": []string{"t2"}, "wait_seconds": 50}, `"status":"done"`, `"landed":false`)
	c.call("swarm_redo", toolArgs{"run": run, "threads": []string{"t1"}, "feedback": "Call it c.", "wait_seconds": 50}, `"status":"done"`)
	c.call("swarm_merge", toolArgs{"run": run}, `"landed":true`)
	c.wantFiles("a.txt c.txt")
	c.call("swarm_reject", toolArgs{"run": run, "threads": []string{"t1"}}, "isError", "swarm undo")
}

func TestMCPLongCalls(t *testing.T) {
	c := newMCPClient(t, nil)
	run := c.call("swarm_run", toolArgs{"plan": commandPlan("sleep 600"), "wait_seconds": 0}, `"status":"running"`)
	for message := ""; !strings.Contains(message, "0 of 1 thread ended"); message = <-c.progress {
		c.call("swarm_status", toolArgs{"run": run, "wait_seconds": 0.1}, `"status":"running"`)
	}
	c.call("swarm_cancel", toolArgs{"run": run}, `"status":"interrupted"`, "swarm resume "+run)
}

// A client cancels a call that times out.
func TestMCPWorkOutlivesACancelledCall(t *testing.T) {
	for _, tool := range []string{"swarm_run", "swarm_thread"} {
		t.Run(tool, func(t *testing.T) {
			c := newMCPClient(t, nil, "--no-sandbox")
			command := "until [ -e " + c.dir + "/go ]; do sleep 0.05; done; touch b.txt"
			params := &sdk.CallToolParams{Name: tool, Arguments: toolArgs{"command": command, "wait_seconds": 3600}}
			if tool == "swarm_run" {
				params.Arguments = toolArgs{"plan": commandPlan(command), "wait_seconds": 3600}
			}
			params.SetProgressToken(tool)
			ctx, timeOut := context.WithCancel(t.Context())
			go func() {
				<-c.progress
				timeOut()
			}()
			if _, err := c.CallTool(ctx, params); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			run := c.call("swarm_status", toolArgs{"wait_seconds": 0.5}, `"status":"running"`)
			c.write("../go", "")
			c.call("swarm_merge", toolArgs{"run": run}, `"landed":true`)
			c.wantFiles("a.txt b.txt")
		})
	}
}

func TestMCPThreadsOutliveTheirClient(t *testing.T) {
	c := newMCPClient(t, nil)
	run := c.call("swarm_thread", toolArgs{"command": "echo \"é\" >b.txt", "name": "`", "files": []string{"b.txt"}})
	c.call("swarm_thread", toolArgs{"command": "cp b.txt c.txt", "from": "t1"}, `"status":"done"`)
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	c.wantFiles("a.txt")
	if out := c.sh("swarm resume " + run); strings.Count(out, "from the log") != 2 {
		t.Errorf("a thread ran again:\n%s", out)
	}
	c.wantFiles("a.txt b.txt c.txt")
}

func TestMCPClientGetsNoMoreThanTheServerHas(t *testing.T) {
	c := newMCPClient(t, scriptedModel(t, "when\n call execute_command {\"command\":\"curl --version http://127.0.0.1:1/\"}"), "--verify", "true", "--no-land")
	for name, value := range (toolArgs{"allow": []string{"network"}, "no_sandbox": true, "budget": 100, "flags": []string{"--no-sandbox"}, "verify": ":"}) {
		c.call("swarm_run", toolArgs{"plan": commandPlan("true"), name: value}, "isError", name)
	}
	c.call("swarm_thread", toolArgs{"prompt": "Fetch it."}, `"status":"blocked"`, `"grant":"network"`)

	run := c.call("swarm_run", toolArgs{"plan": commandPlan("touch b.txt"), "no_land": false}, `"landed":false`)
	c.call("swarm_merge", toolArgs{"run": run}, "isError", "--no-land")

	c.write("../plan.go", commandPlan("touch c.txt"))
	c.sh("swarm run --no-land ../plan.go")
	run = c.call("swarm_status", toolArgs{}, `"status":"done"`)
	c.call("swarm_merge", toolArgs{"run": run}, "isError", "did not start")
	c.wantFiles("a.txt")
}

func TestMCPRunsShareOneBudget(t *testing.T) {
	c := newMCPClient(t, scriptedModel(t, "when\n say Yes.\n cost 0.4"), "--model", "anthropic/claude-sonnet-4-6", "--budget", "1")
	query := planThat(`swarm.LLMQuery("", "Well?")`)
	c.call("swarm_run", toolArgs{"plan": query}, `"status":"done"`)
	c.call("swarm_run", toolArgs{"plan": query}, `"status":"done"`)
	c.call("swarm_run", toolArgs{"plan": query}, `"status":"budget"`, `"cost_usd":0,`)
}

func TestMCPTask(t *testing.T) {
	const rules = "when\n | ```go\n | swarm.Thread(swarm.Task{Command: \"touch b.txt\"})\n | swarm.MergeThreads()\n | swarm.Final(\"Made it.\")\n | ```"
	c := newMCPClient(t, scriptedModel(t, rules))
	c.call("swarm_run", toolArgs{"task": "Make b.txt."}, `"answer":"Made it."`, `"landed":true`)
	c.wantFiles("a.txt b.txt")
}
