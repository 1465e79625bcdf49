package publish

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/edits"
	"swarm/internal/forge"
	"swarm/internal/patch"
	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/protocol/event"
)

// A request's body holds a model's words only as code, and defused: forges differ in what they obey there.

const (
	mostTasks, taskBytes    = 5, 1500
	firstGroups, lastGroups = 20, 5 // the unusual ones, and the commonest
	hunkBytes               = 1500
	roomForOthers           = 5000 // bytes of the body, for what people add to it
)

// facts are what a body says.
type facts struct {
	meta    event.Meta
	usage   event.Usage
	verify  string
	onto    string
	threads []*state.Thread // that changed the part's files
	review  *edits.Review
	joins   []string
	parts   int
	// takesBack is the address of the merged request that the part undoes, if it does.
	takesBack string
}

// body words a request. hide takes secrets out of a text.
func (f facts) body(hide func(string) string) string {
	safe := func(s string) string { return defuse(text.Block(hide(s))) }
	inline := func(s string) string { return span(text.Line(safe(s), 200)) }
	var b strings.Builder
	b.WriteString("## Task\n\n")
	if f.takesBack != "" {
		fmt.Fprintf(&b, "This takes back work of %s that is no longer in the run's result.\n\n", f.takesBack)
	} else if f.meta.Task == "" && f.meta.Plan != "" {
		fmt.Fprintf(&b, "The plan %s, in %s.\n\n", inline(filepath.Base(f.meta.Plan)), text.Count(len(f.threads), "thread"))
	}
	tasks := f.tasks()
	for _, task := range tasks[:min(len(tasks), mostTasks)] {
		b.WriteString(block("text", text.Clip(safe(task), taskBytes)))
	}
	if len(tasks) > mostTasks {
		fmt.Fprintf(&b, "And %s more.\n\n", text.Number(len(tasks)-mostTasks))
	}
	if f.parts > 1 {
		fmt.Fprintf(&b, "This is one of %d requests, which share no file and each pass alone.", f.parts)
		if len(f.joins) > 0 {
			fmt.Fprintf(&b, " It joins %s, which pass verify only together.", inline(text.List(f.joins, 10)))
		}
		b.WriteString("\n\n")
	}

	b.WriteString("## Verify\n\n")
	if f.verify == "" {
		b.WriteString("**Nothing was tested**: the run had no verify command.\n\n")
	} else {
		fmt.Fprintf(&b, "This passed, with nothing but this change on %.12s:\n\n%s", f.onto, block("sh", text.Clip(safe(f.verify), taskBytes)))
	}
	fmt.Fprintf(&b, "## Cost\n\n%s, for the whole of swarm run `%s`.\n\n", cost(f.usage), f.meta.Run)

	groups := f.review.Groups
	fmt.Fprintf(&b, "## Edits\n\n%s, +%d -%d. Like edits are shown once, the unusual first.\n\n", text.Count(len(f.review.Files), "file"), f.review.Added, f.review.Deleted)
	left := 0
	for i, g := range groups {
		entry := fmt.Sprintf("%s: %s in %s", inline(g.Edit), text.Count(len(g.Hunks), "place"), text.Count(g.Files, "file"))
		if len(g.Why) > 0 {
			entry += ", " + inline(strings.Join(g.Why, "; "))
		}
		entry += "\n\n" + block("diff", text.Clip(safe(example(g.Hunks[0].Hunk)), hunkBytes))
		if i >= firstGroups && i < len(groups)-lastGroups || b.Len()+len(entry) > forge.MaxBody-roomForOthers {
			left++
			continue
		}
		b.WriteString(entry)
	}
	if left > 0 {
		fmt.Fprintf(&b, "Not shown: %s.\n", text.Count(left, "other edit"))
	}
	return b.String()
}

// tasks returns the user's words or else the threads', each once.
func (f facts) tasks() (tasks []string) {
	if f.meta.Task != "" {
		return []string{f.meta.Task}
	}
	for _, t := range f.threads {
		if task := strings.TrimSpace(t.Task.Prompt + t.Task.Command); !slices.Contains(tasks, task) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func example(h patch.Hunk) string {
	shown := "@@ " + h.File.Name + "\n"
	for _, line := range h.Lines() {
		shown += line.Mark() + line.Text + "\n"
	}
	return shown
}

func cost(u event.Usage) string {
	switch {
	case u.Unpriced:
		return fmt.Sprintf("%s tokens, at an unknown price", text.Number(int(u.InputTokens+u.OutputTokens)))
	case u.Estimated:
		return fmt.Sprintf("About $%.2f", u.CostUSD)
	}
	return fmt.Sprintf("$%.2f", u.CostUSD)
}

// defuse puts an invisible word joiner into what a forge would take for a mention, or for an issue's number or address.
func defuse(s string) string {
	return regexp.MustCompile(`(?i)(@)([\w"])|([#!]|\bGH-|/(?:issues|pulls?|merge_requests|work_items)/)(\d)`).ReplaceAllString(s, "$1$3\u2060$2$4")
}

// fence returns more backticks than s has in a row, and at least so many.
func fence(s string, least int) string {
	marks := strings.Repeat("`", least)
	for strings.Contains(s, marks) {
		marks += "`"
	}
	return marks
}

func span(s string) string { return fence(s, 1) + " " + s + " " + fence(s, 1) }

// block fences a text. GitLab takes a line that begins with a slash for a command, so that is defused too.
func block(language, s string) string {
	s = regexp.MustCompile(`(?m)^/`).ReplaceAllString(strings.TrimRight(s, "\n"), "\u2060/")
	return fence(s, 3) + language + "\n" + s + "\n" + fence(s, 3) + "\n\n"
}
