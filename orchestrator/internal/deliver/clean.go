package deliver

import (
	"context"
	"errors"
	"slices"
	"strings"

	"swarm/orchestrator/state"
	"swarm/protocol/event"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// CleanBranches deletes the branches of a run whose work the user has or, with force, all of them.
func CleanBranches(ctx context.Context, repo *worktree.Repo, id string, run *state.Run, force bool) (deleted, kept []string, err error) {
	names, err := branchNames(ctx, repo, id)
	if len(names) == 0 || err != nil {
		return nil, nil, err
	}
	held, err := heldCommits(ctx, repo, run, run.Landed)
	for _, commit := range held {
		more, failed := repo.Refs.DeleteBranches(ctx, names, commit, force)
		deleted, err = append(deleted, more...), errors.Join(err, failed)
	}
	if err != nil {
		return deleted, nil, err
	}
	kept, err = branchNames(ctx, repo, id)
	return deleted, kept, err
}

// heldCommits returns usersCommit, and the result of each landing that is in it or still on its own branch.
func heldCommits(ctx context.Context, repo *worktree.Repo, run *state.Run, landings []*event.Landed) ([]string, error) {
	user, err := usersCommit(ctx, repo, run)
	held := []string{user}
	for _, landed := range landings {
		tip, _ := repo.Refs.Resolve(ctx, "refs/heads/"+landed.Branch) // it may be gone
		if !landed.Uncommitted && slices.ContainsFunc([]string{user, tip}, func(tip string) bool {
			stands, failed := holds(ctx, repo, tip, landed)
			err = errors.Join(err, failed)
			return stands
		}) {
			held = append(held, landed.Result)
		}
	}
	return held, err
}

// Forget lets git drop what only a run's log needs: its landed results, and the uncommitted changes that it started from.
func Forget(ctx context.Context, repo *worktree.Repo, id string, run *state.Run) error {
	if run.Origin == nil {
		return nil
	}
	err := repo.Refs.Unpin(ctx, id)
	for _, origin := range append(run.Origins, run.Origin) {
		err = errors.Join(err, checkout.Of(repo).Forget(ctx, startOf(origin)))
	}
	return err
}

// usersCommit is the tip of the branch that a run was for or, if that is gone,
// of the one that the user is on. A checkout of the run's own work to look at
// it does not count. "" means that there is none.
func usersCommit(ctx context.Context, repo *worktree.Repo, run *state.Run) (string, error) {
	if run.Origin != nil && run.Origin.Branch != "" {
		if tip, err := repo.Refs.Resolve(ctx, "refs/heads/"+run.Origin.Branch); tip != "" || err != nil {
			return tip, err
		}
	}
	branch, tip, err := repo.Refs.Head(ctx)
	if (branch == "" || strings.HasPrefix(branch, AllBranches)) && len(run.Landed) == 0 {
		return "", err
	}
	return tip, err
}

func branchNames(ctx context.Context, repo *worktree.Repo, run string) (names []string, err error) {
	branches, err := repo.Refs.Branches(ctx, BranchPrefix(run))
	for _, b := range branches {
		names = append(names, b.Name)
	}
	return names, err
}
