package doctor

import (
	"strings"
	"testing"
)

func TestTheAppArmorProfileNamesTheProgram(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for program, want := range map[string]string{"/usr/bin/swarm": `"/usr/bin/swarm"`, "/home/me/go/bin/swarm": `"@{HOME}/go/bin/swarm"`} {
		if got := allowNamespaces(true, program); !strings.Contains(got, "profile swarm "+want+" flags=(unconfined) {\n  userns,\n}") {
			t.Errorf("got %s", got)
		}
	}
}
