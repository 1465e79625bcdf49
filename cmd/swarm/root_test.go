package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s --help shows no example of it", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(new(app).root())
}

func TestHelpIsGrouped(t *testing.T) {
	root := new(app).root()
	if !root.AllChildCommandsHaveGroup() || !strings.Contains(root.UsageString(), "Get started:\n  demo ") {
		t.Errorf("a command has no group:\n%s", root.UsageString())
	}
	for _, cmd := range root.Commands() {
		help := cmd.UsageString()
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if n := len(regexp.MustCompile(`(?m)^  (-., |    )--`+f.Name+` `).FindAllString(help, -1)); n != 1 && !f.Hidden {
				t.Errorf("%s lists --%s %d times", cmd.Name(), f.Name, n)
			}
		})
		if own, _, _ := strings.Cut(help[strings.Index(help, "Flags:"):], "\n\n"); strings.Count(own, "\n") > 2*fewFlags {
			t.Errorf("%s has too many flags in no group:\n%s", cmd.Name(), own)
		}
	}
}
