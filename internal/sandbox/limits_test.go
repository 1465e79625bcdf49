package sandbox

import (
	"strings"
	"testing"
)

func TestBoundaryCapsACommand(t *testing.T) {
	f := newFixture(t, false, nil)
	if size := f.ok(f.thread, "ulimit -Hf; ulimit -u"); strings.Contains(size, "unlimited") {
		t.Errorf("the limits are %q", size)
	}
	if f.level == Seatbelt {
		t.Skip("macOS has no /proc to watch")
	}
	f.box.limits = limits{memory: 30 << 20, processes: 10}
	for script, want := range map[string]string{
		"for i in $(seq 12); do sleep 600 & done; wait":    "over 10 processes",
		`held=$(printf %040000000d 0); sleep 600; : $held`: "over 30 MB",
	} {
		if output, code := f.run(f.thread, script); code != 137 || !strings.Contains(output, want) {
			t.Errorf("%s: exit %d\n%s", script, code, output)
		}
	}
}
