package agent

import (
	_ "embed"
	"fmt"
	"path"
	"strings"

	"swarm/internal/filetree"
	"swarm/internal/llm"
	"swarm/internal/policy"
	"swarm/internal/text"
)

//go:embed prompt.md
var basePrompt string

const (
	readOnlyNote    = "\nThis task is read-only: you cannot change the project's files, and neither can a command.\n"
	gaveUpNote      = "The task has failed with that reason. If you are asked to go on, what stood in the way may have changed: try again."
	cutOffNote      = "Your reply met the output limit and was cut off. Go on in smaller steps. If it was your final answer, give it again, shorter."
	repeatingNote   = "\n\n[You have now done this several times with the same result. Try something else, or stop and say what is in the way.]"
	interruptedNote = "error: swarm was stopped during this call, which may have done all, some or none of its work. Check before you make it again."
)

// systemPrompt holds only what the threads of a run share, so that providers can cache it.
func (t *toolbox) systemPrompt() string {
	prompt := basePrompt + t.guidelines(t.job.Place.Cwd)
	if run := t.job.shared(); run != "" {
		prompt += "\n" + run
	}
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
	raw, err := filetree.Read(file.root, file.name, maxFileBytes)
	if err != nil {
		return found
	}
	body := strings.ReplaceAll(newTextFile(raw).plain, "\x00", "") // a stray NUL must not hide the rules
	if len(body) > t.limit {
		body = text.Clip(body, t.limit) + "\n[read_file has the rest]"
	}
	return found + "\n# The repository's " + name + "\n\n" + body + "\n"
}

// section is a part of a prompt, or "" if there is nothing to say.
func section(title, body string) string {
	if strings.TrimSpace(body) == "" {
		return ""
	}
	return "# " + title + "\n\n" + body + "\n\n"
}

// shared is what all the threads of a run are told about it.
func (j Job) shared() string {
	const goalBytes = 8000
	return section("The user's goal. Your task is one part of it: do only that part", text.Clip(j.Around.Goal, goalBytes)) +
		section("The command that must pass once the work of all agents is merged", j.RunVerify)
}

func (s Surroundings) neighbours() string {
	var lines []string
	for _, n := range s.Beside {
		lines = append(lines, strings.TrimSuffix("- "+n.Name+": "+text.List(n.Files, 8), ": "))
	}
	if s.Others > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", s.Others))
	}
	return section("Threads beside yours, and their files. You will not see their changes; leave to them what is theirs", strings.Join(lines, "\n"))
}

// Brief is all that an agent with a system prompt of its own is told of the job.
func (j Job) Brief() string { return j.withTask(j.shared()) }

// task is the built-in agent's first message.
func (j Job) task() llm.Message {
	m := llm.User(j.withTask(""))
	m.Shared = len(section("Context", j.Context))
	return m
}

// withTask puts the task last: the threads of a run often share what is before it.
func (j Job) withTask(brief string) string {
	brief += section("Context", j.Context) + section("Branch", j.Branch)
	if cwd := path.Clean(j.Place.Cwd); cwd != "." {
		brief += section("Working directory", cwd+", within the repository")
	}
	brief += section("Other folders that you may use", strings.Join(j.Place.ExtraDirs, "\n")) +
		section("Files to start from", strings.Join(j.Files, "\n")) + j.Around.neighbours() +
		section("The command that must pass when you finish", j.Verify)
	if brief == "" {
		return j.Task
	}
	return brief + "# Task\n\n" + j.Task
}
