package helper

import (
	"go/build"
	"reflect"
	"slices"
	"testing"
)

// With any other import, every command would wait for the rest of swarm to be initialized.
func TestImportsStayMinimal(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if !slices.Contains([]string{"runtime", "syscall", "unsafe"}, path) {
			t.Errorf("the helper imports %s", path)
		}
	}
}

func TestSpecArrivesWholeOrNotAtAll(t *testing.T) {
	sent := Spec{
		Mounts: []Mount{{Writable, "/a", "/b", 5}}, Loopback: true, Broker: true, Seccomp: "\x00\xff",
		Landlock: Ruleset{1, 2, 1 << 63, []Rule{{"/c", 7}}}, Argv: []string{"sh", ""}, Env: []string{"A=b"}, Dir: "/d",
	}
	data := sent.Encode()
	for n := range len(data) + 1 {
		var got Spec
		if whole := decode(data[:n], got.fields); whole != (n == len(data)) || whole && !reflect.DeepEqual(got, sent) {
			t.Fatalf("%d of %d bytes gave %+v, %v", n, len(data), got, whole)
		}
	}
}
