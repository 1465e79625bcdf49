// Package policy decides what an agent may do, and asks the user when it cannot.
//
// A command is parsed, never matched as text, and falls in one of three tiers:
// it runs, it needs a named [Grant], or it is blocked whatever has been granted.
// shell.go follows the shell's syntax down to single programs, wrappers.go looks
// through programs that run others, programs.go and git.go say what each one
// needs, and paths.go judges a path by where it leads on disk.
//
// A [Gate] applies that to one thread's tool calls: it consults the run's
// grants, then perhaps a reviewing model (auto.go), then the person.
//
// This is the second line of defence and the source of grants. It is never the
// boundary: a program can do more than its name says, and package sandbox is
// what stops it.
package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"swarm/internal/suggest"
)

// Grant is a named permission.
type Grant string

// The grants, beside those that [Tool] and [Agent] return.
const (
	Network Grant = "network" // reach other machines
	Install Grant = "install" // fetch packages
	Push    Grant = "push"    // publish, with the user's git credentials
	Secrets Grant = "secrets" // read secret-like files
	Delete  Grant = "delete"  // delete in the user's own tree
)

// Tool returns the grant for a tool that policy does not know.
func Tool(name string) Grant {
	// It must survive being typed after --allow, which splits at commas.
	return Grant("tool:" + strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("_-.+:/@", r) {
			return r
		}
		return '_'
	}, name))
}

// Agent returns the grant for an outside agent.
func Agent(name string) Grant { return Grant("agent:" + name) }

// ParseGrant reads a grant as a user writes it.
func ParseGrant(text string) (Grant, error) {
	text = strings.TrimSpace(text)
	names := []string{string(Network), string(Install), string(Push), string(Secrets), string(Delete)}
	switch kind, name, _ := strings.Cut(text, ":"); {
	case slices.Contains(names, text):
		return Grant(text), nil
	case kind == "tool" && name != "":
		return Tool(name), nil
	case kind == "agent" && name != "":
		return Agent(name), nil
	}
	return "", fmt.Errorf("unknown grant %q%s: the grants are %s, tool:NAME and agent:NAME", text, suggest.Hint(text, names), strings.Join(names, ", "))
}

// Grants is a set of grants. No method changes it.
type Grants []Grant

// ParseGrants reads the values of --allow.
func ParseGrants(texts []string) (Grants, error) {
	var grants Grants
	for _, text := range texts {
		grant, err := ParseGrant(text)
		if err != nil {
			return nil, err
		}
		grants = grants.With(grant)
	}
	return grants, nil
}

// Has reports whether grant is in the set.
func (g Grants) Has(grant Grant) bool { return slices.Contains(g, grant) }

// With returns the set with more grants.
func (g Grants) With(more ...Grant) Grants {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(g, more))))
}

// Only returns those of the set that are among allowed.
func (g Grants) Only(allowed ...Grant) Grants {
	return slices.DeleteFunc(slices.Clone(g), func(grant Grant) bool { return !slices.Contains(allowed, grant) })
}

// Strings returns the grants as a user writes them. It is never nil.
func (g Grants) Strings() []string {
	texts := make([]string, len(g))
	for i, grant := range g {
		texts[i] = string(grant)
	}
	return texts
}

// RunGrants are the grants that all threads of a run share. They grow when the
// user answers "for this run".
type RunGrants struct {
	mu     sync.Mutex
	grants Grants
	// asking holds a token while the user is being asked, so that one answer
	// can settle the asks that wait behind it.
	asking chan struct{}
}

// NewRunGrants starts a run with the grants that the user gave.
func NewRunGrants(grants Grants) *RunGrants {
	return &RunGrants{grants: grants.With(), asking: make(chan struct{}, 1)}
}

// List returns the grants so far.
func (r *RunGrants) List() Grants {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.grants
}

// Add gives a grant for the rest of the run.
func (r *RunGrants) Add(grant Grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grants = r.grants.With(grant)
}

// Ask puts one question to the user, unless an earlier answer has settled it.
func (r *RunGrants) Ask(ctx context.Context, asker Asker, ask Ask) (Answer, error) {
	select {
	case r.asking <- struct{}{}:
		defer func() { <-r.asking }()
	case <-ctx.Done():
		return Deny, ctx.Err()
	}
	if r.List().Has(ask.Grant) {
		return ForRun, nil
	}
	answer, err := asker.Ask(ctx, ask)
	if err == nil && answer == ForRun {
		r.Add(ask.Grant)
	}
	return answer, err
}
