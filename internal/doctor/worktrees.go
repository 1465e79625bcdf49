package doctor

import (
	"swarm/internal/config"
	"swarm/internal/sandbox"
)

// checkWorktrees says how threads get their files. Either way works, so neither is a warning.
func checkWorktrees(dirs config.Dirs, settings config.Settings) Finding {
	box := sandbox.New(sandbox.Options{Off: settings.NoSandbox})
	defer box.Close() //nolint:errcheck // it has run nothing
	if _, err := box.Overlays(dirs.Cache); err != nil {
		return Finding{"worktrees", OK, "a full checkout for each running thread, with no overlays: " + err.Error(), ""}
	}
	return Finding{"worktrees", OK, "overlays on one shared checkout, which passed a trial here", ""}
}
