package gitcmd

import (
	"strings"
	"testing"

	"swarm/internal/gittest"
)

func TestEveryLocalVariableOfGitIsStripped(t *testing.T) {
	names := strings.Fields(gittest.Temp(t).Git("rev-parse", "--local-env-vars"))
	for _, name := range names {
		t.Setenv(name, "inherited")
	}
	last := map[string]string{}
	for _, pair := range environment() {
		name, value, _ := strings.Cut(pair, "=")
		last[name] = value
	}
	for _, name := range names {
		if last[name] == "inherited" {
			t.Errorf("%s reaches git", name)
		}
	}
}
