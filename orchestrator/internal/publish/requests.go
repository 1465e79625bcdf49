package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"swarm/internal/forge"
	"swarm/internal/text"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/recorder"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// A request is a part on its way to the forge.
type request struct {
	event.Pull
	body string
	// push is set if the forge's branch lacks Commit.
	push bool
	// open is the forge's request, if it is known to have one.
	open *forge.Request
}

func pullsOf(requests []request) (pulls []event.Pull) {
	for _, r := range requests {
		pulls = append(pulls, r.Pull)
	}
	return pulls
}

// send pushes the parts, opens or updates their requests, and withdraws those of parts that are no more.
func (j *job) send(ctx context.Context, requests []request) error {
	var pushes []worktree.Push
	for i := range requests {
		r := &requests[i]
		// Before the push, since GitHub refuses it afterwards.
		if r.Problem == "" && r.open != nil && r.open.State == forge.Closed {
			if err := j.Forge.SetOpen(ctx, r.open.Number, true); err != nil {
				return err
			}
		}
		if r.push && r.Problem == "" {
			pushes, r.Said = append(pushes, worktree.Push{Branch: r.Branch, Commit: r.Commit, Expect: j.tips[r.Branch]}), ""
		}
	}
	published := func() *event.Published {
		return &event.Published{Options: j.Options, Site: event.Site(j.Site), Pulls: pullsOf(requests)}
	}
	// Once a part is merged, this commit says what it held.
	if err := j.repo.Refs.Pin(ctx, j.Commits.Run, j.result.Commit); err != nil {
		return err
	}
	if err := j.Recorder.Record((*event.Publishing)(published())); err != nil {
		return err
	}
	refused, err := j.push(ctx, pushes)
	if err != nil {
		return err
	}
	var left []string
	for i := range requests {
		r := &requests[i]
		if why := refused[r.Branch]; why != "" {
			r.Problem = "the push was refused: " + why
		}
		if r.Problem != "" {
			left = append(left, r.Branch)
		} else if err := j.tell(ctx, r); err != nil {
			return fmt.Errorf("the request for %s: %w", r.Branch, err)
		}
	}
	if err := errors.Join(j.Recorder.Record(published()), j.withdrawOthers(ctx, requests)); err != nil || len(left) == 0 {
		return err
	}
	return deliver.Refusal("not all of the result is in an open request: see " + text.List(left, 3))
}

// push tries once more if it is refused because an earlier push of the run's has arrived meanwhile, as it may just after a kill.
func (j *job) push(ctx context.Context, pushes []worktree.Push) (refused map[string]string, err error) {
	refused, err = j.repo.Remotes.Push(ctx, j.Remote, pushes)
	if err == nil && len(refused) == 0 || len(j.before) == 0 {
		return refused, err
	}
	tips, _, _ := j.repo.Remotes.Branches(ctx, j.Remote, Prefix(j.Commits.Run)+"*") // without them, the refusal stands
	late := false
	for i, p := range pushes {
		if tip := tips[p.Branch]; tip != p.Expect && j.before[p.Branch].Changes[tip] != "" {
			pushes[i].Expect, late = tip, true
		}
	}
	if !late {
		return refused, err
	}
	return j.repo.Remotes.Push(ctx, j.Remote, pushes)
}

// theirs reports whether someone else has pushed to a branch.
func (j *job) theirs(branch string) bool {
	return j.tips[branch] != "" && j.before[branch].Changes[j.tips[branch]] == ""
}

// lookUp finds what has become of the run's earlier requests.
func (j *job) lookUp(ctx context.Context) (err error) {
	j.found = map[string]*forge.Request{}
	if j.Forge == nil {
		if len(j.before) > 0 {
			j.Recorder.Notice("with no token, a dry run cannot see which requests have been merged or closed")
		}
		return nil
	}
	if len(j.before) == 0 && j.TryToken && !j.Options.DryRun {
		return j.CheckToken(ctx)
	}
	for branch, before := range j.before {
		if j.found[branch], err = Lookup(ctx, j.Forge, before.Pull); err != nil {
			return fmt.Errorf("reading the request for %s: %w", branch, err)
		}
	}
	return nil
}

func (j *job) isMerged(branch string) bool {
	return j.found[branch] != nil && j.found[branch].State == forge.Merged
}

// check sees whether a part may go to its branch.
func (j *job) check(r *request) {
	r.open = j.found[r.Branch]
	switch closed := r.open != nil && r.open.State == forge.Closed; {
	case r.push && j.theirs(r.Branch):
		r.Problem = "someone else has pushed to its branch, so swarm leaves it alone"
	case closed && !j.before[r.Branch].Withdrawn:
		r.Problem = "someone has closed its request. Open that again to have it updated"
	}
	if before := j.before[r.Branch]; r.Problem != "" { // the request still holds what it did
		r.From, r.To = before.From, before.To
	}
}

// tell opens a part's request, or brings it up to date.
func (j *job) tell(ctx context.Context, r *request) (err error) {
	content := forge.Content{Branch: r.Branch, Base: j.Base, Title: r.Title, Body: signed(r.Title, r.body), Draft: j.Options.Draft}
	said := protocol.Digest(j.Base, r.Title, r.body, strings.Join(slices.Sorted(slices.Values(j.Options.Labels)), "\n"))
	if said == r.Said {
		return nil
	}
	isNew := false
	if r.open == nil {
		r.open = &forge.Request{}
		if *r.open, isNew, err = forge.Ensure(ctx, j.Forge, content); err != nil {
			return err
		}
	}
	if r.Number, r.URL = r.open.Number, r.open.URL; !isNew {
		var stale bool
		if content.Title, content.Body, stale = keepEdits(*r.open, r.Title, r.body); stale {
			j.Recorder.Notice("someone has edited the description of %s, so it stays as it is", r.URL)
		}
		err = j.Forge.Update(ctx, *r.open, content)
	}
	if err == nil && len(j.Options.Labels) > 0 {
		err = j.Forge.Label(ctx, r.Number, j.Options.Labels)
	}
	if err == nil {
		r.Said = said
	}
	return err
}

func (j *job) withdrawOthers(ctx context.Context, requests []request) error {
	var gone []event.Pull
	var kept []string
	for _, branch := range slices.Sorted(maps.Keys(j.before)) {
		switch before := j.before[branch]; {
		case before.Withdrawn, j.isMerged(branch), slices.ContainsFunc(requests, func(r request) bool { return r.Branch == branch }):
		case j.theirs(branch):
			if found := j.found[branch]; found != nil && found.State == forge.Opened {
				kept = append(kept, found.URL)
			}
		default:
			gone = append(gone, before.Pull)
		}
	}
	closed, err := Withdraw(ctx, j.Recorder, j.Forge, gone)
	for _, url := range closed {
		j.Recorder.Notice("closed %s, which holds no part of the result now", url)
	}
	if err == nil && len(kept) > 0 {
		return deliver.Refusal("someone else has pushed to a request whose work is no longer in the result, so it is still open: " + text.List(kept, 3))
	}
	return err
}

// Lookup returns a part's request, or nil if it has none. A crash may have kept its number from the log.
func Lookup(ctx context.Context, f forge.Forge, p event.Pull) (_ *forge.Request, err error) {
	if p.Number == 0 {
		if p.Number, err = f.Find(ctx, p.Branch); p.Number == 0 {
			return nil, err
		}
	}
	found, err := f.Get(ctx, p.Number)
	return &found, err
}

// Withdraw closes those of the requests that are open, and returns their addresses. Their branches stay.
func Withdraw(ctx context.Context, log *recorder.Recorder, f forge.Forge, pulls []event.Pull) (closed []string, err error) {
	for _, p := range pulls {
		found, err := Lookup(ctx, f, p)
		if err != nil {
			return closed, err
		}
		if found != nil && found.State != forge.Opened {
			continue
		}
		withdrawn := &event.Withdrawn{Branch: p.Branch}
		if found != nil {
			withdrawn.Number, withdrawn.URL = found.Number, found.URL
			if err := f.SetOpen(ctx, found.Number, false); err != nil {
				return closed, fmt.Errorf("closing %s: %w", found.URL, err)
			}
			closed = append(closed, found.URL)
		}
		if err := log.Record(withdrawn); err != nil {
			return closed, err
		}
	}
	return closed, nil
}
