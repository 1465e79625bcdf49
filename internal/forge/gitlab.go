package forge

import (
	"context"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

type gitLab struct {
	*gitlab.Client
	project string
}

func newGitLab(s Site, token string, client *http.Client) (Forge, error) {
	c, err := gitlab.NewClient(token, gitlab.WithBaseURL(s.Server), gitlab.WithHTTPClient(client), gitlab.WithoutRetries())
	return gitLab{c, s.Project}, err
}

func (g gitLab) Find(ctx context.Context, branch string) (int, error) {
	found, _, err := g.MergeRequests.ListProjectMergeRequests(g.project, &gitlab.ListProjectMergeRequestsOptions{SourceBranch: &branch, State: new("opened")}, gitlab.WithContext(ctx))
	for _, m := range found {
		if m.SourceBranch == branch && m.SourceProjectID == m.TargetProjectID {
			return int(m.IID), nil
		}
	}
	return 0, err
}

func (g gitLab) Open(ctx context.Context, c Content) (Request, error) {
	return gitLabRequest(g.MergeRequests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		SourceBranch: &c.Branch, TargetBranch: &c.Base, Title: new(drafted(c.Draft, gitLabDraft, c.Title)), Description: &c.Body,
	}, gitlab.WithContext(ctx)))
}

func (g gitLab) update(ctx context.Context, number int, change gitlab.UpdateMergeRequestOptions) error {
	_, _, err := g.MergeRequests.UpdateMergeRequest(g.project, int64(number), &change, gitlab.WithContext(ctx))
	return err
}

func (g gitLab) Update(ctx context.Context, r Request, c Content) error {
	return g.update(ctx, r.Number, gitlab.UpdateMergeRequestOptions{TargetBranch: &c.Base, Title: unlessEmpty(drafted(r.Draft, gitLabDraft, c.Title)), Description: &c.Body})
}

func (g gitLab) Label(ctx context.Context, number int, labels []string) error {
	return g.update(ctx, number, gitlab.UpdateMergeRequestOptions{AddLabels: new(gitlab.LabelOptions(labels))})
}

func (g gitLab) SetOpen(ctx context.Context, number int, open bool) error {
	change := "close"
	if open {
		change = "reopen"
	}
	return g.update(ctx, number, gitlab.UpdateMergeRequestOptions{StateEvent: &change})
}

func (g gitLab) Get(ctx context.Context, number int) (Request, error) {
	return gitLabRequest(g.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx)))
}

func gitLabRequest(m *gitlab.MergeRequest, _ *gitlab.Response, err error) (Request, error) {
	if err != nil {
		return Request{}, err
	}
	r := Request{Number: int(m.IID), URL: m.WebURL, State: State(m.State), Draft: m.Draft, Conflicts: m.HasConflicts, Commit: m.SHA, checks: NoChecks}
	r.Title, r.Body = strings.TrimPrefix(m.Title, gitLabDraft), m.Description
	if r.State != Merged && r.State != Closed {
		r.State = Opened
	}
	if m.HeadPipeline != nil {
		r.checks = checksOf(m.HeadPipeline.Status)
	}
	return r, nil
}

func (g gitLab) Progress(ctx context.Context, r Request) (Checks, Review, error) {
	approvals, _, err := g.MergeRequestApprovals.GetConfiguration(g.project, int64(r.Number), gitlab.WithContext(ctx))
	if err != nil {
		return "", "", err
	}
	reviewers, _, err := g.MergeRequests.GetMergeRequestReviewers(g.project, int64(r.Number), gitlab.WithContext(ctx))
	for _, reviewer := range reviewers {
		if reviewer.State == "requested_changes" {
			return r.checks, ChangesRequested, nil
		}
	}
	if len(approvals.ApprovedBy) > 0 && approvals.ApprovalsLeft == 0 {
		return r.checks, Approved, err
	}
	return r.checks, NoReview, err
}
