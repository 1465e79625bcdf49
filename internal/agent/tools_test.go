package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"swarm/internal/llm"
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
		{`list_directory {"glob":"*.go"}`, "a.go\n"},
		{`read_file {"path":"output:0123abcd"}`, "...no longer kept"},
		{`execute_command {"command":"true","cwd":"a.go"}`, "error: cwd: a.go is not a directory of the project"},
		{`teleport {}`, `...error: there is no tool "teleport". The tools are read_file, list_directory,`},
		{`Read {"file_path":"a.go","start_line":3,"end_line":3}`, "...func One() {}\n[lines 3 to 3 of 4"},
		{`Bash {"command":"true","run_in_background":true}`, `...unknown argument "run_in_background"`},
		{`write_file {"path":"a.go","file_path":"b.go","content":""}`, `...unknown argument "file_path"`},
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

// With a sandbox it may also run commands: see the script agent/read_only.
func TestReadOnlyWithNoSandboxOnlyReads(t *testing.T) {
	b := newBench(t, nil, turns(calls(`write_file {"path":"f","content":"x"}`, `bash {"command":"touch f"}`, patchCall("*** Add File: f\n+x"))))
	b.job.Place.ReadOnly, b.job.NoSandbox = true, true
	said := b.use()
	if strings.Count(said, "read-only") != 3 || len(logged[*event.Refused](b.log)) != 3 || b.read("f") != "" {
		t.Error(said)
	}
	if tools := b.server.Requests()[0].Tools; !slices.Equal(tools, []string{"read_file", "list_directory", "search_code", "get_git_info", "give_up"}) {
		t.Error(tools)
	}
}

func TestOtherAgentsCallsAreTranslated(t *testing.T) {
	b := newBench(t, nil, turns())
	tools, err := openToolbox(b.job, llm.Model{})
	b.check(err)
	defer func() { b.check(tools.roots.Close()) }()
	const patch = `*** Begin Patch\n*** Delete File: a\n*** End Patch`
	for _, c := range []struct{ sent, want string }{
		{`read_file { "path": "a" }`, `read_file { "path": "a" }`},
		{`functions.readFile {"filePath":"a","limit":null}`, `read_file {"path":"a"}`},
		{`Bash {"command":"ls","description":"List","timeout":120000,"run_in_background":false}`, `execute_command {"command":"ls","timeout_seconds":120}`},
		{`execute_bash {"command":"ls","timeout":1200}`, `execute_command {"command":"ls","timeout_seconds":1200}`},
		{`shell {"command":["bash","-lc","ls | wc"],"workdir":"api","timeout_ms":1500}`, `execute_command {"command":"ls | wc","cwd":"api","timeout_seconds":2}`},
		{`shell {"command":["echo","$HOME; b"]}`, `execute_command {"command":"echo '$HOME; b'"}`},
		{`exec_command {"cmd":"ls","yield_time_ms":1000}`, `execute_command {"command":"ls"}`},
		{`run_shell_command {"command":"ls","dir_path":"api"}`, `execute_command {"command":"ls","cwd":"api"}`},
		{`Grep {"pattern":"x","-i":true,"-n":true,"include":"*.go","output_mode":"content","head_limit":5}`, `search_code {"glob":"*.go","limit":5,"pattern":"(?i)x"}`},
		{`Glob {"pattern":"**/*.go"}`, `list_directory {"glob":"**/*.go"}`},
		{`edit {"filePath":"a","oldString":"x","newString":"","replaceAll":true}`, `edit_file {"new_string":"","old_string":"x","path":"a","replace_all":true}`},
		{`str_replace_editor {"command":"create","path":"a","file_text":"x"}`, `write_file {"content":"x","path":"a"}`},
		{`str_replace_based_edit_tool {"command":"view","path":"a","view_range":[3,-1]}`, `read_file {"offset":3,"path":"a"}`},
		{`str_replace_editor {"command":"insert","path":"a"}`, `str_replace_editor {"path":"a"}`},
		{`apply_patch {"input":"` + patch + `"}`, `apply_patch {"patch":"` + patch + `"}`},
		{"apply_patch " + strings.ReplaceAll(patch, `\n`, "\n"), `apply_patch {"patch":"` + patch + `"}`},
		{`shell {"command":["apply_patch","` + patch + `"]}`, `apply_patch {"patch":"` + patch + `"}`},
		{`bash {"command":"apply_patch <<'EOF'\n` + patch + `\nEOF\n"}`, `apply_patch {"patch":"` + patch + `"}`},
	} {
		name, arguments, _ := strings.Cut(c.sent, " ")
		if got := tools.translate(llm.ToolCall{Name: name, Arguments: arguments}); got.Name+" "+got.Arguments != c.want {
			t.Errorf("%s\n got %s %s\nwant %s", c.sent, got.Name, got.Arguments, c.want)
		}
	}
}

func TestOnlyTheLatestLongOutputsAreKept(t *testing.T) {
	var o outputs
	var paths []string
	for _, line := range []string{"a\n", "b\n", "c\n"} {
		paths = append(paths, o.save(strings.Repeat(line, maxSavedBytes/5)))
	}
	for i, path := range paths {
		if _, err := o.read(path); (err == nil) != (i > 0) || !isOutput(path) {
			t.Errorf("output %d, %s: %v", i, path, err)
		}
	}
	if o.save("ok 0.31s") != o.save("ok 1.2s") {
		t.Error("a test that only took longer has another path, which would hide a repeat")
	}
}
