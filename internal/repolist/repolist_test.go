package repolist

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/text"
)

func TestRead(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	for _, name := range []string{"lists/beside", "my shop", "lists/both", "both"} {
		if err := os.MkdirAll(name, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	read := func(content []byte) string {
		if err := os.WriteFile("lists/repos", content, 0o644); err != nil {
			t.Fatal(err)
		}
		repos, err := Read("lists/repos")
		return strings.ReplaceAll(fmt.Sprint(repos, err), dir, "")
	}
	const list = "# ours\n\nhttps://u:secret@host.example/a/b.git  # the API\n  git@host.example:a/c#d\n\"my shop\"\n~/my shop/\nbeside\u00a0\nhttps://host.example/a/b"
	const want = "[{https://host.example/a/b.git https://u:secret@host.example/a/b.git} {git@host.example:a/c#d git@host.example:a/c#d} {/my shop } {/lists/beside }] <nil>"
	for _, saved := range [][]byte{
		[]byte(list), []byte("\ufeff" + strings.ReplaceAll(list, "\n", "\r\n")), []byte(strings.ReplaceAll(list, "\n", "\r")), text.EncodeLike([]byte("\xff\xfe"), list),
	} {
		if got := read(saved); got != want {
			t.Errorf("%.30q gave %s", saved, got)
		}
	}
	for content, want := range map[string]string{"both": "may be /both or /lists/both", `"no #2" # old`: "{/no #2 }", "# none": "names 0 repositories", "a\x00b\x00": "not text"} {
		if got := read([]byte(content)); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", content, got)
		}
	}
}
