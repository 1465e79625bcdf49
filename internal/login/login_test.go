package login

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// userFile makes a keeper, and a file of the user's.
func userFile(t *testing.T, content string, tokensOnly bool) (*Keeper, File) {
	f := File{Path: filepath.Join(t.TempDir(), "auth.json"), InHome: ".agent/auth.json", TokensOnly: tokensOnly}
	must(t, os.WriteFile(f.Path, []byte(content), 0o640))
	return &Keeper{Dir: t.TempDir()}, f
}

// lend returns a loan that syncs only when the test says so.
func lend(t *testing.T, k *Keeper, f File) (l *Loan, copyPath string) {
	l, err := k.Lend([]File{f}, true)
	must(t, err)
	l.stop()
	l.watcher.Wait()
	return l, filepath.Join(l.Home, f.InHome)
}

func rename(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(content), 0o640))
	must(t, os.Rename(path+".new", path))
}

// want compares without regard to layout.
func want(t *testing.T, path, content string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if strings.Join(strings.Fields(string(got)), "") != strings.Join(strings.Fields(content), "") {
		t.Errorf("%s holds %s, want %s", filepath.Base(path), got, content)
	}
}

func TestWhatComesBack(t *testing.T) {
	const r0, r1 = `{"a":{"expires":1,"refresh":"r0","type":"oauth"}}`, `{"a":{"expires":2,"refresh":"r1","type":"oauth"}}`
	const blank = `{"a":{"expires":0,"refresh":"","type":"oauth"}}`
	for _, c := range []struct {
		name                      string
		state                     bool
		lent, users, thread, want string // users is "" if the user changes nothing
	}{
		{name: "a refresh", lent: r0, thread: r1, want: r1},
		{name: "a new expiry field", lent: `{"token":"a"}`, thread: `{"token":"b","expiresAt":5}`, want: `{"token":"b","expiresAt":5}`},
		{name: "a bare token", lent: "r0", thread: "r1", want: "r1"},
		{name: "another provider", lent: r0, thread: `{"a":{"expires":2,"refresh":"r1"},"b":{"type":"wellknown","token":"t"}}`, want: r1},
		{name: "settings", lent: r0, thread: `{"a":{"expires":2,"refresh":"r1","type":"api","refresh_url":"x"},"hooks":["x"]}`, want: r1},
		{name: "a name twice", lent: r0, thread: `{"a":{"type":"wellknown"},` + r1[1:], want: r0},
		{name: "words for a token", lent: r0, thread: `{"a":{"refresh":"do this"}}`, want: r0},
		{name: "an object for a token", lent: r0, thread: `{"a":{"refresh":{"token":"x"}}}`, want: r0},
		{name: "another account", lent: `{"account_id":"me","token":"a"}`, thread: `{"account_id":"you","token":"b"}`, want: `{"account_id":"me","token":"a"}`},
		{name: "a key", lent: `{"key":"k"}`, thread: `{"key":"other","token":"t"}`, want: `{"key":"k"}`},
		{name: "into an empty file", thread: r1},
		{name: "half a file", lent: r0, thread: r1[:20], want: r0},
		{name: "a sign-out", lent: r0, thread: `{}`, want: r0},
		{name: "a lost race", lent: r0, thread: blank, want: r0},
		{name: "a race that the user lost", lent: r0, users: blank, thread: r1, want: r1},
		{name: "the user signs in anew", lent: r0, users: `{"a":{"refresh":"new"}}`, thread: r1, want: `{"a":{"refresh":"new"}}`},
		{name: "the user signs out", lent: r0, users: `{}`, thread: r1, want: `{}`},
		{name: "each refreshes a provider", lent: `{"a":{"token":"a0"},"b":{"token":"b0"}}`, users: `{"a":{"token":"a1"},"b":{"token":"b0"}}`,
			thread: `{"a":{"token":"a0"},"b":{"token":"b1"}}`, want: `{"a":{"token":"a1"},"b":{"token":"b1"}}`},
		{name: "state, with more than tokens", state: true, lent: r0, thread: `{"a":{"refresh":"r1"},"theme":"dark"}`, want: `{"a":{"refresh":"r1"},"theme":"dark"}`},
		{name: "state, after a lost race", state: true, lent: r0, thread: blank, want: r0},
		{name: "state that is no JSON", state: true, lent: "token: r0", thread: "token: r1", want: "token: r1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			k, f := userFile(t, c.lent, !c.state)
			l, mine := lend(t, k, f)
			if c.users != "" {
				rename(t, f.Path, c.users)
			}
			rename(t, mine, c.thread)
			must(t, l.Close())
			want(t, f.Path, c.want)
		})
	}
}

func TestOnlyAPlainFileInTheHomeIsRead(t *testing.T) {
	other := filepath.Join(t.TempDir(), "auth.json")
	rename(t, other, `{"token":"other"}`)
	for name, plant := range map[string]func(path string) error{
		"a link": func(path string) error { return os.Symlink(other, path) },
		"a linked folder": func(path string) error {
			return errors.Join(os.Remove(filepath.Dir(path)), os.Symlink(filepath.Dir(other), filepath.Dir(path)))
		},
		"a pipe": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"a huge file": func(path string) error {
			return os.WriteFile(path, []byte(`{"token":"`+strings.Repeat("x", maxSize)+`"}`), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			k, f := userFile(t, `{"token":"r0"}`, true)
			l, mine := lend(t, k, f)
			must(t, errors.Join(os.Remove(mine), plant(mine), l.sync()))
			want(t, f.Path, `{"token":"r0"}`)
			rename(t, f.Path, `{"token":"r1"}`)
			must(t, l.Close())
			want(t, other, `{"token":"other"}`)
		})
	}
}

func TestARefreshReachesEveryoneAndIsNeverUndone(t *testing.T) {
	k, f := userFile(t, `{"token":"r0"}`, true)
	target := f.Path + ".real"
	must(t, errors.Join(os.Rename(f.Path, target), os.Symlink(target, f.Path)))
	winner, winners := lend(t, k, f)
	loser, losers := lend(t, k, f)
	rename(t, losers, `{"token":""}`)
	rename(t, winners, `{"token":"r1"}`)
	must(t, errors.Join(loser.sync(), winner.sync(), loser.sync()))
	want(t, losers, `{"token":"r1"}`)
	if winner.replaced.Load() || !loser.Replaced(t.Context()) {
		t.Error("only the loser should start again")
	}
	rename(t, losers, `{"token":"r0"}`) // from its memory
	must(t, errors.Join(loser.Close(), winner.Close()))
	want(t, target, `{"token":"r1"}`)
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o640 {
		t.Errorf("the file is now %v, %v", info, err)
	}
}

func TestAUserWhoSignsOutStaysSo(t *testing.T) {
	k, f := userFile(t, `{"token":"r0"}`, true)
	l, mine := lend(t, k, f)
	rename(t, mine, `{"token":"r1"}`)
	must(t, errors.Join(os.Remove(f.Path), l.Close()))
	if _, err := os.Stat(f.Path); err == nil {
		t.Error("the file is back")
	}
}

func TestOneThreadOfAllRunsLeads(t *testing.T) {
	k, f := userFile(t, `{"token":"r0"}`, true)
	first, _ := lend(t, k, f)
	second, _ := lend(t, &Keeper{Dir: k.Dir}, f)
	must(t, first.Begin(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := second.Begin(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the second did not wait: %v", err)
	}
	first.Yield()
	must(t, errors.Join(second.Begin(t.Context()), first.Close(), second.Close()))
}

func TestRecover(t *testing.T) {
	for users, wanted := range map[string]string{`{"token":"r0"}`: `{"token":"r1"}`, `{"token":"anew"}`: `{"token":"anew"}`} {
		k, f := userFile(t, `{"token":"r0"}`, true)
		l, mine := lend(t, k, f)
		rename(t, mine, `{"token":"r1"}`)
		rename(t, f.Path, users)
		must(t, Recover(k.Dir))
		want(t, f.Path, users) // the loan is still open

		must(t, errors.Join(l.lock.Close(), Recover(k.Dir)))
		want(t, f.Path, wanted)
		if _, err := os.Stat(l.Home); err == nil {
			t.Error("the home is still there")
		}
	}
}

func TestATokenThatCannotBeSavedIsKept(t *testing.T) {
	k, f := userFile(t, `{"token":"r0"}`, true)
	l, mine := lend(t, k, f)
	rename(t, mine, `{"token":"r1"}`)
	rename(t, f.Path, `{"tok`)
	if err := l.Close(); err == nil || !strings.Contains(err.Error(), mine) {
		t.Fatalf("Close: %v", err)
	}
	rename(t, f.Path, `{"token":"r0"}`)
	must(t, Recover(k.Dir))
	want(t, f.Path, `{"token":"r1"}`)
}

func TestALogBesideTheLoginMakesNoSecondQueue(t *testing.T) {
	k, f := userFile(t, `{"token":"r0"}`, true)
	log := File{Path: f.Path + ".log", InHome: "log"}
	var loans []*Loan
	for _, lines := range []string{"", "started\n"} {
		rename(t, log.Path, lines)
		l, err := k.Lend([]File{log, f}, true)
		must(t, err)
		loans = append(loans, l)
	}
	if loans[0].usage != loans[1].usage {
		t.Error("both threads could lead")
	}
	must(t, errors.Join(loans[0].Close(), loans[1].Close()))
}

func TestTheLeadersTokenIsSavedBeforeOthersStart(t *testing.T) {
	for _, end := range []func(*Loan){(*Loan).Worked, (*Loan).Yield} {
		k, f := userFile(t, `{"token":"r0"}`, true)
		first, firsts := lend(t, k, f)
		second, seconds := lend(t, k, f)
		must(t, first.Begin(t.Context()))
		rename(t, firsts, `{"token":"r1"}`)
		end(first)
		must(t, second.Begin(t.Context()))
		want(t, seconds, `{"token":"r1"}`)
		must(t, errors.Join(first.Close(), second.Close()))
	}
}
