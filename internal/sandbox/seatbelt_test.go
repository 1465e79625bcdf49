package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// This checks the profile's text. What macOS makes of it, the boundary's tests show there.
func TestSeatbeltProfile(t *testing.T) {
	const tree = `/no/such") (allow default`
	v := &view{
		command: Command{Argv: []string{"make"}},
		entries: []entry{{source: tree, writable: true}},
		covers:  []entry{{source: "/stand-in", target: tree + "/.env"}},
	}
	profile := func() string {
		argv := seatbeltArgv(v)
		if !slices.Contains(argv, "P1="+tree) || argv[len(argv)-1] != "make" {
			t.Errorf("got %q", argv)
		}
		return argv[slices.Index(argv, "-p")+1]
	}
	text := profile()
	if strings.Contains(text, "allow default") || strings.Contains(text, "(remote ip)") || strings.Count(text, "deny file-write-unlink") != 2 ||
		!regexp.MustCompile(`\(deny file-read-data file-write\* \(subpath \(param "P\d+"\)\)\)\n$`).MatchString(text) {
		t.Errorf("got\n%s", text)
	}
	if v.network = true; !strings.Contains(profile(), "(remote ip)") {
		t.Error("the network grant opens nothing")
	}
}
