package mcp

import (
	"context"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"swarm/internal/text"
	"swarm/internal/ui"
	"swarm/internal/ui/display"
)

// A page of groups fits a model's window.
const (
	groupsInPage = 20
	exampleBytes = 2000
	mostReasons  = 5
)

func (s *server) addReviewTool(mcp *sdk.Server) {
	addTool(s, mcp, s.review, &sdk.Tool{Name: "swarm_review", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
		Description: "Show a run's change with like edits grouped: each group once, with its count, its threads and an example. " +
			"The unusual come first, and the commonest last. It calls no model."})
}

type reviewArgs struct {
	Run  string `json:"run,omitempty" jsonschema:"a run's ID; by default the repository's latest"`
	Skip int    `json:"skip,omitempty" jsonschema:"pass over this many groups, to read the next 20"`
}

type reviewReply struct {
	Run    string `json:"run"`
	Change string `json:"change"`
	ui.Reviewed
	GroupsLeft     int `json:"groups_left,omitzero"`
	UnusualOmitted int `json:"unusual_omitted,omitzero"`
}

func (reviewReply) failed() bool { return false }

func (s *server) review(ctx context.Context, _ *sdk.CallToolRequest, in reviewArgs) (reply, error) {
	stored, err := s.find(ctx, in.Run)
	if err != nil {
		return nil, err
	}
	run, err := ui.Read(stored, display.Options{Brief: true})
	if err != nil {
		return nil, err
	}
	review, err := s.engine.Review(ctx, stored, run.Run, s.Redact)
	if err != nil {
		return nil, err
	}
	out := reviewReply{Run: stored.ID, Change: display.Size(review)}
	first := min(max(in.Skip, 0), len(review.Groups))
	end := min(first+groupsInPage, len(review.Groups))
	out.GroupsLeft, out.UnusualOmitted = len(review.Groups)-end, max(0, len(review.Unusual)-mostThreads)
	review.Groups, review.Unusual = review.Groups[first:end], review.Unusual[:len(review.Unusual)-out.UnusualOmitted]
	out.Reviewed = ui.DescribeReview(review)
	for i, g := range out.Groups {
		out.Groups[i].Example, out.Groups[i].Threads = text.Clip(g.Example, exampleBytes), atMost(g.Threads, mostThreads)
	}
	for id, why := range out.Why {
		out.Why[id] = atMost(why, mostReasons)
	}
	return out, nil
}

// atMost keeps the first n items, and counts the rest in one more.
func atMost(items []string, n int) []string {
	if len(items) <= n {
		return items
	}
	return append(slices.Clone(items[:n]), "… and "+text.Number(len(items)-n)+" more")
}
