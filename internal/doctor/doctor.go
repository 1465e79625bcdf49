// Package doctor looks at what swarm needs from the machine, and says how to
// mend what is missing. It uses no network, and never shows a key.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"swarm/internal/config"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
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
func Examine(ctx context.Context, flags []string) []Finding {
	findings := []Finding{checkGit(ctx)}
	root := ""
	if findings[0].Verdict == OK {
		var repo Finding
		root, repo = checkRepository(ctx)
		findings = append(findings, repo)
	}
	dirs, folders := checkFolders()
	settings, loaded := checkSettings(dirs, root, flags)
	findings = append(findings, folders, loaded, checkSandbox(ctx, settings))
	if root != "" {
		findings = append(findings, checkVerify(settings))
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

func checkRepository(ctx context.Context) (root string, _ Finding) {
	repo, err := worktree.Open(ctx, ".")
	switch {
	case errors.Is(err, worktree.ErrNoRepository):
		return "", Finding{"repository", Absent, "this folder is not in one, and threads need one", "run swarm in a checkout, or: git init"}
	case err != nil:
		return "", Finding{"repository", Broken, err.Error(), "see what git status says here"}
	}
	return repo.Root, Finding{"repository", OK, repo.Root, ""}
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

func checkSandbox(ctx context.Context, settings config.Settings) Finding {
	level, err := sandbox.New(sandbox.Options{Off: settings.NoSandbox}).Level(ctx)
	switch {
	case err != nil:
		return Finding{"sandbox", Broken, "none", err.Error()}
	case level == sandbox.Off:
		return Finding{"sandbox", Weak, "off: commands run with all of your own access", "remove no_sandbox from your config file"}
	case level == sandbox.Landlock:
		return Finding{"sandbox", Weak, "landlock: Landlock and seccomp alone, because user namespaces are forbidden",
			"for the full sandbox: sysctl user.max_user_namespaces=15000, and on Ubuntu kernel.apparmor_restrict_unprivileged_userns=0"}
	}
	return Finding{"sandbox", OK, string(level), ""}
}

func checkVerify(settings config.Settings) Finding {
	if !settings.Verifies() {
		return Finding{"verify", Absent, "no command is set, so work lands untested", "swarm init, or set verify in " + config.RepoFile}
	}
	return Finding{"verify", OK, settings.Verify, ""}
}
