// Package plan runs Go code in a runtime process, and answers the calls that it makes.
//
// protocol.Calls declares the calls, and [Host.Accept] answers them. They
// arrive one at a time, and each is started before the next is read, so the
// engine sees them in the order in which the code made them.
package plan

import (
	"context"
	"fmt"
	"slices"

	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/orchestrator/internal/mergeq"
	"swarm/orchestrator/internal/schedule"
	"swarm/protocol"
	"swarm/worktree"
)

// Host is the parts of a session that a plan's calls use.
type Host struct {
	*schedule.Scheduler
	Queue  *mergeq.Queue
	Models *llm.Client
	// Recurse returns the query that RLMQuery is, for code at this depth. A plan is at depth 0.
	Recurse func(m *protocol.RLMQuery, depth int) schedule.Query
}

// Wait returns the answer to a call that has been started.
type Wait func() protocol.Response

// Answered is the Wait of a call whose answer is known.
func Answered(r protocol.Response) Wait { return func() protocol.Response { return r } }

// WaitFor makes a Wait of a function that returns one type of answer.
func WaitFor[R protocol.Response](wait func() R) Wait {
	return func() protocol.Response { return wait() }
}

// Accept starts a call, which is cancelled when ctx ends. It does not block.
func (h *Host) Accept(ctx context.Context, request protocol.Request) Wait {
	return h.accept(ctx, request, func(string) bool { return false })
}

// AcceptFromModel is Accept for code that a model wrote. Like its tools, that needs the secrets grant to read a secret-like file.
func (h *Host) AcceptFromModel(ctx context.Context, request protocol.Request) Wait {
	granted := slices.Contains(h.Meta.Grants, string(policy.Secrets))
	return h.accept(ctx, request, func(path string) bool { return !granted && policy.IsSecret(path) })
}

func (h *Host) accept(ctx context.Context, request protocol.Request, hidden func(path string) bool) Wait {
	// A call reads the result as it is when the call arrives.
	var head string
	if effect := protocol.KindOf(request).Effect; effect == protocol.Reads || effect == protocol.Runs {
		var err error
		if head, err = h.Branches.Head(); err != nil {
			return Answered(protocol.Fail(request, err))
		}
	}
	switch m := request.(type) {
	case *protocol.LLMQuery:
		return WaitFor(h.Query(ctx, h.Plain(m)))
	case *protocol.RLMQuery:
		return WaitFor(h.Query(ctx, h.Recurse(m, 0)))
	case *protocol.ThreadRequest:
		return WaitFor(h.Thread(ctx, m.Task).Wait)
	case *protocol.MergeRequest:
		return WaitFor(h.Queue.Merge(ctx, m))
	case *protocol.DiscardRequest:
		return Answered(&protocol.DiscardResult{Answer: protocol.AnswerOf(h.Discard(m.Threads))})
	case *protocol.ShellRequest:
		return WaitFor(h.Shell(ctx, m.Command, head))
	case *protocol.DiffRequest:
		return WaitFor(h.Diff(ctx, m.Thread))
	case *protocol.FilesRequest:
		return func() protocol.Response {
			files, err := h.Repo.Objects.Files(ctx, head, m.Globs)
			return &protocol.FilesResult{Answer: protocol.AnswerOf(err), Files: files}
		}
	case *protocol.ReadRequest:
		return func() protocol.Response {
			path, content, err := h.Repo.Objects.Follow(ctx, head, m.Path)
			if err == nil && (hidden(path) || hidden(m.Path)) {
				content, err = nil, fmt.Errorf("%s looks like a secret, and reading it needs --allow secrets", m.Path)
			}
			return &protocol.ReadResult{Answer: protocol.AnswerOf(err), Content: string(content)}
		}
	case *protocol.GrepRequest:
		return func() protocol.Response {
			found, err := h.Repo.Search.Grep(ctx, head, m.Pattern, m.Globs)
			found = slices.DeleteFunc(found, func(match worktree.Match) bool { return hidden(match.Path) })
			matches := make([]protocol.Match, len(found))
			for i, match := range found {
				matches[i] = protocol.Match(match)
			}
			return &protocol.GrepResult{Answer: protocol.AnswerOf(err), Matches: matches}
		}
	}
	return Answered(protocol.Fail(request, fmt.Errorf("swarm cannot answer a %s", request.Type())))
}

// Plain returns the query that one call to the sub-model answers.
func (h *Host) Plain(m *protocol.LLMQuery) schedule.Query {
	return schedule.Query{
		Digest: m.Key(), Instruction: m.Instruction, ContextBytes: len(m.SubContext),
		Ask: func(ctx context.Context, _ string) (string, error) {
			return h.Models.Query(ctx, llm.Query{
				Model: h.Settings.SubModel, Context: m.SubContext, Instruction: m.Instruction, Schema: m.Schema, Meter: h.Host("").Meter,
			})
		},
	}
}
