// Package forge opens and follows pull requests on GitHub, GitLab and Gitea.
//
// A [Site] is where a git remote points. Its token is read when it is opened, stays in this
// process, and is sent to that site alone (transport.go). The package never runs git.
package forge

import (
	"context"
	"errors"
	"slices"
)

// A Forge is the pull requests of one repository.
type Forge interface {
	// Find returns the number of the open request from a branch, or 0.
	Find(ctx context.Context, branch string) (int, error)
	// Open makes a request, with no label.
	Open(ctx context.Context, c Content) (Request, error)
	// Update sets a request's base and body, and its title unless that is "". A draft stays one.
	Update(ctx context.Context, r Request, c Content) error
	// Label adds labels, and makes those that the repository lacks.
	Label(ctx context.Context, number int, labels []string) error
	// SetOpen closes a request, or opens it again.
	SetOpen(ctx context.Context, number int, open bool) error
	Get(ctx context.Context, number int) (Request, error)
	// Progress says how far a request's checks and review have come.
	Progress(ctx context.Context, r Request) (Checks, Review, error)
}

// Content is what a request says.
type Content struct {
	Branch, Base string
	Title, Body  string
	Draft        bool
}

// What every forge takes, with room for a draft's prefix.
const (
	MaxTitle = 240
	MaxBody  = 65_000
)

// A Request is a pull request as its forge has it.
type Request struct {
	Number    int
	URL       string
	State     State
	Draft     bool
	Conflicts bool
	Commit    string
	// Title lacks the prefix that Open gives a draft.
	Title, Body string

	checks Checks // if the forge gives them with the request
}

// Status is where one request stands.
type Status struct {
	Branch string `json:"branch"`
	Title  string `json:"title"`
	Number int    `json:"number"`
	URL    string `json:"url"`
	// State is "" if the request was never opened.
	State     State  `json:"state"`
	Draft     bool   `json:"draft"`
	Conflicts bool   `json:"conflicts"`
	Checks    Checks `json:"checks"`
	Review    Review `json:"review"`
}

// State is "open", "merged" or "closed".
type State string

// Checks sum up a request's CI.
type Checks string

// Review sums up what its reviewers last said.
type Review string

// The values of State, Checks and Review.
const (
	Opened State = "open"
	Merged State = "merged"
	Closed State = "closed"

	NoChecks Checks = "none"
	Passing  Checks = "passing"
	Pending  Checks = "pending"
	Failing  Checks = "failing"

	NoReview         Review = "none"
	Approved         Review = "approved"
	ChangesRequested Review = "changes requested"
)

// checksOf knows every forge's words for the state of one check.
func checksOf(state string) Checks {
	switch state {
	case "":
		return NoChecks
	case "success", "neutral", "skipped", "warning":
		return Passing
	case "failure", "failed", "error", "timed_out", "cancelled", "canceled", "action_required", "startup_failure":
		return Failing
	}
	return Pending
}

func worse(a, b Checks) Checks {
	order := []Checks{NoChecks, Passing, Pending, Failing}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// verdicts holds what each reviewer last decided.
type verdicts map[int64]Review

func (v verdicts) sum() Review {
	sum := NoReview
	for _, review := range v {
		if review == ChangesRequested || review == Approved && sum == NoReview {
			sum = review
		}
	}
	return sum
}

// Ensure opens a request, unless its branch has one. It reports whether the request is new.
func Ensure(ctx context.Context, f Forge, c Content) (r Request, isNew bool, err error) {
	number, err := f.Find(ctx, c.Branch)
	if number == 0 && err == nil {
		if r, err = f.Open(ctx, c); err == nil {
			return r, true, nil
		}
		// The answer may have been lost, and not the request.
		if number, _ = f.Find(ctx, c.Branch); number == 0 {
			return r, false, err
		}
	} else if err != nil {
		return r, false, err
	}
	r, err = f.Get(ctx, number)
	return r, false, err
}

// ErrUnknownHost means that a remote's host does not say which forge it is.
var ErrUnknownHost = errors.New("name its kind with --forge github, gitlab or gitea")

// The prefixes by which GitLab and Gitea know a draft.
const gitLabDraft, giteaDraft = "Draft: ", "WIP: "

func drafted(draft bool, prefix, title string) string {
	if draft && title != "" {
		return prefix + title
	}
	return title
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
