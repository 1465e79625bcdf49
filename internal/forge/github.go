package forge

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/go-github/v93/github"
)

type gitHub struct {
	*github.Client
	owner, name string
}

func newGitHub(s Site, owner, name, token string, client *http.Client) (Forge, error) {
	options := []github.ClientOptionsFunc{github.WithHTTPClient(client), github.WithAuthToken(token), github.WithDisableRateLimitCheck()}
	if s.host() != "github.com" {
		options = append(options, github.WithEnterpriseURLs(s.Server, s.Server))
	}
	c, err := github.NewClient(options...)
	return gitHub{c, owner, name}, err
}

func (g gitHub) Find(ctx context.Context, branch string) (int, error) {
	found, _, err := g.PullRequests.List(ctx, g.owner, g.name, &github.PullRequestListOptions{State: "open", Head: g.owner + ":" + branch})
	for _, p := range found {
		if p.GetHead().GetRef() == branch {
			return p.GetNumber(), nil
		}
	}
	return 0, err
}

func (g gitHub) Open(ctx context.Context, c Content) (Request, error) {
	p, _, err := g.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Head: c.Branch, Base: c.Base, Title: &c.Title, Body: &c.Body, Draft: &c.Draft})
	return gitHubRequest(p), err
}

func (g gitHub) Update(ctx context.Context, r Request, c Content) error {
	_, _, err := g.PullRequests.Edit(ctx, g.owner, g.name, r.Number, &github.PullRequest{Title: unlessEmpty(c.Title), Body: &c.Body, Base: &github.PullRequestBranch{Ref: &c.Base}})
	return err
}

func (g gitHub) Label(ctx context.Context, number int, labels []string) error {
	_, _, err := g.Issues.AddLabelsToIssue(ctx, g.owner, g.name, number, labels)
	return err
}

func (g gitHub) SetOpen(ctx context.Context, number int, open bool) error {
	state := Closed
	if open {
		state = Opened
	}
	_, _, err := g.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{State: new(string(state))})
	return err
}

func (g gitHub) Get(ctx context.Context, number int) (Request, error) {
	p, _, err := g.PullRequests.Get(ctx, g.owner, g.name, number)
	return gitHubRequest(p), err
}

func gitHubRequest(p *github.PullRequest) Request {
	r := Request{
		Number: p.GetNumber(), URL: p.GetHTMLURL(), State: State(p.GetState()), Draft: p.GetDraft(),
		Conflicts: p.GetMergeableState() == "dirty", Commit: p.GetHead().GetSHA(), Title: p.GetTitle(), Body: p.GetBody(),
	}
	if p.GetMerged() {
		r.State = Merged
	}
	return r
}

func (g gitHub) Progress(ctx context.Context, r Request) (Checks, Review, error) {
	checks, said, page := NoChecks, verdicts{}, github.ListOptions{PerPage: 100}
	// CI reports either as statuses or as check runs.
	statuses, _, err := g.Repositories.GetCombinedStatus(ctx, g.owner, g.name, r.Commit, nil)
	if err != nil {
		return "", "", err
	}
	if statuses.GetTotalCount() > 0 { // with none, it says "pending"
		checks = checksOf(statuses.GetState())
	}
	for run, err := range g.Checks.ListCheckRunsForRefIter(ctx, g.owner, g.name, r.Commit, &github.ListCheckRunsOptions{ListOptions: page}) {
		if err != nil {
			return "", "", err
		}
		checks = worse(checks, checksOf(cmp.Or(run.GetConclusion(), run.GetStatus())))
	}
	for review, err := range g.PullRequests.ListReviewsIter(ctx, g.owner, g.name, r.Number, &page) {
		if err != nil {
			return "", "", err
		}
		if verdict, is := map[string]Review{"APPROVED": Approved, "CHANGES_REQUESTED": ChangesRequested, "DISMISSED": NoReview}[review.GetState()]; is {
			said[review.GetUser().GetID()] = verdict
		}
	}
	return checks, said.sum(), nil
}
