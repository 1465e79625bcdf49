package swarm

import (
	"cmp"
	"time"

	"swarm/protocol"
	"swarm/runtime/link"
)

// Task is the work of one thread. Set exactly one of Prompt and Command.
type Task struct {
	Name     string        // optional, any text; shown in progress, in the branch's name, and to the agents beside it
	Prompt   string        // what a coding agent should do
	Command  string        // a shell command, run at the worktree's root with no model
	Context  string        // more for the agent to read
	Files    []string      // hints for the agent, and for those beside it
	Scope    []string      // globs or folders, as for Files; the thread fails if it changes anything else. None means no limit
	Message  string        // of the commit that lands its work
	Agent    string        // "builtin" (default), "opencode", "claude", "codex", "gemini", "direct-llm", or one from the user's config
	Model    string        // "provider/model"; the run's model by default
	Effort   string        // how hard the model reasons: "none", "minimal", "low", "medium", "high", "xhigh" or "max"; the run's by default
	Verify   string        // a command that must pass for the thread to be done
	From     string        // a thread's ID: start from its commit, and take its place in the merge
	Rerun    bool          // a Command that conflicts in a merge runs again on the result so far
	ReadOnly bool          // the thread may look, and change nothing
	Timeout  time.Duration // 30 minutes by default
}

// Result is how a thread ended.
type Result struct {
	ID           string // for MergeOnly, Discard and Task.From
	Name         string // the task's
	OK           bool   // Status == "done"
	Status       string // "done", "failed", "timeout", "blocked", "budget" or "cancelled"
	Summary      string // short, for a model to read: status, files, diff stat, the start of the diff, the agent's last words
	Output       string // the agent's last message, or the command's stdout; whole up to 8 MB
	Truncated    bool   // Output was cut
	Error        string // why the thread is not done
	Branch       string // holds what the thread left, done or not
	FilesChanged []string
	Duration     time.Duration
	CostUSD      float64
}

// Thread runs one task in a git worktree of its own, starting from the run's
// result so far, and waits for it to end. What it changes is committed to its
// branch, and joins the result only when it is merged.
func Thread(t Task) Result { return startThread(t, false)() }

// Threads runs the tasks in parallel, and returns their results in order. All
// start from the same commit, so give them separate files to avoid conflicts.
func Threads(ts []Task) []Result {
	waits := make([]func() Result, len(ts))
	for i, t := range ts {
		waits[i] = startThread(t, i < len(ts)-1)
	}
	results := make([]Result, len(ts))
	for i, wait := range waits {
		results[i] = wait()
	}
	return results
}

// Diff returns the patch of a thread that has ended, from the commit at which it
// started, or "" if it changed nothing. Over 8 MB it is cut, with an error.
func Diff(id string) (string, error) {
	answer, err := link.Start[*protocol.DiffResult](&protocol.DiffRequest{Thread: id}, protocol.FeatureDiff)()
	if answer == nil {
		return "", err
	}
	return answer.Patch, err
}

func startThread(t Task, more bool) func() Result {
	request := &protocol.ThreadRequest{More: more, Task: protocol.Task{
		Prompt: t.Prompt, Context: t.Context, Agent: t.Agent, Model: t.Model, Files: t.Files,
		Name: t.Name, Command: t.Command, Verify: t.Verify, From: t.From, ReadOnly: t.ReadOnly, Rerun: t.Rerun,
		TimeoutMS: t.Timeout.Milliseconds(), Effort: t.Effort, Scope: t.Scope, Message: t.Message,
	}}
	if t.Timeout > 0 {
		request.TimeoutMS = max(request.TimeoutMS, 1) // 0 would mean the default
	}
	// A host that ignored one of these would do something else than was asked.
	var needs []protocol.Feature
	if t.Command != "" || t.Verify != "" || t.From != "" || t.ReadOnly || t.Timeout != 0 {
		needs = append(needs, protocol.FeatureTask)
	}
	if t.Rerun {
		needs = append(needs, protocol.FeatureGate)
	}
	if len(t.Scope) > 0 {
		needs = append(needs, protocol.FeatureScope)
	}
	wait := link.Start[*protocol.ThreadResult](request, needs...)

	return func() Result {
		answer, err := wait()
		if answer == nil {
			answer = &protocol.ThreadResult{}
		}
		r := Result{
			ID:           cmp.Or(answer.Thread, answer.ID),
			Name:         t.Name,
			Status:       cmp.Or(answer.Status, "failed"),
			Summary:      answer.Result,
			Output:       answer.Output,
			Truncated:    answer.Truncated,
			Branch:       answer.Branch,
			FilesChanged: orNil(answer.FilesChanged),
			Duration:     time.Duration(answer.DurationMS) * time.Millisecond,
			CostUSD:      answer.CostUSD,
		}
		if err != nil {
			r.Error, r.Summary = err.Error(), cmp.Or(r.Summary, err.Error())
		} else if answer.Status == "" && answer.Success {
			r.Status = "done"
		}
		r.OK = r.Status == "done"
		return r
	}
}
