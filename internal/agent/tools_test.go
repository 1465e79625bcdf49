package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"swarm/protocol/event"
)

// use makes one call, and returns what the model was told.
func (b *bench) use() string {
	b.t.Helper()
	_, err := b.attempt()
	b.check(err)
	return b.server.Requests()[1].Last
}

func TestWhatToolsTellTheModel(t *testing.T) {
	files := map[string]string{
		"a.go": "package a\r\n\r\nfunc One() {}\r\nfunc Two() {}\r\n", "sub/b.txt": "func Three\n", "empty": "",
		"long": strings.Repeat("123456789\n", 5000), "wide": strings.Repeat("x", 100_000), "bin": "func\x00",
		".gitignore": "out/\r\n", "out/c.go": "func Built\n", ".env": "func Secret\n",
		".git/config": "func Git\n", "togit": "-> .git", "up": "-> ..", "loop": "-> loop", "alias": "-> sub/b.txt",
	}
	for _, c := range []struct{ call, want string }{
		{`read_file {"path":"a.go"}`, "package a\n\nfunc One() {}\nfunc Two() {}\n"},
		{`read_file {"path":"/swarm/work/alias"}`, "func Three\n"},
		{`read_file {"path":"a.go","offset":3,"limit":1}`, "func One() {}\n[lines 3 to 3 of 4; call again with offset 4 for more]"},
		{`read_file {"path":"a.go","offset":9}`, "[there are only 4 lines]"},
		{`read_file {"path":"long"}`, "...[lines 1 to 3000 of 5000; call again with offset 3001 for more]"},
		{`read_file {"path":"wide"}`, "...this line has 100000 bytes"},
		{`read_file {"path":"empty"}`, "[no lines]"},
		{`read_file {"path":"bin"}`, "...is a binary file"},
		{`read_file {"path":"pipe"}`, "error: pipe is not a regular file"},
		{`read_file {"path":"sub"}`, "error: sub is a directory"},
		{`read_file {"path":"nope"}`, "error: nope: no such file or directory"},
		{`read_file {"path":"loop"}`, "...too many links"},
		{`read_file {"path":"../x"}`, "error: refused: ../x is outside the project"},
		{`write_file {"path":"up/x","content":""}`, "error: refused: up/x is outside the project"},
		{`read_file {"path":"togit/config"}`, "error: refused: togit/config is inside .git"},
		{`write_file {"path":"sub/.GIT/hooks/x","content":""}`, "...is inside .git"},
		{`write_file {"path":"a.go/x","content":""}`, "...error: "},
		{`list_directory {"path":"sub"}`, "b.txt\n"},
		{`list_directory `, "....env\n.gitignore\na.go\n"},
		{`list_directory {"path":"pipe"}`, "...not a directory"},
		{`search_code {"pattern":"func"}`, "a.go:3: func One() {}\na.go:4: func Two() {}\nsub/b.txt:1: func Three\n"},
		{`search_code {"pattern":"(?i)TWO.*}$","glob":"*.go"}`, "a.go:4: func Two() {}\n"},
		{`search_code {"pattern":"func","path":"out"}`, "out/c.go:1: func Built\n"},
		{`search_code {"pattern":"5"}`, "...of 5000; call again with offset"},
		{`search_code {"pattern":"("}`, "...missing closing )"},
		{`edit_file {"path":"a.go","old_string":"func Two()  {}","new_string":""}`, "...The closest text is this.\n[lines 2 to 4]\n\nfunc One() {}\nfunc Two() {}"},
		{`edit_file {"path":"a.go","old_string":"func","new_string":""}`, "...[lines 2 to 4]\n\nfunc One() {}\nfunc Two() {}\n[lines 3 to 4]"},
		{`write_file {"path":"a.go"}`, `error: the argument "content" is missing. write_file takes: content, path`},
		{`write_file {"path":"a.go","content":"x","append":true}`, `...unknown argument "append"`},
		{`write_file {"path":"a.go","content":7}`, `...the argument "content" has the wrong type: it must be a JSON string`},
		{`read_file {"path":"a.go","offset":"3","limit":"1"}`, "...[lines 3 to 3 of 4"},
		{`read_file {"path":"a.go","offset":"three"}`, "...must be a JSON integer"},
		{`write_file {"path":"a.go","content":"cut of`, "...not a valid JSON object"},
	} {
		t.Run(c.call, func(t *testing.T) {
			b := newBench(t, files, turns(calls(c.call)))
			b.check(syscall.Mkfifo(filepath.Join(b.dir, "pipe"), 0o644))
			got := b.use()
			if want, part := strings.CutPrefix(c.want, "..."); got != want && (!part || !strings.Contains(got, want)) {
				t.Errorf("got %.300q, want %q", got, want)
			}
			if len(got) > maxOutputBytes+200 || b.read("a.go") != files["a.go"] {
				t.Errorf("%d bytes of output, or a.go changed", len(got))
			}
			if refused := len(logged[*event.Refused](b.log)) == 1; refused != strings.Contains(got, "refused") {
				t.Errorf("a refusal was logged: %v", refused)
			}
		})
	}
}

func TestEditsKeepLineEndsModeAndOtherBytes(t *testing.T) {
	for _, c := range []struct{ before, call, after string }{
		{"a\r\nb\r\nc", `edit_file {"path":"f","old_string":"a\nb","new_string":"x\ny\nz"}`, "x\r\ny\r\nz\r\nc"},
		{"a\r\nb", `edit_file {"path":"f","old_string":"b","new_string":"x\ny"}`, "a\r\nx\r\ny"},
		{"a\r\nb\r\n", `edit_file {"path":"f","old_string":"\nb","new_string":""}`, "a\r\n"},
		{"a\nb\r\nc\n", `edit_file {"path":"f","old_string":"c","new_string":"$1\r\ny"}`, "a\nb\r\n$1\ny\n"},
		{"\ufeffcaf\xe9 a a\n", `edit_file {"path":"f","old_str":" a","new_str":" b","replace_all":true}`, "\ufeffcaf\xe9 b b\n"},
		{"aaa", `edit_file {"path":"f","old_string":"aa","new_string":"b"}`, "aaa"},
		{"\ufeffa\r\n", `write_file {"path":"f","content":"x\ny\n"}`, "\ufeffx\r\ny\r\n"},
		{"a\n", `write_file {"path":"link","content":"x\n"}`, "x\n"},
	} {
		b := newBench(t, map[string]string{"f": c.before, "link": "-> f"}, turns(calls(c.call)))
		b.check(os.Chmod(filepath.Join(b.dir, "f"), 0o751))
		said := b.use()
		info, err := os.Stat(filepath.Join(b.dir, "f"))
		if b.check(err); b.read("f") != c.after || info.Mode() != 0o751 {
			t.Errorf("%s on %q gave %q, mode %s (%s)", c.call, c.before, b.read("f"), info.Mode(), said)
		}
	}
}

func TestReadOnlyOffersAndRunsOnlyWhatReads(t *testing.T) {
	b := newBench(t, nil, turns(calls(`write_file {"path":"f","content":"x"}`, `execute_command {"command":"touch f"}`, `other {}`)))
	b.job.Place.ReadOnly = true
	said := b.use()
	if strings.Count(said, "read-only") != 3 || len(logged[*event.Refused](b.log)) != 3 || b.read("f") != "" {
		t.Error(said)
	}
	if tools := b.server.Requests()[0].Tools; !slices.Equal(tools, []string{"read_file", "list_directory", "search_code", "get_git_info"}) {
		t.Error(tools)
	}
}
