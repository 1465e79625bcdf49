package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"swarm/internal/llm/llmtest"
)

// typed is a command of the tutorial, with the lines that it is shown to print.
type typed struct {
	command string
	shown   []string
}

// readSession returns a page's commands. A Go block that opens with a file's name is saved there.
func readSession(page string) (session []typed) {
	for _, block := range regexp.MustCompile("(?s)```(console|go)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if name, _, _ := strings.Cut(strings.TrimPrefix(block[2], "// "), "\n"); block[1] == "go" {
			session = append(session, typed{command: fmt.Sprintf("cat > %s <<'END'\n%sEND", name, block[2])})
			continue
		}
		for line := range strings.Lines(block[2]) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				session = append(session, typed{command: strings.TrimSpace(command)})
			} else {
				session[len(session)-1].shown = append(session[len(session)-1].shown, line)
			}
		}
	}
	return session
}

// steady removes from a line what differs between runs: IDs, hashes, times and the padding that follows from them.
func steady(line string) string {
	varying := regexp.MustCompile(`(Run |swarm/)[a-z0-9]{6}\b|\b[0-9a-f]{7}\b|\b[0-9.]+m?s\b`)
	return strings.Join(strings.Fields(varying.ReplaceAllString(line, "$1*")), " ")
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("the tutorial needs perl")
	}
	model := llmtest.Start(func(req llmtest.Request) llmtest.Reply {
		if req.Turn > 1 {
			return llmtest.Reply{Text: "Done."}
		}
		file := regexp.MustCompile(`grep -E in (bin/\w+\.sh)`).FindStringSubmatch(req.Last)[1]
		return llmtest.Reply{Calls: []llmtest.Call{{Name: "edit_file", Arguments: fmt.Sprintf(`{"path":%q,"old_string":"egrep ","new_string":"grep -E "}`, file)}}}
	})
	defer model.Close()

	session := readSession(manual(t)["../../docs/tutorial.md"])
	var script strings.Builder
	for _, step := range session {
		fmt.Fprintf(&script, "%s\nstatus=$?; printf '\\0%%s\\0' $status; (exit $status)\n", step.command)
	}
	u := newUser(t, t.TempDir(), nil)
	u.repo, u.env = u.dir, append(u.env, "SWARM_BASE_URL="+model.URL)
	parts := strings.Split(u.sh(script.String()+"true"), "\x00")
	for i, step := range session {
		printed, status := parts[2*i], parts[2*i+1]
		if status != "0" && (i+1 == len(session) || session[i+1].command != "echo $?") {
			t.Fatalf("$ %s\nexit %s\n%s", step.command, status, printed)
		}
		lines := strings.Split(printed, "\n")
		for _, want := range step.shown {
			at := slices.IndexFunc(lines, func(line string) bool { return steady(line) == steady(want) })
			if at < 0 {
				t.Fatalf("$ %s\nprints no line\n%sbut:\n%s", step.command, want, printed)
			}
			lines = lines[at+1:]
		}
	}
	if len(model.Requests()) != 6 {
		t.Errorf("the model got %d requests, want 2 for each script", len(model.Requests()))
	}
}
