package loop

import (
	"embed"
	"fmt"
	"io"
	"strings"
	"text/template"
)

//go:generate go run ./generate

//go:embed prompts/*.md
var prompts embed.FS

// A Job is what a loop is for.
type Job string

// The jobs.
const (
	Ask       Job = "ask" // answer a question and change nothing; so does a child loop
	Do        Job = "do"
	WritePlan Job = "plan"
)

// A Brief is what a model knows when it begins.
type Brief struct {
	Job  Job
	Task string
	// Context is what swarm.Context returns, or nil.
	Context *io.SectionReader
	// Repo is set if cells can read a repository. Files, if set, are its paths.
	Repo  bool
	Files []string
	// Subjects are those of its latest commits.
	Subjects []string
	// Guidelines is the repository's AGENTS.md, if it has one.
	Guidelines string
	// Verify is the run's verify command, if it has one.
	Verify string
	// StartFails is set if it fails before any change, and StartFailure is then its error.
	StartFails   bool
	StartFailure string
	Turns        int
	// QueryBytes is about the largest sub-context that a query takes.
	QueryBytes int64
	// Recursion is set if RLMQuery starts a loop, and is not a plain query.
	Recursion bool
}

// AboutRepo reports whether the repository is what the task is about, and not just within reach.
func (b Brief) AboutRepo() bool { return b.Job != Ask || b.Repo && b.Context == nil }

// System returns the system prompt.
func (b Brief) System() (string, error) { return render("system.md", b) }

// Opening returns the first message.
func (b Brief) Opening() (string, error) { return render("opening.md", b) }

func render(name string, data any) (string, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"preview": preview, "repoMap": repoMap, "few": few, "outputLimit": func() int { return OutputLimit },
		"clip": func(bytes int, s string) string { return wireSize(bytes).clip(s) },
	}).ParseFS(prompts, "prompts/*.md")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = templates.ExecuteTemplate(&text, name, data)
	return strings.TrimSpace(text.String()), err
}

// preview quotes the context's two ends, so that line endings and odd bytes show.
func preview(context *io.SectionReader) (string, error) {
	const head, tail = 500, 200
	read := func(at, n int64) (string, error) {
		part, err := io.ReadAll(io.NewSectionReader(context, at, n))
		return fmt.Sprintf("%q", part), err
	}
	if context.Size() <= head+tail {
		all, err := read(0, context.Size())
		return "It is: " + all, err
	}
	start, err := read(0, head)
	if err != nil {
		return "", err
	}
	end, err := read(context.Size()-tail, tail)
	return "It starts: " + start + "\nIt ends: " + end, err
}

// few joins at most n items, and counts the rest.
func few(n int, separator string, items []string) string {
	if len(items) <= n {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:n], separator), separator, len(items)-n)
}
