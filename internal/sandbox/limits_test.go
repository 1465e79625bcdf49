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

func TestBoundaryEndsACommandThatFillsAFolderInMemory(t *testing.T) {
	f := newFixture(t, false, nil)
	if f.level != Namespaces {
		t.Skip("this level keeps no folder in memory")
	}
	f.box.limits, f.thread.Scratch = limits{memory: 100 << 20, processes: 100}, t.TempDir()
	f.ok(f.thread, "head -c 5000000 /dev/zero > ~/small && head -c 30000000 /dev/zero > $TMPDIR/large")
	for _, dir := range []string{"$HOME", "/var/tmp", "/dev/shm"} {
		for _, then := range []string{"true", "sleep 600"} {
			script := "head -c 30000000 /dev/zero > " + dir + "/large; " + then
			if output, code := f.run(f.thread, script); code != 137 || !strings.Contains(output, "which is kept in memory") {
				t.Errorf("%s: exit %d\n%s", script, code, output)
			}
		}
	}
}
