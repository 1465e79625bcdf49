package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"swarm/internal/config"
	"swarm/internal/failure"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/thread"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// CheckVerify names the verify command and, if run is set, has it and setup give their verdict on HEAD, as a run would.
func CheckVerify(ctx context.Context, repo *worktree.Repo, flags []string, run bool) Finding {
	dirs, _ := checkFolders()
	settings, _ := checkSettings(dirs, repo.Root, flags)
	if !settings.Verifies() {
		return Finding{"verify", Absent, "no command is set, so work lands untested", "swarm init, or set verify in " + config.RepoFile}
	}
	_, head, err := repo.Refs.Head(ctx)
	if err == nil && (!run || head == "") {
		return Finding{"verify", OK, settings.Verify + " (not run)", ""}
	}
	began, advice := time.Now(), &notices{}
	var out thread.Outcome
	if err == nil {
		out, err = verdictOn(ctx, repo, dirs, settings, head, advice)
	}
	switch {
	case err != nil:
		return Finding{"verify", Broken, err.Error(), ""}
	case out.Status == event.ThreadDone:
		return Finding{"verify", OK, fmt.Sprintf("%s passed in %s", settings.Verify, time.Since(began).Round(100*time.Millisecond)), ""}
	}
	// Tests that fail by hand too keep nothing from working: mending them may be the task.
	found := Finding{"verify", Weak, settings.Verify + " fails on your last commit: " + out.Error, strings.Join(advice.texts, "\n")}
	if out.SetupFailed {
		found.Detail = out.Error
	}
	if out.SetupFailed || found.Fix != "" {
		found.Verdict = Broken
	}
	found.Detail += "\n" + failure.Excerpt(out.Output, 12)
	found.Fix = cmp.Or(found.Fix, "if it passes by hand, it may need an uncommitted file (.worktreeinclude), or a variable or folder of yours (pass_env and read in "+dirs.Config+")")
	return found
}

func verdictOn(ctx context.Context, repo *worktree.Repo, dirs config.Dirs, settings config.Settings, commit string, events event.Sink) (thread.Outcome, error) {
	grants, err := policy.ParseGrants(settings.Allow)
	if err != nil {
		return thread.Outcome{}, err
	}
	scratch, err := os.MkdirTemp(dirs.Cache, "doctor")
	if err != nil {
		return thread.Outcome{}, err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	local := thread.NewLocal(thread.Options{
		Repo: repo, Settings: settings, Grants: policy.NewRunGrants(grants), Events: events,
		Sandbox: sandbox.New(sandbox.Options{Off: settings.NoSandbox, CacheDir: filepath.Join(dirs.Builds(), repo.Key)}),
		PoolDir: dirs.Worktrees(), ScratchDir: scratch,
	})
	task := protocol.Task{Command: settings.Verify, TimeoutMS: settings.VerifyTimeout.Milliseconds()}
	out, err := local.Run(ctx, thread.Job{Base: commit, Check: true, Task: task}, thread.Host{Events: events})
	return out, errors.Join(cmp.Or(ctx.Err(), err), local.Close())
}

// notices is an event.Sink that keeps only what a run would tell the user.
type notices struct {
	mu    sync.Mutex
	texts []string
}

func (n *notices) Emit(body event.Body) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if notice, ok := body.(*event.Notice); ok {
		n.texts = append(n.texts, notice.Text)
	}
}

func (*notices) Sync() error { return nil }
