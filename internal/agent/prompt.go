package agent

import (
	_ "embed"
	"path"
	"strings"

	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/text"
)

//go:embed prompt.md
var basePrompt string

const (
	readOnlyNote    = "\nThis task is read-only: you have only the tools that read.\n"
	cutOffNote      = "Your reply met the output limit and was cut off. Go on in smaller steps. If it was your final answer, give it again, shorter."
	repeatingNote   = "\n\n[You have now done this several times with the same result. Try something else, or stop and say what is in the way.]"
	interruptedNote = "error: swarm was stopped during this call, which may have done all, some or none of its work. Check before you make it again."
)

// systemPrompt holds only what the threads of a run share, so that providers can cache it.
func (t *toolbox) systemPrompt() string {
	prompt := basePrompt + t.guidelines(t.job.Place.Cwd)
	if t.job.Place.ReadOnly {
		prompt += readOnlyNote
	}
	return prompt
}

// guidelines returns each AGENTS.md from the top of the folder down to dir.
func (t *toolbox) guidelines(dir string) (found string) {
	if dir = path.Clean(dir); dir != "." {
		found = t.guidelines(path.Dir(dir))
	}
	name := path.Join(dir, "AGENTS.md")
	file, err := t.locate(path.Join(t.roots[0].Name(), name))
	if err != nil || policy.IsSecret(file.name) { // it may be a link
		return found
	}
	content, err := filetree.Read(file.root, file.name, maxFileBytes)
	if err != nil {
		return found
	}
	body := plain(string(content))
	if len(body) > t.limit {
		body = text.Clip(body, t.limit) + "\n[read_file has the rest]"
	}
	return found + "\n# The repository's " + name + "\n\n" + body + "\n"
}

// Brief is the job's first message to an agent. The task comes last: the
// threads of a run often share all that is before it.
func (j Job) Brief() string {
	var parts []string
	section := func(title, body string) {
		if body != "" {
			parts = append(parts, "# "+title+"\n\n"+body)
		}
	}
	section("Context", j.Context)
	section("Branch", j.Branch)
	if cwd := path.Clean(j.Place.Cwd); cwd != "." {
		section("Working directory", cwd+", within the repository")
	}
	section("Other folders that you may use", strings.Join(j.Place.ExtraDirs, "\n"))
	section("Files to start from", strings.Join(j.Files, "\n"))
	if len(parts) == 0 {
		return j.Task
	}
	section("Task", j.Task)
	return strings.Join(parts, "\n\n")
}
