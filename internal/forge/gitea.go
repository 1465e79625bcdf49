package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

type giteaForge struct {
	client      *gitea.Client
	owner, name string
}

func newGitea(s Site, owner, name, token string, client *http.Client) (Forge, error) {
	c, err := gitea.NewClient(s.Server, gitea.SetToken(token), gitea.SetHTTPClient(client), gitea.SetGiteaVersion(""))
	return giteaForge{c, owner, name}, err
}

// in returns the client, which keeps its context.
func (g giteaForge) in(ctx context.Context) *gitea.Client {
	g.client.SetContext(ctx)
	return g.client
}

// allPages returns a whole list. Some lists name no next page, and a server may make its pages shorter than asked.
func allPages[T any](list func(gitea.ListOptions) ([]T, *gitea.Response, error)) (all []T, err error) {
	for page, full := 1, 1; ; page++ {
		items, _, err := list(gitea.ListOptions{Page: page, PageSize: 50})
		if all = append(all, items...); err != nil || len(items) < full {
			return all, err
		}
		full = len(items)
	}
}

// Find lists every open request, since Gitea ignores a filter by branch.
func (g giteaForge) Find(ctx context.Context, branch string) (int, error) {
	open, err := allPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.in(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen})
	})
	for _, p := range open {
		if p.Head != nil && p.Base != nil && p.Head.Ref == branch && p.Head.RepoID == p.Base.RepoID {
			return int(p.Index), nil
		}
	}
	return 0, err
}

func (g giteaForge) Open(ctx context.Context, c Content) (Request, error) {
	return giteaRequest(g.in(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{
		Head: c.Branch, Base: c.Base, Title: drafted(c.Draft, giteaDraft, c.Title), Body: c.Body,
	}))
}

func (g giteaForge) Update(ctx context.Context, r Request, c Content) error {
	_, _, err := g.in(ctx).EditPullRequest(g.owner, g.name, int64(r.Number), gitea.EditPullRequestOption{Title: drafted(r.Draft, giteaDraft, c.Title), Body: &c.Body, Base: c.Base})
	return err
}

func (g giteaForge) Label(ctx context.Context, number int, names []string) error {
	labels, err := allPages(func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.in(ctx).ListRepoLabels(g.owner, g.name, gitea.ListLabelsOptions{ListOptions: page})
	})
	if err != nil {
		return err
	}
	shared, _ := allPages(func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) { // the owner may be no organisation
		return g.client.ListOrgLabels(g.owner, gitea.ListOrgLabelsOptions{ListOptions: page})
	})
	labels = append(labels, shared...)
	var ids []int64
	for _, name := range names {
		i := slices.IndexFunc(labels, func(l *gitea.Label) bool { return l.Name == name })
		if i < 0 {
			made, _, err := g.client.CreateLabel(g.owner, g.name, gitea.CreateLabelOption{Name: name, Color: "#ededed"})
			if err != nil {
				return err
			}
			i, labels = len(labels), append(labels, made)
		}
		ids = append(ids, labels[i].ID)
	}
	_, _, err = g.client.AddIssueLabels(g.owner, g.name, int64(number), gitea.IssueLabelsOption{Labels: ids})
	return err
}

func (g giteaForge) SetOpen(ctx context.Context, number int, open bool) error {
	state := gitea.StateClosed
	if open {
		state = gitea.StateOpen
	}
	_, _, err := g.in(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{State: &state})
	return err
}

func (g giteaForge) Get(ctx context.Context, number int) (Request, error) {
	return giteaRequest(g.in(ctx).GetPullRequest(g.owner, g.name, int64(number)))
}

func giteaRequest(p *gitea.PullRequest, _ *gitea.Response, err error) (Request, error) {
	if err != nil {
		return Request{}, err
	}
	r := Request{Number: int(p.Index), URL: p.HTMLURL, State: State(p.State), Draft: p.Draft, Title: strings.TrimPrefix(p.Title, giteaDraft), Body: p.Body}
	if p.HasMerged {
		r.State = Merged
	}
	if r.Conflicts = r.State == Opened && !p.Mergeable && !p.Draft; p.Head != nil { // no draft is mergeable
		r.Commit = p.Head.Sha
	}
	return r, nil
}

func (g giteaForge) Progress(ctx context.Context, r Request) (Checks, Review, error) {
	checks, said := NoChecks, verdicts{}
	statuses, _, err := g.in(ctx).GetCombinedStatus(g.owner, g.name, r.Commit)
	if err != nil {
		return "", "", err
	}
	if len(statuses.Statuses) > 0 {
		checks = checksOf(string(statuses.State))
	}
	reviews, err := allPages(func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.client.ListPullReviews(g.owner, g.name, int64(r.Number), gitea.ListPullReviewsOptions{ListOptions: page})
	})
	for _, review := range reviews {
		verdict, is := map[gitea.ReviewStateType]Review{gitea.ReviewStateApproved: Approved, gitea.ReviewStateRequestChanges: ChangesRequested}[review.State]
		if is && !review.Dismissed && review.Reviewer != nil {
			said[review.Reviewer.ID] = verdict
		}
	}
	return checks, said.sum(), err
}
