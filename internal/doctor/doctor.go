// Package doctor looks at what swarm needs from the machine, and says how to
// mend what is missing. It uses no network without a grant, and never shows a key.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/worktree"
)

// Verdict is how a check went.
type Verdict string

// The verdicts. Only Broken keeps swarm from working as it has been set up.
const (
	OK     Verdict = "ok"
	Absent Verdict = "none" // optional, and not there
	Weak   Verdict = "warn"
	Broken Verdict = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitzero"`
}

// Examine checks everything, as seen from the working directory. flags are as config.Given returns them.
// Unless run is set, it only names the verify command.
func Examine(ctx context.Context, flags []string, run bool) []Finding {
	findings := []Finding{checkGit(ctx)}
	var repo *worktree.Repo
	root := ""
	if findings[0].Verdict == OK {
		var found Finding
		if repo, found = checkRepository(ctx); repo != nil {
			defer repo.Close() //nolint:errcheck // only read
			root = repo.Root
		}
		findings = append(findings, found)
	}
	dirs, folders := checkFolders()
	settings, loaded := checkSettings(dirs, root, flags)
	boundary := checkSandbox(ctx, settings)
	findings = append(findings, folders, loaded, boundary, checkWorktrees(dirs, settings))
	if root != "" {
		findings = append(findings, CheckVerify(ctx, repo, flags, run && folders.Verdict != Broken && boundary.Verdict != Broken))
	}
	findings = append(findings, checkModels(settings)...)
	return append(findings, checkAgents(settings)...)
}

func checkGit(ctx context.Context) Finding {
	version, err := worktree.Version(ctx)
	if err != nil {
		return Finding{"git", Broken, err.Error(), "get it from your package manager, or https://git-scm.com/downloads"}
	}
	return Finding{"git", OK, version, ""}
}

func checkRepository(ctx context.Context) (*worktree.Repo, Finding) {
	repo, err := worktree.Open(ctx, ".")
	switch {
	case errors.Is(err, worktree.ErrNoRepository):
		return nil, Finding{"repository", Absent, "this folder is not in one, and threads need one", "run swarm in a checkout, or: git init"}
	case err != nil:
		return nil, Finding{"repository", Broken, err.Error(), "see what git status says here"}
	}
	return repo, Finding{"repository", OK, repo.Root, ""}
}

func checkFolders() (config.Dirs, Finding) {
	dirs, err := config.FindDirs(os.Getenv)
	if err == nil {
		err = errors.Join(writable(dirs.State), writable(dirs.Cache))
	}
	if err != nil {
		return dirs, Finding{"folders", Broken, err.Error(), "set SWARM_HOME to a folder that you can write to"}
	}
	return dirs, Finding{"folders", OK, fmt.Sprintf("runs in %s, worktrees in %s", dirs.State, dirs.Cache), ""}
}

func writable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "doctor")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

// checkSettings falls back on the defaults, so that the other checks can go on.
func checkSettings(dirs config.Dirs, root string, flags []string) (config.Settings, Finding) {
	settings, err := config.Load(config.Sources{UserFile: dirs.Config, RepoRoot: root, Getenv: os.Getenv, Flags: flags})
	if err == nil {
		_, err = policy.ParseGrants(settings.Allow)
	}
	switch {
	case err != nil:
		return config.Defaults(), Finding{"settings", Broken, err.Error(), "correct that; the checks below use the defaults"}
	case len(settings.Notices) > 0:
		return settings, Finding{"settings", Weak, strings.Join(settings.Notices, "\n"), "move the setting to " + dirs.Config}
	}
	return settings, Finding{"settings", OK, "your own go in " + dirs.Config, ""}
}
