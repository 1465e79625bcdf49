// Package solo is `swarm exec`: one agent on one task, in the user's own folder.
//
// There is no plan, branch or merge. The agent's file tools and commands change
// the user's files as it goes, each inside a bracket of package journal, which
// is where the result's list of files and `swarm undo` both come from. Where
// the sandbox cannot guard a folder in place, commands run in a copy of it
// (mirror.go).
package solo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"swarm/internal/agent"
	"swarm/internal/budget"
	"swarm/internal/config"
	"swarm/internal/journal"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/redact"
	"swarm/internal/review"
	"swarm/internal/runlog"
	"swarm/internal/sandbox"
	"swarm/protocol/event"
	"swarm/worktree"
)

// A Run is one attempt at an exec run.
type Run struct {
	Log *runlog.Log
	// Earlier is what the log held when it was opened.
	Earlier []event.Event
	// Meta describes this attempt. Its Folder, Task, Model, Grants and Exec say what to do.
	Meta     *event.Meta
	Settings config.Settings
	Dirs     config.Dirs
	Repo     *worktree.Repo // nil outside a repository

	Models  *llm.Client
	Sandbox *sandbox.Sandbox
	Asker   policy.Asker // nil if there is no one to ask
}

// Work logs a Meta, lets the agent work, and logs and returns the Result.
func (r *Run) Work(ctx context.Context) *event.Result {
	r.Log.Emit(r.Meta)
	for _, text := range r.Settings.Notices {
		r.Log.Emit(&event.Notice{Text: text})
	}
	answer, err := r.converse(ctx)
	if path := r.Meta.Exec.LastMessageFile; path != "" {
		// It is written whatever happened, so that a caller never reads an earlier run's.
		err = errors.Join(err, writeLastMessage(path, answer))
	}
	events, readErr := r.Log.Events()
	result := r.result(events, answer, cmp.Or(err, r.Log.Sync(), readErr))
	r.Log.Emit(result)
	return result
}

func (r *Run) converse(ctx context.Context) (answer string, err error) {
	job, err := r.job(ctx)
	if err != nil {
		return "", err
	}
	changes, err := r.OpenJournal(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, changes.Close()) }()
	recorder, err := r.newRecorder(ctx, changes, &job.Place)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, recorder.close()) }()
	job.Recorder = recorder

	session, err := agent.Builtin{Client: r.Models}.Start(ctx, job)
	if err != nil {
		return "", err
	}
	answer, err = session.Prompt(ctx, "")
	return answer, errors.Join(err, session.Close())
}

func (r *Run) job(ctx context.Context) (agent.Job, error) {
	grants, err := policy.ParseGrants(r.Meta.Grants)
	if err != nil {
		return agent.Job{}, err
	}
	exec := r.Meta.Exec
	job := agent.Job{
		Task: r.Meta.Task, Model: r.Meta.Model, MaxSteps: r.Settings.MaxSteps,
		Place:   sandbox.Command{Dir: r.Meta.Folder, Cwd: exec.Cwd, UserTree: true, ReadOnly: exec.ReadOnly, ExtraDirs: exec.AllowDirs},
		Sandbox: r.Sandbox,
		Gate: policy.NewGate(policy.GateOptions{
			Grants: policy.NewRunGrants(grants), Events: r.Log, Asker: r.Asker,
			Scope: policy.Scope{Root: r.Meta.Folder, UserTree: true, ExtraDirs: exec.AllowDirs},
		}),
		Meter:  budget.Logged(budget.New(budget.CapsFrom(r.Settings), tally(r.Earlier).Usage), r.Log),
		Events: r.Log,
	}
	if r.Settings.Auto {
		reviewer := review.Model{Client: r.Models, Settings: r.Settings, Meter: job.Meter}
		job.Gate = job.Gate.WithAuto(policy.Auto{Task: job.Task, Reviewer: reviewer, AuditLog: filepath.Join(r.Log.Dir, policy.AuditFile)})
	}
	if r.Repo != nil {
		job.Place.Git = sandbox.Git{Dir: r.Repo.GitDir, Common: r.Repo.CommonDir}
		if job.Branch, _, err = r.Repo.Refs.Head(ctx); err != nil {
			return job, err
		}
	}
	job.Resume, err = agent.Replay(r.Earlier)
	return job, err
}

// OpenJournal opens the run's record of file changes. It uses only Log, Earlier, Meta, Dirs and Repo.
func (r *Run) OpenJournal(ctx context.Context) (*journal.Journal, error) {
	return journal.Open(ctx, journal.Options{
		Dirs: append([]string{r.Meta.Folder}, r.Meta.Exec.AllowDirs...), Skip: r.ownDirs(), Repo: r.Repo,
		RunDir: r.Log.Dir, Events: r.Log, Earlier: r.Earlier,
	})
}

// ownDirs are swarm's folders, which are no part of the user's work even if they lie in it.
func (r *Run) ownDirs() (dirs []string) {
	for _, dir := range []string{r.Dirs.State, r.Dirs.Cache} {
		parent, _ := filepath.EvalSymlinks(filepath.Dir(dir)) // the folder itself may not be there yet
		real, _ := filepath.EvalSymlinks(dir)
		dirs = append(dirs, cmp.Or(real, filepath.Join(parent, filepath.Base(dir))))
	}
	return dirs
}

func tally(events []event.Event) (t event.Tally) {
	for _, e := range events {
		t.Add(e)
	}
	return t
}

// result takes only its answer from the agent. The rest is what the log shows to have happened.
func (r *Run) result(events []event.Event, answer string, err error) *event.Result {
	t := tally(events)
	result := &event.Result{
		Run: r.Log.ID, Answer: answer, HasAnswer: answer != "", Usage: event.Total(t.Usage),
		Evidence: event.Evidence{FilesChanged: journal.HistoryOf(events).FilesChanged(), Commands: t.Commands, Refused: t.Refused},
	}
	if err != nil {
		result.Error, result.Next = err.Error(), "swarm resume "+r.Log.ID
	}
	var status event.ThreadStatus
	switch status, result.BlockedOn = agent.Outcome(err); status {
	case event.ThreadDone:
		result.Status = event.Done
	case event.ThreadBlocked:
		result.Status, result.Next = event.Blocked, result.Next+" --allow "+result.BlockedOn.Grant
	case event.ThreadBudget:
		result.Status = event.OverBudget
	case event.ThreadCancelled:
		result.Status, result.Error = event.Interrupted, ""
	default:
		result.Status = event.Errored
	}
	return result
}

func writeLastMessage(path, answer string) error {
	if err := os.WriteFile(path, []byte(redact.New(os.Environ()).String(answer)), 0o666); err != nil {
		return fmt.Errorf("--output-last-message: %w", err)
	}
	return nil
}
