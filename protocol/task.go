package protocol

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Task is the work of one thread. A new field needs the tag omitzero, or omitempty for a list: see Key.
// Add it to swarm.Task too, and copy it in startThread. The log and a cluster's jobs carry the whole task.
type Task struct {
	Prompt  string   `json:"task"`
	Context string   `json:"context"`
	Agent   string   `json:"agent_backend"`
	Model   string   `json:"model"`
	Files   []string `json:"files"`

	Name      string `json:"name,omitzero"`
	Command   string `json:"command,omitzero"`
	Verify    string `json:"verify,omitzero"`
	From      string `json:"from,omitzero"`
	ReadOnly  bool   `json:"read_only,omitzero"`
	TimeoutMS int64  `json:"timeout_ms,omitzero"`
	Rerun     bool   `json:"rerun,omitzero"`
	Effort    string `json:"effort,omitzero"`

	Scope   []string `json:"scope,omitempty"`
	Message string   `json:"message,omitzero"`
}

// Efforts returns how hard a model can be asked to reason, from the least to the most.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} }

// DirectLLM is the agent that only asks a model, and has no worktree.
const DirectLLM = "direct-llm"

// UsesWorktree reports whether the task needs a repository. Its Agent must be filled in.
func (t Task) UsesWorktree() bool { return t.Command != "" || t.Agent != DirectLLM }

// Check returns what is wrong with the task, or nil.
func (t Task) Check() error {
	switch prompt, command := strings.TrimSpace(t.Prompt) != "", strings.TrimSpace(t.Command) != ""; {
	case prompt && t.Command != "":
		return errors.New("a task has a Prompt or a Command, not both")
	case !prompt && !command:
		return errors.New("a task needs a Prompt or a Command")
	case t.Rerun && !command:
		return errors.New("only a task with a Command can Rerun; an agent's conflict is repaired")
	case slices.ContainsFunc(t.Scope, func(glob string) bool { return !filepath.IsLocal(glob) }):
		return fmt.Errorf("a task's Scope is %q, and must hold globs from the repository's root", t.Scope)
	case t.TimeoutMS < 0:
		return errors.New("a task's Timeout cannot be negative")
	case t.Effort != "" && !slices.Contains(Efforts(), t.Effort):
		return fmt.Errorf("a task's Effort is %q, and must be one of: %s", t.Effort, strings.Join(Efforts(), ", "))
	}
	return nil
}

// Key is a digest of the task, by which a resume finds a thread that it has paid for.
//
// A field that format swarm/1 did not have joins the key only when it is set.
// Otherwise adding one would make every stored run pay again. Message never does: it is no part of the work.
func (t Task) Key() string {
	later := t
	later.Message = ""
	later.Prompt, later.Context, later.Agent, later.Model, later.Files = "", "", "", "", nil
	later.Name, later.Command, later.Verify, later.From, later.ReadOnly, later.TimeoutMS = "", "", "", "", false, 0
	set, _ := Marshal(later) // a Task always encodes
	unset, _ := Marshal(Task{})
	kind := "thread"
	if string(set) != string(unset) {
		kind += string(set)
	}
	return Digest(append([]string{
		kind, t.Name, t.Prompt, t.Command, t.Context, t.Agent, t.Model, t.Verify, t.From,
		strconv.FormatBool(t.ReadOnly), strconv.FormatInt(t.TimeoutMS, 10),
	}, t.Files...)...)
}

// Key is a digest of the query. The model is no part of it: a run may go on with another, and keeps its answers.
func (q *LLMQuery) Key() string {
	return Digest("query", q.SubContext, q.Instruction, string(q.Schema))
}

// Key is a digest of the query.
func (q *RLMQuery) Key() string { return Digest("loop", q.SubContext, q.Task) }

// Digest hashes a list of strings so that no other list gives the same. Logs store its results.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
