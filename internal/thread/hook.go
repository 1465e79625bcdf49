package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"swarm/internal/awake"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
	"swarm/internal/text"
)

// ErrHookRefused is wrapped by the error of a message that the user's hook does not take.
var ErrHookRefused = errors.New("your commit-msg hook refuses")

const commitHook = "commit-msg"

// CommitHook returns a message as the user's commit-msg hook leaves it. The hook runs in the
// sandbox, and can read the user's checkout, where its tools are. So it is never a thread's copy.
func (l *Local) CommitHook(ctx context.Context, message string) (string, error) {
	hook, err := l.Repo.Hook(ctx, commitHook)
	if hook == "" || err != nil {
		return message, err
	}
	ctx, cancel := awake.WithTimeout(ctx, l.Settings.VerifyTimeout.Duration)
	defer cancel()
	edited, printed := &text.Buffer{Head: outputLimit}, &text.Buffer{Tail: errorLimit}
	c := sandbox.Command{
		Dir: l.Repo.Root, Git: sandbox.Git{Dir: l.Repo.GitDir, Common: l.Repo.CommonDir}, UserTree: true, ReadOnly: true,
		Stdin: strings.NewReader(strings.TrimSpace(message) + "\n"), Stdout: edited, Stderr: printed,
	}
	program, err := l.showHook(&c, hook)
	if err != nil {
		return "", err
	}
	// The sandbox hides who the user is, which a hook that checks a sign-off asks git for.
	name, email, err := l.Repo.Objects.Committer(ctx)
	if err != nil {
		return "", err
	}
	c.Env = append(c.Env, "GIT_CONFIG_PARAMETERS="+gitQuote("user.name="+name)+" "+gitQuote("user.email="+email))
	c.Script = `m=$(mktemp -d)/COMMIT_EDITMSG && cat >"$m" && GIT_EDITOR=: ` + program + ` "$m" >&2 </dev/null && cat "$m"; s=$?; rm -f "$m"; rmdir "${m%/*}" 2>/dev/null; exit $s`
	status, err := l.shell(ctx, c, l.Events)
	if err != nil {
		return "", fmt.Errorf("running your commit-msg hook: %w", err)
	}
	result, _, _ := edited.Parts()
	if status != 0 || strings.TrimSpace(result) == "" {
		return "", fmt.Errorf("%w %q:\n%s", ErrHookRefused, text.Title(message), cmp.Or(printed.End(errorLimit), "it does not say why"))
	}
	return result, nil
}

// gitQuote quotes a setting as git does when it hands -c on to a program.
func gitQuote(setting string) string { return "'" + strings.ReplaceAll(setting, "'", `'\''`) + "'" }

// showHook lets a command see a hook, and returns the shell's word for it. The sandbox hides a git folder's hooks where they are.
func (l *Local) showHook(c *sandbox.Command, hook string) (string, error) {
	file, err := filepath.EvalSymlinks(hook)
	if err != nil {
		return "", err
	}
	if l.Settings.NoSandbox || policy.Within(file, l.Repo.Root) && !policy.Within(file, l.Repo.CommonDir) {
		if !l.Settings.NoSandbox && policy.Within(hook, l.Repo.CommonDir) {
			hook = file
		}
		c.Env = []string{"SWARM_HOOK=" + hook}
		return `"$SWARM_HOOK"`, nil
	}
	const seenAt = ".git-hooks"
	c.Shares = []sandbox.Share{{Path: filepath.Dir(hook), InHome: seenAt}} // a hook often calls the files beside it
	if dir, _ := filepath.EvalSymlinks(filepath.Dir(hook)); filepath.Dir(file) != dir {
		c.Shares = []sandbox.Share{{Path: file, InHome: seenAt + "/" + commitHook}}
	}
	return `"$HOME"/` + seenAt + "/" + commitHook, nil
}
