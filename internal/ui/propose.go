package ui

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"swarm/internal/text"
	"swarm/internal/ui/format"
	"swarm/internal/ui/live"
	"swarm/protocol"
)

// tasksInLines is how many tasks are printed where there is no live view to scroll through all of them.
const tasksInLines = 10

// Propose asks whether the threads that a planner wants may start. The view must have an Asker.
func (v *View) Propose(ctx context.Context, intent string, tasks []protocol.Task) (sample int, feedback string, err error) {
	agents := 0
	for _, t := range tasks {
		if t.Command == "" {
			agents++
		}
	}
	title := "Start " + text.Count(agents, "agent") + "?"
	if v.screen != nil {
		if verdict, ok := v.screen.propose(ctx, title, proposal(intent, tasks, v.console.redact)); ok || ctx.Err() != nil {
			return verdict.Sample, verdict.Feedback, ctx.Err()
		}
	}
	defer v.takeTerminal()()
	fmt.Fprint(v.terminal.Out, "\n", joinLines(proposal(intent, tasks[:min(len(tasks), tasksInLines)], v.console.redact), v.console.paint))
	if more := len(tasks) - tasksInLines; more > 0 {
		fmt.Fprintf(v.terminal.Out, "… and %s\n", text.Count(more, "more task"))
	}
	for feedback == "" && err == nil {
		var answer string
		answer, err = v.terminal.ReadLine(ctx, title+" [g]o, [s]ample N, or [f]eedback? ")
		switch word, rest, _ := strings.Cut(answer, " "); strings.ToLower(word) {
		case "g", "go", "y", "yes":
			if rest == "" { // "yes, but" is no yes
				return 0, "", nil
			}
		case "s", "sample":
			if rest == "" {
				return live.UsualSample, "", nil
			} else if sample, _ = strconv.Atoi(rest); sample > 0 {
				return sample, "", nil
			}
		case "f", "feedback":
			if feedback = strings.TrimSpace(rest); feedback == "" {
				feedback, err = v.terminal.ReadLine(ctx, "What should be different: ")
			}
		}
	}
	return 0, feedback, err
}

func proposal(intent string, tasks []protocol.Task, redact func(string) string) []format.Styled {
	lines := format.Indented(format.Plain, "", redact(intent))
	for i, t := range tasks {
		if len(lines) > 0 {
			lines = append(lines, format.Styled{})
		}
		lines = append(lines, format.Bold.Of(text.Line(fmt.Sprintf("%d. %s", i+1, redact(t.Name)), 200)))
		if t.Command != "" {
			t.Prompt = "$ " + t.Command
		}
		lines = append(lines, format.Indented(format.Plain, "   ", text.Clip(redact(t.Prompt), 4000))...)
		for _, field := range [][2]string{
			{"files", strings.Join(t.Files, ", ")}, {"scope", strings.Join(t.Scope, ", ")}, {"verify", t.Verify},
			{"agent", t.Agent}, {"model", t.Model}, {"context", t.Context},
		} {
			if field[1] != "" {
				lines = append(lines, format.Faint.Of("   "+field[0]+": "+text.Line(redact(field[1]), 200)))
			}
		}
	}
	return lines
}
