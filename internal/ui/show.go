package ui

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"swarm/internal/failure"
	"swarm/internal/redact"
	"swarm/internal/runlog"
	"swarm/internal/suggest"
	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// Read folds a log that is on disk, whether or not its run is still going.
func Read(run runlog.Run, keep display.Options) (*display.Run, error) {
	// Asked first: a run that ends while its log is read then has its result in it, or is still taken to be running.
	active := run.Active()
	keep.Redact = redact.New(os.Environ()).String
	r := display.New(keep)
	for e, err := range run.All() {
		if err != nil {
			return nil, err
		}
		r.Add(e)
	}
	if !active {
		r.Stop()
	}
	r.Meta.Run = run.ID
	return r, nil
}

// Show prints where a run stands: its summary, its threads, each verify and the answer.
func Show(out *os.File, run *display.Run, now time.Time) error {
	p := painter(out)
	var b strings.Builder
	started := run.Started().Local().Format("2006-01-02 15:04:05")
	if n := len(run.Attempts); n > 1 {
		started += fmt.Sprintf(" (%d attempts)", n)
	}
	about := []display.Fact{{Label: "Plan", Text: text.Line(run.Meta.Plan, 500)}, {Label: "Started", Text: started}}
	if run.Meta.Task != "" || run.Meta.Plan == "" {
		about[0] = display.Fact{Label: "Task", Text: run.Title()}
	}
	fmt.Fprintf(&b, "%s\n%s", headline(run, p, now), facts(append(about, run.Summary(len(run.Threads)+1)...), p))

	section := func(title string, lines []format.Styled) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "\n%s\n%s", p.Paint(format.Bold, title), joinLines(lines, p))
		}
	}
	if run.Result != nil {
		section("Error", format.Indented(format.Bad, "", run.Result.Error))
	}
	if len(run.Threads) > 0 {
		b.WriteString("\n" + threadTable(run, p, now))
	}
	section("Verify", verifyLines(run))
	section("Transcript", run.Own.Lines())
	if run.Result != nil {
		section("Answer", format.Indented(format.Plain, "", run.Result.Answer))
	}
	_, err := out.WriteString(b.String())
	return err
}

func threadTable(run *display.Run, p format.Painter, now time.Time) string {
	t := table{header: []string{"ID", "STATE", "FILES", "COST", "TIME", "NAME"}}
	for _, thread := range run.Threads {
		t.add(thread.ID, thread.Badge(), text.Number(len(thread.FilesChanged)), format.Cost(thread.Usage), format.Duration(thread.Took(now)), thread.Name())
	}
	return t.String(p)
}

// verifyLines list each verify, with the error of the last that failed.
func verifyLines(run *display.Run) []format.Styled {
	var lines, output []format.Styled
	after := 0
	for _, v := range run.Verifies {
		lines = append(lines, v.Badge().Style.Of(fmt.Sprintf("%s %s: %s", format.Commit(v.Commit), v.Badge().Text, text.Line(v.Command, 200))))
		if v.Finished && !v.OK {
			output, after = format.Indented(format.Faint, "  │ ", failure.Excerpt(v.Output, 20)), len(lines)
		}
	}
	return slices.Insert(lines, after, output...)
}

// FindThread returns the thread that has this ID or name.
func FindThread(run *display.Run, name string) (*display.Thread, error) {
	if t := run.Thread(name); t != nil {
		return t, nil
	}
	var names []string
	for _, t := range run.Threads {
		if t.Task.Name == name {
			return t, nil
		}
		names = append(names, t.ID, t.Task.Name)
	}
	return nil, fmt.Errorf("run %s has no thread %q%s. List them with: swarm show %[1]s", run.ID(), name, suggest.Hint(name, names))
}

// ShowThread prints a thread's task, transcript and outcome.
func ShowThread(out *os.File, t *display.Thread, now time.Time) error {
	p := painter(out)
	about := []display.Fact{{Label: "Time", Text: format.Duration(t.Took(now))}, {Label: "Cost", Text: format.Spend(t.Usage)}}
	if len(t.FilesChanged) > 0 {
		about = append(about, display.Fact{Label: "Commit", Text: format.Commit(t.Commit)})
	}
	if len(t.FilesChanged) > 0 && !t.Merged {
		about = append(about, display.Fact{Label: "Branch", Text: text.Line(t.Branch, 500)})
	}
	_, err := fmt.Fprintf(out, "%s %s\n%s\n%s", p.Paint(format.Bold, "Thread "+t.Label()+":"), p.Show(t.Badge()), facts(about, p), joinLines(t.Lines(), p))
	return err
}

// List prints a line for each run.
func List(out *os.File, runs []Listed, now time.Time) error {
	t := table{header: []string{"RUN", "STATUS", "STARTED", "TIME", "MERGED", "LANDED", "COST", "WHAT"}}
	for _, r := range runs {
		landed := "no"
		if r.Landed {
			landed = "yes"
		} else if r.Undone {
			landed = "undone"
		}
		t.add(r.Run, display.BadgeOf(r.Status), ago(r.Started, now), format.Duration(time.Duration(r.DurationMS)*time.Millisecond),
			fmt.Sprintf("%d/%d", r.Merged, r.Threads), landed, format.Cost(event.Usage(r.Usage)), text.Line(cmp.Or(r.Title, r.Error), 60))
	}
	_, err := out.WriteString(t.String(painter(out)))
	return err
}

func ago(then, now time.Time) string {
	switch d := now.Sub(then); {
	case then.IsZero():
		return "-"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 24*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return then.Local().Format(time.DateOnly)
}

func joinLines(lines []format.Styled, p format.Painter) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(p.Show(line) + "\n")
	}
	return b.String()
}

// table has a state in its second column, and free text in its last alone.
type table struct {
	header []string
	rows   [][]string
	states []format.Styled
}

func (t *table) add(id string, state format.Styled, cells ...string) {
	t.rows, t.states = append(t.rows, append([]string{id, state.Text}, cells...)), append(t.states, state)
}

func (t *table) String(p format.Painter) string {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{t.header}, t.rows...) {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a Builder takes all

	lines := text.Lines(aligned.String())
	lines[0] = p.Paint(format.Faint, lines[0])
	for i, state := range t.states {
		lines[i+1] = strings.Replace(lines[i+1], " "+state.Text, " "+p.Show(state), 1)
	}
	return strings.Join(lines, "\n") + "\n"
}
