package commits

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"swarm/internal/pathset"
	"swarm/internal/text"
	"swarm/orchestrator/state"
	"swarm/protocol"
)

const (
	subjectLength = 72
	mostLines     = 30 // of the list in a body
)

// message is the one that the user or the plan gave, if a single one covers all of the commit.
// Otherwise it says what changed. It never quotes a prompt.
func (l *line) message(ctx context.Context, tree string, merges []state.Merge) (string, error) {
	if strings.TrimSpace(l.Settings.Message) != "" {
		return l.Settings.Message, nil
	}
	// Each part of the commit has a message or "", and a title or "".
	var messages, titles []string
	for _, m := range merges {
		if given := strings.TrimSpace(m.Message); given != "" {
			messages, titles = append(messages, given), append(titles, firstLine(given))
			continue
		}
		for _, work := range m.Work {
			given := strings.TrimSpace(work.Task.Message)
			messages, titles = append(messages, given), append(titles, cmp.Or(firstLine(given), l.titleOf(work.Task)))
		}
	}
	if messages = distinct(messages); len(messages) == 1 && messages[0] != "" {
		return messages[0], nil
	}

	var subject string
	var err error
	switch titles = distinct(titles); {
	case l.Settings.Squash && l.Goal != "":
		subject = text.Title(l.Goal)
	case len(titles) == 1 && strings.Contains(titles[0], " ") && len(titles[0]) <= subjectLength: // one word is a label, or a file
		subject, titles = titles[0], nil
	default:
		subject, err = l.describe(ctx, tree)
	}
	body := ""
	for i, title := range slices.DeleteFunc(titles, func(title string) bool { return title == "" }) {
		if i == mostLines {
			body += "- and more\n"
			break
		}
		body += "- " + title + "\n"
	}
	return strings.TrimSpace(subject+"\n\n"+body) + "\n\nSwarm-Run: " + l.Run, err
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}

func distinct(all []string) []string {
	seen := pathset.Set{}
	return slices.DeleteFunc(all, func(s string) (again bool) {
		again, seen[s] = seen[s], true
		return again
	})
}

// titleOf is a task's name or, if it fits in a subject, its command. It is "" if that may hold a secret.
func (l *line) titleOf(t protocol.Task) string {
	title, command := t.Name, strings.TrimSpace(t.Command)
	if title == "" && command != "" && text.Title(command) == command {
		title = "Run " + command
	}
	if l.redactor.String(title) != title {
		return ""
	}
	return text.Title(title)
}

// describe says in a subject which files a tree changes.
func (l *line) describe(ctx context.Context, tree string) (string, error) {
	changes, err := l.Repo.Diffs.Changes(ctx, l.files, tree)
	if len(changes.Files) == 0 {
		return "Update the tree", err
	}
	status, folder := changes.Files[0].Status, path.Dir(changes.Files[0].Path)
	for _, file := range changes.Files {
		if file.Status != status {
			status = "modified"
		}
		for folder != "." && !strings.HasPrefix(file.Path, folder+"/") {
			folder = path.Dir(folder)
		}
	}
	verb := map[string]string{"added": "Add", "deleted": "Remove", "modified": "Update"}[status]
	counted := verb + " " + text.Count(len(changes.Files), "file")
	for _, subject := range []string{verb + " " + strings.Join(changes.Paths(), ", "), fmt.Sprintf("%s in %s", counted, folder)} {
		if text.Title(subject) == subject && !strings.HasSuffix(subject, " in .") {
			return subject, err
		}
	}
	return counted, err
}
