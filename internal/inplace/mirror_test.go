package inplace

import (
	"errors"
	"os"
	"testing"
)

// A command's changes reach no file that it was not shown, and none that the user has edited meanwhile.
func TestMirrorAppliesOnlyWhatIsSafe(t *testing.T) {
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	user, err1 := os.OpenRoot(t.TempDir())
	own, err2 := os.OpenRoot(t.TempDir())
	check(err1, err2)
	defer func() { check(user.Close(), own.Close()) }()
	write := func(root *os.Root, name, text string) error { return root.WriteFile(name, []byte(text), 0o644) }
	want := func(root *os.Root, files map[string]string) {
		t.Helper()
		for name, text := range files {
			if got, _ := root.ReadFile(name); string(got) != text {
				t.Errorf("%s holds %q, want %q", name, got, text)
			}
		}
	}
	check(user.MkdirAll(".git", 0o755), user.MkdirAll("dir", 0o755), user.Symlink(".git", ".env.local"),
		write(user, ".git/config", "git"), write(user, ".env", "secret"), write(user, "dir/.env", "secret"), write(user, "both", "old"), write(user, "plain", "old"))

	m := &mirror{dir: own.Name()}
	check(m.refresh(t.Context(), user, own, false))
	want(own, map[string]string{".git/config": "", ".env": "", "plain": "old"})

	check(write(user, "both", "the user's"))
	check(own.RemoveAll("dir"), own.Mkdir(".env.local", 0o755),
		write(own, ".env.local/new", "command"), write(own, ".env", "command"), write(own, "both", "command"), write(own, "plain", "command"))
	if problems := m.apply(own, user, nil); len(problems) != 4 {
		t.Errorf("%d problems: %v", len(problems), problems)
	}
	want(user, map[string]string{".git/new": "", ".env": "secret", "dir/.env": "secret", "both": "the user's", "plain": "command"})

	check(m.refresh(t.Context(), user, own, false))
	want(own, map[string]string{".env": "", ".env.local/new": "", "both": "the user's"})
	check(m.refresh(t.Context(), user, own, true))
	want(own, map[string]string{".env": "secret"})
}
