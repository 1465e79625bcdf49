package config

import (
	"errors"

	"github.com/spf13/pflag"
)

// Commits are the settings, beside Squash, that say what the landed commits are. Only flags set them.
type Commits struct {
	// ByThread makes a commit of each thread, and not of each merge.
	ByThread bool `toml:"-"`
	// Message, if set, is that of the only commit.
	Message string `toml:"-"`
	Signoff bool   `toml:"-"`
	NoHook  bool   `toml:"-"`
}

func (s *Settings) addCommitFlags(f *pflag.FlagSet) {
	f.Var(historyFlag{s}, "history", "land a commit for each of the `merges` that passed verify, or of the threads")
	f.StringVarP(&s.Message, "message", "m", "", "land one commit, with this `message`")
	f.BoolVar(&s.Squash, "squash", s.Squash, "land one commit, with a message of swarm's")
	f.BoolVar(&s.Signoff, "signoff", false, "add your Signed-off-by to each commit that lands")
	f.BoolVar(&s.NoHook, "no-hook", false, "do not run your commit-msg hook")
}

// historyFlag overrides a --squash or a -m that came before it, as the run's own flags do in a landing.
type historyFlag struct{ *Settings }

func (historyFlag) Type() string { return "string" }

func (h historyFlag) String() string {
	if h.ByThread {
		return "threads"
	}
	return "merges"
}

func (h historyFlag) Set(value string) error {
	if value != "merges" && value != "threads" {
		return errors.New("it must be merges or threads")
	}
	h.ByThread, h.Squash, h.Message = value == "threads", false, ""
	return nil
}
