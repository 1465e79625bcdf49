package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"swarm/internal/text"
	"swarm/internal/ui/display"
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// plainView passes on what the plan prints, and reports in lines on stderr.
type plainView struct {
	*console
	run      *display.Run
	quiet    bool
	progress *progress // nil if there are to be no such lines
}

func newPlainView(o Options, out *console, keep display.Options) *plainView {
	keep.Redact = out.redact
	v := &plainView{console: out, quiet: o.Quiet, run: display.New(keep)}
	for _, e := range o.Earlier {
		v.run.Add(e)
	}
	return v
}

func (v *plainView) showProgress() { v.progress = &progress{console: v.console, run: v.run} }

func (v *plainView) Handle(e event.Event) {
	safe := v.run.Add(e)
	if v.progress != nil && safe != nil {
		v.progress.handle(event.Event{Time: e.Time, Thread: e.Thread, Body: safe})
	}
	switch b := e.Body.(type) {
	case *event.Output:
		v.passOn(b)
	case *event.Notice:
		v.warn(safe.(*event.Notice).Text)
	case *event.Result:
		v.answer(b)
		v.conclude()
	}
}

func (v *plainView) passOn(b *event.Output) {
	switch {
	case display.WritesCells(v.run.Meta.Mode):
	case b.Stream == "stderr":
		v.stderr.write(b.Text)
	default:
		v.stdout.write(b.Text)
	}
}

func (v *plainView) answer(r *event.Result) {
	switch {
	case !r.HasAnswer && r.Answer == "":
	case v.stdout.terminal && display.WritesCells(v.run.Meta.Mode):
		v.stdout.line(text.Block(r.Answer))
	default:
		v.stdout.line(r.Answer)
	}
}

func (v *plainView) conclude() {
	result := v.run.Result
	v.warn(result.Error)
	if result.Status == event.Done && v.quiet || !v.run.Busy() && (result.Status == event.Done || result.Status == event.Errored) {
		return
	}
	v.say("%s\n%s", headline(v.run, v.paint, v.run.Updated), facts(v.run.Summary(10), v.paint))
}

func headline(run *display.Run, p format.Painter, now time.Time) string {
	return fmt.Sprintf("%s %s (%s)", p.Paint(format.Bold, "Run "+run.ID()+":"), p.Show(display.BadgeOf(run.Status())), format.Duration(run.Took(now)))
}

// facts lays out labelled lines in two columns.
func facts(all []display.Fact, p format.Painter) string {
	width := 0
	for _, f := range all {
		width = max(width, len(f.Label)+1)
	}
	var out strings.Builder
	for _, f := range all {
		if f.Label != "" {
			f.Label += ":"
		}
		fmt.Fprintf(&out, "  %s%*s %s\n", p.Paint(cmp.Or(f.Style, format.Faint), f.Label), width-len(f.Label), "", f.Text)
	}
	return out.String()
}
