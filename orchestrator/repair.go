package orchestrator

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"text/template"

	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

//go:embed prompts/repair.md
var repairPrompt string

const (
	repairDetail = 20_000 // bytes of hunks, or of a failure
	repairTask   = 4_000  // bytes of each task
	repairOthers = 5      // tasks on the other side
)

// repairAll gives each agent's thread that was rejected one repair thread.
// They go one at a time, each on the result of the one before.
func (b *batch) repairAll(ctx context.Context) error {
	if b.Settings.NoRepair || b.Meta.DryRun {
		return nil
	}
	rejected := b.rejected
	b.rejected = nil
	for _, r := range rejected {
		problem := "it was tried already"
		if t := r.thread; t.byAgent() && !t.repaired {
			t.repaired = true
			var err error
			if problem, err = b.repair(ctx, t); err != nil {
				return err
			}
			r.Detail += "\n\nThe repair did not work: " + problem
		}
		if problem != "" {
			b.rejected = append(b.rejected, r)
		}
	}
	return nil
}

// repair merges t onto head with an agent's help. It returns why it could not.
func (b *batch) repair(ctx context.Context, t *threadState) (problem string, err error) {
	// Head has moved since t was rejected, so the trouble may be another, or gone.
	base, err := b.Repo.Merger.Merge(ctx, b.head, t.outcome.commit, mergeMessage(t))
	conflict, conflicts := errors.AsType[*worktree.Conflict](err)
	var trouble protocol.Rejection
	switch {
	case conflicts:
		trouble = protocol.Rejection{Reason: reasonConflict, Files: conflict.Files, Detail: clip(conflict.Hunks, repairDetail)}
		base, err = b.Repo.Merger.ConflictCommit(ctx, conflict, mergeMessage(t))
	case err == nil:
		var verdict *event.VerifyFinished
		if verdict, err = b.verify(ctx, base); err == nil && verdict.OK {
			b.head, b.merged, b.failing = base, append(b.merged, t), false
			return "", nil
		} else if err == nil {
			trouble = protocol.Rejection{Reason: reasonVerify, Files: t.outcome.files, Detail: tail(verdict.Output, repairDetail)}
		}
	}
	if err != nil {
		return "", err
	}

	mender, err := b.runRepair(ctx, t, base, trouble)
	if err != nil {
		return "", err
	}
	if !mender.done() {
		return mender.id + " ended as " + string(mender.outcome.status) + ": " + mender.outcome.err, nil
	}
	return b.takeRepair(ctx, t, mender, trouble)
}

func (b *batch) runRepair(ctx context.Context, t *threadState, base string, trouble protocol.Rejection) (*threadState, error) {
	prompt, err := b.repairText(t, trouble)
	if err != nil {
		return nil, err
	}
	// The markers and a failure's text differ from one attempt to the next; the two sides do not.
	sides := []string{"repair", t.id, b.Settings.Verify}
	for _, commit := range []string{b.head, t.outcome.commit} {
		tree, err := b.Repo.Objects.Tree(ctx, commit)
		if err != nil {
			return nil, err
		}
		sides = append(sides, tree)
	}
	sum := digest(sides...)
	if past := b.past.threads[key{sum, 1}.String()]; past != nil && past.base != "" {
		if has, err := b.Repo.Objects.Has(ctx, past.base); err != nil {
			return nil, err
		} else if has {
			base = past.base
		}
	}

	mender := &threadState{base: base, repairs: t, task: b.withDefaults(protocol.Task{
		Name: "repair " + t.id, Prompt: prompt, Files: trouble.Files,
		Agent: t.task.Agent, Model: t.task.Model, Verify: t.task.Verify, TimeoutMS: t.task.TimeoutMS,
	})}
	invalid := b.enlist(mender, sum)
	b.runThread(ctx, mender, b.threadSlots.ticket(), invalid)
	return mender, ctx.Err()
}

// takeRepair puts a repair through the same gate as any thread.
func (b *batch) takeRepair(ctx context.Context, t, mender *threadState, trouble protocol.Rejection) (problem string, err error) {
	if marked, err := b.newMarkers(ctx, t, mender, trouble); err != nil || len(marked) > 0 {
		return "it left conflict markers in " + list(marked), err
	}
	// A conflict over a binary or a deleted file has no markers to show that it is still there.
	if mender.outcome.commit == mender.base {
		return "it changed nothing", nil
	}
	// The repair becomes the merge itself, so that no commit with markers enters the history.
	commit, err := b.Repo.Objects.Commit(ctx, mender.outcome.commit, []string{b.head, t.outcome.commit}, mergeMessage(t)+"\n\nRepaired by "+mender.id+".\n")
	if err != nil {
		return "", err
	}
	verdict, err := b.verify(ctx, commit)
	if err != nil {
		return "", err
	}
	if !verdict.OK && !b.failing {
		return "verify fails on it:\n" + tail(verdict.Output, repairDetail), nil
	}
	b.head, b.failing = commit, !verdict.OK
	b.merged, b.repairsUsed = append(b.merged, t), append(b.repairsUsed, mender)
	return "", b.Repo.Refs.SetBranch(ctx, mender.branch, commit)
}

// newMarkers returns the files that hold conflict markers after a repair, but on neither side before it.
func (b *batch) newMarkers(ctx context.Context, t, mender *threadState, trouble protocol.Rejection) ([]string, error) {
	touched := slices.Compact(slices.Sorted(slices.Values(slices.Concat(trouble.Files, mender.outcome.files))))
	marked, err := b.Repo.Merger.HasMarkers(ctx, mender.outcome.commit, touched)
	if err != nil {
		return nil, err
	}
	conflicting := func(name string) bool {
		return trouble.Reason == reasonConflict && slices.Contains(trouble.Files, name)
	}
	for _, side := range []string{b.head, t.outcome.commit} {
		before, err := b.Repo.Merger.HasMarkers(ctx, side, marked)
		if err != nil {
			return nil, err
		}
		marked = slices.DeleteFunc(marked, func(name string) bool { return slices.Contains(before, name) && !conflicting(name) })
	}
	return marked, nil
}

func (b *batch) repairText(t *threadState, trouble protocol.Rejection) (string, error) {
	prompt, err := template.New("repair").Parse(repairPrompt)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = prompt.Execute(&text, struct {
		Conflict             bool
		Verify, Task, Detail string
		Others               []string
	}{trouble.Reason == reasonConflict, b.Settings.Verify, taskText(t), trouble.Detail, b.otherTasks(trouble)})
	return text.String(), err
}

// otherTasks describes the merged threads that are most likely the other side
// of the trouble: those whose files it names, or else the latest.
func (b *batch) otherTasks(trouble protocol.Rejection) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var merged, involved []*threadState
	for _, t := range b.threads {
		if t.repairs != nil || !t.merged && !slices.Contains(b.merged, t) {
			continue
		}
		merged = append(merged, t)
		if slices.ContainsFunc(t.outcome.files, func(name string) bool {
			return slices.Contains(trouble.Files, name) || strings.Contains(trouble.Detail, name)
		}) {
			involved = append(involved, t)
		}
	}
	if len(involved) == 0 {
		involved = merged
	}
	var texts []string
	for _, t := range involved[max(0, len(involved)-repairOthers):] {
		texts = append(texts, taskText(t))
	}
	return texts
}

func taskText(t *threadState) string {
	if !t.byAgent() {
		return "Run this command: " + clip(t.task.Command, repairTask)
	}
	return clip(strings.TrimSpace(t.task.Prompt+"\n\n"+t.task.Context), repairTask)
}
