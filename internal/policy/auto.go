package policy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"swarm/protocol/event"
)

// ReviewTimeout is how long a reviewer has.
const ReviewTimeout = 30 * time.Second

// AuditFile is the name of the audit log in a run's folder.
const AuditFile = "audit.jsonl"

// Request is an ask as a reviewer sees it. All but Task and Concerns is the agent's own text.
type Request struct {
	Task     string   `json:"-"`
	Tool     string   `json:"tool"`
	Command  string   `json:"command,omitzero"`
	Dir      string   `json:"directory,omitzero"`
	Paths    []string `json:"paths,omitzero"`
	Detail   string   `json:"detail,omitzero"`
	Concerns []string `json:"concerns"`
}

// Review is a reviewer's opinion of a [Request].
type Review struct {
	Decision string `json:"decision"` // ReviewAllow, ReviewDeny, or anything else for unsure
	Severity string `json:"severity"` // "low", "medium" or "high"
	Reason   string `json:"reason"`
}

// The decisions that a reviewer can make.
const (
	ReviewAllow = "allow"
	ReviewDeny  = "deny"
)

// Reviewer gives a second opinion on what the rules could not settle.
type Reviewer interface {
	Review(ctx context.Context, request Request) (Review, error)
}

// Auto configures auto approval for one thread.
type Auto struct {
	// Task is what the user asked the thread to do. Subagents are judged under it too.
	Task string
	// Reviewer is nil if there is no model.
	Reviewer Reviewer
	// AuditLog is the file that gets a line for each decision.
	AuditLog string
	// Outside says that the agent is another program. Its sandbox has the
	// network and its login, so only what is plainly safe runs unreviewed.
	Outside bool
}

// WithAuto returns a gate that has asks reviewed before they go to the person.
func (g *Gate) WithAuto(options Auto) *Gate {
	return &Gate{options: g.options, auto: &auto{Auto: options}}
}

type auto struct {
	Auto
	reviews sync.Map // a func() Review for each request, so that none is reviewed twice
}

func (a *auto) review(ctx context.Context, call Call, missing []need) Review {
	request := Request{Task: a.Task, Tool: call.Tool, Command: call.Command, Dir: call.Dir, Paths: call.Paths, Detail: call.Detail}
	for _, n := range missing {
		request.Concerns = append(request.Concerns, n.reason)
	}
	key := digest(fmt.Sprintf("%q", request))
	review, _ := a.reviews.LoadOrStore(key, sync.OnceValue(func() Review { return a.consult(ctx, request) }))
	return review.(func() Review)()
}

func (a *auto) consult(ctx context.Context, request Request) Review {
	if a.Reviewer == nil {
		return Review{Reason: "there is no model to review it"}
	}
	ctx, cancel := context.WithTimeout(ctx, ReviewTimeout)
	defer cancel()
	review, err := a.Reviewer.Review(ctx, request)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Review{Reason: fmt.Sprintf("the reviewer did not answer within %s", ReviewTimeout)}
	case err != nil:
		return Review{Reason: "the review failed: " + err.Error()}
	case review.Decision != ReviewAllow && review.Decision != ReviewDeny:
		review.Reason = "the reviewer is unsure: " + review.Reason
	case strings.TrimSpace(review.Reason) == "" || !oneOf(review.Severity, "low medium high"):
		return Review{Reason: "the reviewer's answer is incomplete"}
	}
	return review
}

// objection says why a review does not settle an ask, or is empty if it allows it.
func (a *auto) objection(review Review, missing []need) string {
	switch {
	case review.Decision != ReviewAllow:
		return review.Reason
	case review.Severity != "low":
		return fmt.Sprintf("the reviewer would allow it, but rates it %s: %s", review.Severity, review.Reason)
	case slices.ContainsFunc(missing, a.widens):
		return "the reviewer would allow it, but only you can widen the sandbox"
	}
	return ""
}

// widens reports whether a grant would let a command reach more than it can now.
func (a *auto) widens(n need) bool {
	return n.grant == Push || n.grant == Secrets || !a.Outside && (n.grant == Network || n.grant == Install)
}

// auditLine holds no text of the agent's or the reviewer's: either may quote the command.
type auditLine struct {
	Time     time.Time     `json:"time"`
	Thread   string        `json:"thread,omitzero"`
	Digest   string        `json:"sha256"`
	Outcome  event.Outcome `json:"outcome"`
	By       event.Decider `json:"by"`
	Grant    string        `json:"grant,omitzero"`
	Severity string        `json:"severity,omitzero"`
}

// Audit adds a decision to the audit log at path, unless that is "".
func Audit(path, thread string, d event.Decision) error {
	if path == "" {
		return nil
	}
	kind, _, _ := strings.Cut(d.Grant, ":") // a tool's name can be the whole command
	line, err := json.Marshal(auditLine{time.Now().UTC(), thread, digest(d.Command), d.Outcome, d.By, kind, d.Severity})
	if err == nil {
		err = appendLine(path, line)
	}
	if err != nil {
		return fmt.Errorf("writing the audit log: %w", err)
	}
	return nil
}

func appendLine(path string, line []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
