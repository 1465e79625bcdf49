package mergeq

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"swarm/internal/failure"
	"swarm/internal/text"
	"swarm/internal/thread"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/internal/schedule"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

//go:embed repair.md
var repairPrompt string

const (
	repairDetail = 20_000 // bytes of hunks, or of a failure
	repairTask   = 4_000  // bytes of one task
	repairTasks  = 40_000 // bytes of all
	repairOthers = 5      // tasks that were merged before
)

// brief is what a repair is told.
type brief struct {
	gate.Repair
	Verify       string
	Files        []string
	Hunks        string
	Tasks, Other []string
	Rejected     []string // by the user
	More         int      // tasks that there is no room for
}

// Paid implements gate.Bench.
func (b *batch) Paid(head string, p *gate.Part) (bool, error) {
	if !b.Meta.Resumed {
		return false, nil
	}
	digest, err := b.digest(gate.Repair{Head: head, Parts: []*gate.Part{p}})
	return recorder.Read(b.Recorder, func(run *state.Run) bool {
		earlier := run.ThreadByKey(schedule.Key(digest, 1))
		return earlier != nil && (earlier.Paid() || len(run.Saved(earlier).Steps) > 0)
	}), err
}

// digest names a repair by the trees that go into it: markers, and a failure's text, differ from one attempt to the next.
// Logs store its results.
func (b *batch) digest(r gate.Repair) (string, error) {
	owner := r.Parts[0]
	commits := []string{r.Head, b.threads[owner.ID].Commit}
	for _, p := range b.parts {
		if p != owner && (slices.Contains(r.Parts, p) || slices.Contains(r.With, p)) {
			if commits = append(commits, b.threads[p.ID].Commit); p.Patch != nil {
				commits = append(commits, p.Patch.To)
			}
		}
	}
	sides := []string{"repair", owner.ID, b.Settings.Verify}
	for _, commit := range commits {
		tree, err := b.Repo.Objects.Tree(b.ctx, commit)
		if err != nil {
			return "", err
		}
		sides = append(sides, tree)
	}
	return protocol.Digest(sides...), nil
}

// Repair implements gate.Bench.
func (b *batch) Repair(repairs []gate.Repair) (results []gate.Repaired, err error) {
	var waits []func() (gate.Repaired, error)
	for _, r := range repairs {
		var wait func() (gate.Repaired, error)
		if wait, err = b.startRepair(r); err != nil {
			break
		}
		waits = append(waits, wait)
	}
	for _, wait := range waits {
		result, failed := wait()
		results, err = append(results, result), cmp.Or(err, failed)
	}
	return results, cmp.Or(b.ctx.Err(), err)
}

func (b *batch) startRepair(r gate.Repair) (func() (gate.Repaired, error), error) {
	c, err := b.Combine(r.Head, r.With)
	if err != nil {
		return nil, err
	}
	beneath, err := b.regenerate(c.Commit, 0)
	if err != nil {
		return nil, err
	}
	owner, told := b.threads[r.Parts[0].ID], brief{Repair: r, Verify: b.Settings.Verify}
	task, base := owner.Task, beneath.Commit
	task.Name, task.From = "rerun "+owner.ID, ""
	if owner.ByAgent() {
		if base, err = b.withMarkers(base, &told); err != nil {
			return nil, err
		}
		if task, err = b.repairTask(owner, told); err != nil {
			return nil, err
		}
	}
	digest, err := b.digest(r)
	if err != nil {
		return nil, err
	}
	mend, err := b.earlierMend(r, beneath.Commit)
	if err != nil {
		return nil, err
	}
	if mend != nil {
		digest, beneath.Commit = mend.Digest, mend.Beneath
	} else if why := b.Unpaid(); why != "" && owner.ByAgent() && !b.paidFor(digest) {
		return func() (gate.Repaired, error) { return gate.Repaired{Problem: why}, nil }, nil
	}
	queued := &event.ThreadQueued{Task: task, Repairs: owner.ID, Conflict: r.Conflict, Beneath: beneath.Commit}
	for _, p := range r.Parts {
		queued.Mends = append(queued.Mends, p.ID)
	}
	if queued.Base, err = b.savedBase(digest, base); err != nil {
		return nil, err
	}
	wait := b.Scheduler.Repair(b.ctx, queued, digest)
	return func() (gate.Repaired, error) {
		repair := wait()
		b.repairs = append(b.repairs, repair)
		if !repair.Done() {
			return gate.Repaired{Problem: fmt.Sprintf("%s ended as %s: %s", repair.ID, repair.Status, repair.Error)}, nil
		}
		patch := &gate.Patch{From: beneath.Commit, To: repair.Commit, By: repair.ID}
		if owner.ByAgent() && mend == nil {
			if problem, err := b.objection(told, patch, repair); problem != "" || err != nil {
				return gate.Repaired{Problem: problem}, err
			}
		}
		return gate.Repaired{Patch: patch}, nil
	}, nil
}

func (b *batch) paidFor(digest string) bool {
	return recorder.Read(b.Recorder, func(run *state.Run) bool {
		earlier := run.ThreadByKey(schedule.Key(digest, 1))
		return earlier != nil && earlier.Paid()
	})
}

// earlierMend returns the repair with which the same work merged before the user changed the result, if it applies to beneath.
func (b *batch) earlierMend(r gate.Repair, beneath string) (*state.Repaired, error) {
	mend := b.threads[r.Parts[0].ID].Mend
	if mend == nil || mend.Threads != len(r.Parts) || mend.Conflict != r.Conflict || !b.paidFor(mend.Digest) ||
		slices.ContainsFunc(r.Parts, func(p *gate.Part) bool { return b.threads[p.ID].Mend != mend }) ||
		!recorder.Read(b.Recorder, func(run *state.Run) bool { return run.Revised }) {
		return nil, nil
	}
	for _, commit := range []string{mend.Beneath, mend.Commit} {
		if has, err := b.Repo.Objects.Has(b.ctx, commit); !has || err != nil {
			return nil, err
		}
	}
	_, err := b.Repo.Merger.Replay(b.ctx, mend.Beneath, mend.Commit, beneath)
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		err = b.settle(conflict)
	}
	if errors.As(err, new(*worktree.Conflict)) {
		return nil, nil
	}
	return mend, err
}

// savedBase returns the base that an earlier attempt gave a repair, so that its work is reused, or else the given one.
func (b *batch) savedBase(digest, base string) (string, error) {
	saved := recorder.Read(b.Recorder, func(run *state.Run) string {
		if earlier := run.ThreadByKey(schedule.Key(digest, 1)); earlier != nil {
			return run.Saved(earlier).Base
		}
		return ""
	})
	if saved == "" {
		return base, nil
	}
	if has, err := b.Repo.Objects.Has(b.ctx, saved); !has || err != nil {
		return base, err
	}
	return saved, nil
}

// withMarkers merges the conflicting parts of a repair, leaves their markers in the files, and notes those in the brief.
func (b *batch) withMarkers(base string, told *brief) (string, error) {
	if !told.Conflict {
		return base, nil
	}
	var requests []worktree.MergeRequest
	for _, p := range told.Parts {
		requests = append(requests, worktree.MergeRequest{Commit: b.threads[p.ID].Commit, Message: b.message(p), Resolve: func(c *worktree.Conflict) (string, error) {
			if err := b.settle(c); err != nil && !errors.As(err, &c) {
				return "", err
			}
			told.Files, told.Hunks = append(told.Files, c.Files...), c.Hunks+"\n"+told.Hunks
			return b.Repo.Merger.ConflictCommit(b.ctx, c, b.message(p))
		}})
	}
	chain, err := b.Repo.Merger.MergeAll(b.ctx, base, requests)
	if err != nil {
		return "", err
	}
	told.Files, told.Hunks = slices.Compact(slices.Sorted(slices.Values(told.Files))), text.Clip(told.Hunks, repairDetail)
	return chain[len(chain)-1].Commit, nil
}

// repairTask is for the agent of the thread that is to be mended.
func (b *batch) repairTask(owner state.Thread, told brief) (protocol.Task, error) {
	told.Failure = text.Clip(failure.Excerpt(told.Failure, 200), repairDetail)
	room := repairTasks
	add := func(to *[]string, task protocol.Task) {
		if words := taskText(task); slices.Contains(told.Tasks, words) || slices.Contains(told.Other, words) {
			return
		} else if room -= len(words); room >= 0 {
			*to = append(*to, words)
		} else {
			told.More++
		}
	}
	for _, p := range told.Parts {
		if add(&told.Tasks, b.threads[p.ID].Task); !told.Conflict {
			told.Files = append(told.Files, p.Files...)
		}
	}
	for _, t := range b.mergedBefore(told) {
		add(&told.Other, t)
	}
	for _, p := range told.With {
		add(&told.Other, b.threads[p.ID].Task)
	}
	b.Recorder.View(func(run *state.Run) {
		for _, t := range run.Current {
			if t.TurnedDown && len(told.Rejected) < repairOthers {
				add(&told.Rejected, t.Task)
			}
		}
	})
	var prompt strings.Builder
	err := template.Must(template.New("repair").Parse(repairPrompt)).Execute(&prompt, told)
	task := protocol.Task{
		Name: "repair " + owner.ID, Prompt: prompt.String(), Files: told.Files[:min(len(told.Files), 100)],
		Agent: owner.Task.Agent, Model: owner.Task.Model, Effort: owner.Task.Effort, Verify: owner.Task.Verify, TimeoutMS: owner.Task.TimeoutMS,
	}
	if task.Scope = b.scopeOf(told.Parts); task.Scope != nil {
		for _, p := range told.With { // the cause of an error in a caller may be in the file that it calls
			if !told.Conflict {
				task.Scope = append(task.Scope, p.Files...)
			}
		}
		task.Scope = slices.Compact(slices.Sorted(slices.Values(slices.Concat(task.Scope, told.Files))))
	}
	if task.Agent == thread.Builtin {
		task.Model = cmp.Or(b.Settings.RepairModel, task.Model)
	}
	if told.Shared { // it may fail for what the others are mending
		task.Verify = ""
	}
	return task, err
}

// scopeOf joins the scopes of the parts. It is nil if any of them has none.
func (b *batch) scopeOf(parts []*gate.Part) (scope []string) {
	for _, p := range parts {
		if len(b.threads[p.ID].Task.Scope) == 0 {
			return nil
		}
		scope = append(scope, b.threads[p.ID].Task.Scope...)
	}
	return scope
}

// mergedBefore returns the tasks of the merged threads that are most likely the other side
// of the trouble: those whose files it names, or else the latest.
func (b *batch) mergedBefore(told brief) []protocol.Task {
	var merged, involved []protocol.Task
	b.Recorder.View(func(run *state.Run) {
		for _, t := range run.Current {
			if !b.isMerged(t) {
				continue
			}
			merged = append(merged, t.Task)
			if slices.ContainsFunc(t.FilesChanged, func(name string) bool {
				return slices.Contains(told.Files, name) || strings.Contains(told.Failure, name)
			}) {
				involved = append(involved, t.Task)
			}
		}
	})
	if len(involved) == 0 {
		involved = merged
	}
	return involved[max(0, len(involved)-repairOthers):]
}

// isMerged reports whether a thread of the plan's has merged, in this batch or before.
func (b *batch) isMerged(t *state.Thread) bool {
	return t.Repairs == nil && (t.Merged || slices.ContainsFunc(b.parts, func(p *gate.Part) bool { return p.ID == t.ID && p.Merged }))
}

func taskText(t protocol.Task) string {
	if t.Command != "" {
		return "Run this command: " + text.Clip(t.Command, repairTask)
	}
	return text.Clip(strings.TrimSpace(t.Prompt+"\n\n"+t.Context), repairTask)
}

// addUsersMend makes what the user has committed on the failing branch a repair, which costs nothing.
func (b *batch) addUsersMend() error {
	mended := b.Result.Mended()
	if mended == "" {
		return nil
	}
	var rejected []protocol.Rejection
	var commits []string
	b.Recorder.View(func(run *state.Run) { rejected, commits = run.Failing.Rejected, run.FailingCommits })
	i := slices.IndexFunc(b.parts, func(p *gate.Part) bool {
		return slices.ContainsFunc(rejected, func(r protocol.Rejection) bool { return r.ID == p.ID && r.Together })
	})
	if i < 0 {
		return nil
	}
	for _, from := range slices.Backward(commits) { // the branch stays where it is once the user is on it
		beneath, err := b.Repo.Objects.Has(b.ctx, from)
		if beneath {
			beneath, err = b.Repo.Refs.IsAncestor(b.ctx, from, mended)
		}
		if err != nil {
			return err
		}
		if beneath {
			b.parts[i].Patch = &gate.Patch{From: from, To: mended}
			break
		}
	}
	return nil
}
