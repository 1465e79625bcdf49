package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
)

// threadState is a thread of this attempt. The fields of the first group never
// change; Run.mu guards the others.
type threadState struct {
	id, key      string
	digest       string        // of its task
	task         protocol.Task // with the defaults filled in
	base, branch string
	number       int          // in the order of requests, from 1
	place        int          // in the merge order
	from         *threadState // Task.From
	repairs      *threadState
	past         *pastThread // nil if no earlier attempt asked for it

	cancel     context.CancelFunc // set while it runs
	outcome    *ended             // nil until it ends
	successors []*threadState     // those that take its place
	merged     bool
	discarded  bool
	rejected   string // why the last merge left it out
	repaired   bool   // a repair has been tried
	named      bool   // a merge has said that it changed nothing
}

// ended is an outcome without its output, which may be megabytes.
type ended struct {
	status    event.ThreadStatus
	commit    string
	files     []string
	err       string
	blockedOn *event.BlockedOn
}

func threadID(n int) string { return "t" + strconv.Itoa(n) }

func idNumber(id string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, "t")) // threadID made it
	return n
}

func (t *threadState) byAgent() bool { return t.task.Command == "" }

func (t *threadState) usesWorktree() bool {
	return !t.byAgent() || t.task.Agent != thread.DirectLLM
}

func (t *threadState) done() bool {
	return t.outcome != nil && forPlan(t.outcome.status) == event.ThreadDone
}

// failedByItself tells a failure of the task's own from one that a cap, a missing grant or the user caused.
func failedByItself(status event.ThreadStatus) bool {
	return status == event.ThreadFailed || status == event.ThreadTimeout
}

// forPlan is a status as the plan sees it.
func forPlan(status event.ThreadStatus) event.ThreadStatus {
	if status == event.ThreadPlanned {
		return event.ThreadDone
	}
	return status
}

// hasWork reports whether merging the thread would bring in anything that the plan still wants.
func (t *threadState) hasWork() bool {
	switch {
	case t.outcome == nil || t.task.ReadOnly || !t.usesWorktree():
		return false
	case t.outcome.commit != t.base:
		return true
	}
	return t.from != nil && !t.from.discarded && !t.from.merged && t.from.hasWork()
}

// replacement returns a thread that has taken this one's place, or nil.
// Discarding that one gives the place back.
func (t *threadState) replacement() *threadState {
	if i := slices.IndexFunc(t.successors, func(s *threadState) bool { return !s.discarded || s.replacement() != nil }); i >= 0 {
		return t.successors[i]
	}
	return nil
}

// open reports whether the plan has yet to deal with the thread.
func (t *threadState) open() bool {
	return !t.merged && !t.discarded && t.repairs == nil && t.replacement() == nil
}

// title is one short line that says what the thread is.
func (t *threadState) title() string {
	return cmp.Or(firstLine(t.task.Name), firstLine(t.task.Prompt), firstLine(t.task.Command), t.id)
}

// firstLine is the start of a text, short and with no control characters.
func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return clip(strings.Join(strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' || r == 0x7f }), " "), 64)
}

// message describes the thread's commit.
func (t *threadState) message(run string) string {
	body := strings.ReplaceAll(clip(strings.TrimSpace(t.task.Prompt+t.task.Command), 2000), "\x00", "")
	if body == t.title() {
		return fmt.Sprintf("%s\n\nSwarm-Thread: %s/%s\n", t.title(), run, t.id)
	}
	return fmt.Sprintf("%s\n\n%s\n\nSwarm-Thread: %s/%s\n", t.title(), body, run, t.id)
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func branchName(run, id, title string) string {
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(title), "-"), "-")
	if slug = strings.TrimRight(slug[:min(len(slug), 32)], "-"); slug == "" {
		slug = "thread"
	}
	return BranchPrefix(run) + "t/" + id + "-" + slug
}
