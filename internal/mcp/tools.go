package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"swarm/internal/input"
	"swarm/internal/runlog"
	"swarm/orchestrator"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/runtime"
)

func (s *server) addTools(mcp *sdk.Server) {
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true}
	addTool(s, mcp, s.check, &sdk.Tool{Name: "swarm_check", Annotations: reads,
		Description: "Validate and type-check a plan without running it. Lists every problem as file:line:col: message."})
	addTool(s, mcp, s.run, &sdk.Tool{Name: "swarm_run",
		Description: "Run a plan (Go source: see the resource swarm://api), or have swarm's model plan a task. What it merges lands on the user's branch. Waits 10 seconds by default, and 50 at most."})
	addTool(s, mcp, s.thread, &sdk.Tool{Name: "swarm_thread",
		Description: "Start one thread in a worktree of its own: an agent with a prompt, or a shell command. Threads gather in one run, and start from the commit at which it began, until swarm_merge. " +
			"Waits 10 seconds by default, and 50 at most; pass wait_seconds 0 to start several at once."})
	addTool(s, mcp, s.merge, &sdk.Tool{Name: "swarm_merge",
		Description: "Wait for the threads of swarm_thread, merge those that are done, verify, and land the result on the user's branch. " +
			"For a run that has ended without landing, land what it merged as it is. Waits 10 seconds by default."})
	addTool(s, mcp, s.reject, &sdk.Tool{Name: "swarm_reject",
		Description: "Take threads out of a run that has ended without landing. The result is built again and verified, for swarm_merge to land. Costs nothing. Waits 10 seconds by default."})
	addTool(s, mcp, s.redo, &sdk.Tool{Name: "swarm_redo",
		Description: "Give feedback to agents' threads of a run that has ended without landing. Each goes on with its own conversation, and the result is built again and verified, for swarm_merge to land. Waits 10 seconds by default."})
	addTool(s, mcp, s.status, &sdk.Tool{Name: "swarm_status", Annotations: reads,
		Description: "Say where a run stands or, with thread, one thread: its outcome, output and the start of its diff. With wait_seconds, wait for it to end first."})
	addTool(s, mcp, s.cancel, &sdk.Tool{Name: "swarm_cancel",
		Description: "Stop a run, or one of its threads. Work done so far stays on its branch, and nothing lands."})
	s.addReviewTool(mcp)
}

// addTool adds a tool whose reply is a struct, and whose errors are redacted.
func addTool[In any](s *server, mcp *sdk.Server, handle func(context.Context, *sdk.CallToolRequest, In) (reply, error), tool *sdk.Tool) {
	sdk.AddTool(mcp, tool, func(ctx context.Context, call *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		out, err := handle(ctx, call, in)
		if err != nil {
			return nil, nil, errors.New(s.Redact(err.Error()))
		}
		return &sdk.CallToolResult{IsError: out.failed()}, out, nil
	})
}

// planName is the file name in the problems of a client's plan.
const planName = "plan.go"

type checkArgs struct {
	Plan string `json:"plan" jsonschema:"the plan's Go source"`
}

func (s *server) check(ctx context.Context, _ *sdk.CallToolRequest, in checkArgs) (reply, error) {
	if err := runtime.Check(ctx, planName, []byte(in.Plan)); err != nil {
		return checkReply{Problems: strings.Split(s.Redact(err.Error()), "\n")}, nil
	}
	return checkReply{OK: true, Problems: []string{}}, nil
}

type runArgs struct {
	Plan    string   `json:"plan,omitempty" jsonschema:"a plan's Go source; give this or task"`
	Task    string   `json:"task,omitempty" jsonschema:"a change to make, in words"`
	Args    []string `json:"args,omitempty" jsonschema:"what swarm.Args returns"`
	Context string   `json:"context,omitempty" jsonschema:"the text that swarm.Context returns"`
	Verify  string   `json:"verify,omitempty" jsonschema:"a command that must pass before work merges or lands, if the user has set none"`
	NoLand  bool     `json:"no_land,omitempty" jsonschema:"leave the result on its branch, for swarm_merge to land"`
	DryRun  bool     `json:"dry_run,omitempty" jsonschema:"start no thread, and list those that the plan asks for"`
	patience
}

func (s *server) run(ctx context.Context, call *sdk.CallToolRequest, in runArgs) (reply, error) {
	if !exactlyOne(in.Plan, in.Task) {
		return nil, errors.New("give either plan or task")
	}
	r := orchestrator.Request{Meta: event.Meta{Mode: event.ModeDo, Task: in.Task, Args: in.Args, DryRun: in.DryRun}}
	if in.Plan != "" {
		r.Meta.Mode, r.Plan = event.ModeRun, &event.Plan{Name: planName, Source: in.Plan}
	}
	if in.Context != "" {
		r.Context = &input.Source{Path: "-", Stdin: strings.NewReader(in.Context)}
	}
	s.mu.Lock()
	j, err := s.begin(r, in.Verify, in.NoLand)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := j.wait(ctx, call, "", in.atStart()); err != nil {
		return nil, err
	}
	return s.describe(j.Stored(), j, "")
}

func exactlyOne(a, b string) bool {
	return a == "" && strings.TrimSpace(b) != "" || b == "" && strings.TrimSpace(a) != ""
}

type threadArgs struct {
	Prompt   string   `json:"prompt,omitempty" jsonschema:"the task for an agent; give this or command"`
	Command  string   `json:"command,omitempty" jsonschema:"a shell command to run at the worktree's root, with no model"`
	Name     string   `json:"name,omitempty"`
	Context  string   `json:"context,omitempty" jsonschema:"more for the agent to read"`
	Files    []string `json:"files,omitempty" jsonschema:"the files that the agent should look at"`
	Scope    []string `json:"scope,omitempty" jsonschema:"globs or folders; the thread fails if it changes anything else"`
	Message  string   `json:"message,omitempty" jsonschema:"of the commit that lands its work"`
	Agent    string   `json:"agent,omitempty" jsonschema:"builtin by default"`
	Model    string   `json:"model,omitempty" jsonschema:"as provider/model; the user's by default"`
	Verify   string   `json:"verify,omitempty" jsonschema:"a command that must pass for the thread to be done"`
	From     string   `json:"from,omitempty" jsonschema:"the ID of a thread that has ended: start from its commit, and take its place in the merge"`
	ReadOnly bool     `json:"read_only,omitempty"`
	patience
}

func (s *server) thread(ctx context.Context, call *sdk.CallToolRequest, in threadArgs) (reply, error) {
	if !exactlyOne(in.Prompt, in.Command) {
		return nil, errors.New("give either prompt or command")
	}
	j, id, err := s.startThread(protocol.Task{
		Prompt: in.Prompt, Command: in.Command, Name: in.Name, Context: in.Context, Files: in.Files, Scope: in.Scope, Message: in.Message,
		Agent: in.Agent, Model: in.Model, Verify: in.Verify, From: in.From, ReadOnly: in.ReadOnly,
	})
	if err != nil {
		return nil, err
	}
	if err := j.wait(ctx, call, id, in.atStart()); err != nil {
		return nil, err
	}
	return s.describe(j.Stored(), j, id)
}

type mergeArgs struct {
	Run     string   `json:"run,omitempty" jsonschema:"a run's ID; by default the one that swarm_thread has open"`
	Threads []string `json:"threads,omitempty" jsonschema:"merge only the threads with these IDs, and discard the others"`
	patience
}

func (s *server) merge(ctx context.Context, call *sdk.CallToolRequest, in mergeArgs) (reply, error) {
	j, err := s.startMerge(in)
	if err != nil {
		return nil, err
	}
	if err := j.wait(ctx, call, "", in.or(usualWait)); err != nil {
		return nil, err
	}
	return s.describe(j.Stored(), j, "")
}

func (s *server) startMerge(in mergeArgs) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.batch; b != nil && !b.ended() && (in.Run == "" || in.Run == b.ID()) {
		if err := b.merge(in.Threads); err != nil {
			return nil, err
		}
		s.batch = nil
		return b.job, nil
	}
	if in.Run == "" {
		return nil, errors.New("no thread is waiting to be merged. Start one with swarm_thread, or name a run to land")
	}
	j, err := s.own(in.Run)
	switch {
	case err != nil:
		return nil, err
	case in.Threads != nil:
		return nil, fmt.Errorf("the threads of run %s can no longer be chosen. Leave out threads to land what it has merged", in.Run)
	case !j.ended():
		return j, nil
	}
	return s.land(in.Run)
}

// own returns a run that this server began. The caller holds s.mu.
func (s *server) own(id string) (*job, error) {
	if j := s.jobs[id]; j != nil {
		return j, nil
	}
	return nil, fmt.Errorf("this server did not start a run %q. The user can act on any run with the swarm command", id)
}

type statusArgs struct {
	Run    string `json:"run,omitempty" jsonschema:"a run's ID; by default the repository's latest"`
	Thread string `json:"thread,omitempty" jsonschema:"a thread's ID"`
	patience
}

// find returns one of this repository's runs, or for "" its latest.
func (s *server) find(ctx context.Context, id string) (runlog.Run, error) {
	runs, err := s.engine.Runs(ctx)
	if err != nil {
		return runlog.Run{}, err
	}
	i := slices.IndexFunc(runs, func(r runlog.Run) bool { return id == "" || r.ID == id })
	if i < 0 {
		return runlog.Run{}, errors.New(strings.TrimSpace("this repository has no run " + id))
	}
	return runs[i], nil
}

func (s *server) status(ctx context.Context, call *sdk.CallToolRequest, in statusArgs) (reply, error) {
	run, err := s.find(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	j := s.jobs[run.ID]
	s.mu.Unlock()
	if j != nil {
		if err := j.wait(ctx, call, in.Thread, in.or(0)); err != nil {
			return nil, err
		}
	}
	return s.describe(run, j, in.Thread)
}

type cancelArgs struct {
	Run    string `json:"run" jsonschema:"the run's ID"`
	Thread string `json:"thread,omitempty" jsonschema:"stop only the thread with this ID"`
}

func (s *server) cancel(ctx context.Context, call *sdk.CallToolRequest, in cancelArgs) (reply, error) {
	s.mu.Lock()
	j, err := s.own(in.Run)
	if b := s.batch; b != nil && b.job == j && in.Thread == "" {
		s.batch = nil
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if in.Thread == "" {
		j.interrupt()
	} else {
		j.Cancel(in.Thread)
	}
	if err := j.wait(ctx, call, in.Thread, 30*time.Second); err != nil {
		return nil, err
	}
	return s.describe(j.Stored(), j, in.Thread)
}
