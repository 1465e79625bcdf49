package deliver

import (
	"context"
	"strings"

	"swarm/orchestrator/state"
	"swarm/worktree"
	"swarm/worktree/checkout"
)

// CleanBranches deletes the branches of a run that the user's branch holds or, with force, all of them.
func CleanBranches(ctx context.Context, repo *worktree.Repo, id string, run *state.Run, force bool) (deleted, kept []string, err error) {
	names, err := branchNames(ctx, repo, id)
	if len(names) == 0 || err != nil {
		return nil, nil, err
	}
	user, err := usersCommit(ctx, repo, run)
	if err == nil && (user != "" || force) {
		deleted, err = repo.Refs.DeleteBranches(ctx, names, user, force)
	}
	if err != nil {
		return deleted, nil, err
	}
	kept, err = branchNames(ctx, repo, id)
	return deleted, kept, err
}

// Forget lets git drop the uncommitted changes that a run started from.
func Forget(ctx context.Context, repo *worktree.Repo, run *state.Run) error {
	if run.Origin == nil {
		return nil
	}
	return checkout.Of(repo).Forget(ctx, startOf(run.Origin))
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
