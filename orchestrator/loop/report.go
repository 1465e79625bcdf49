package loop

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"swarm/protocol"
)

// A Report tells a model how its last reply went.
type Report struct {
	Job Job
	// Truncated and NoCell say why nothing ran.
	Truncated, NoCell bool
	Output            Excerpt
	// Failure is the cell that stopped the turn, or nil; Skipped counts those after it.
	Failure *Failure
	Skipped int
	// Withdrawn is set if the turn called swarm.Final, and that does not end the loop.
	Withdrawn bool
	// FollowUp is set if that is because the user has more to say. Revised are the threads that they have decided on.
	FollowUp bool
	Revised  []string
	// Unseen is set if its answer does not count because it also printed something.
	Unseen bool
	// Failed says why threads failed, and why merges left some out.
	Failed []string
	// Notes are what else the model should know, a sentence each.
	Notes []string
	// Threads describes the threads that a failure has left, and Reminder those that stand in the way of Final.
	Threads, Reminder []string
	// Held are the variables in the runtime, and Lost those that went with one that died.
	Held, Lost []protocol.Variable

	TurnsLeft int
	// Last asks for a best answer.
	Last bool
}

// A Failure is a cell, or a plan, that did not run to its end.
type Failure struct {
	Name    string
	Refused bool // none of it ran
	Died    bool // the runtime ended with it
	Error   string
	// Lines are the lines of code that Error names.
	Lines []string
}

// Text returns the message for the model.
func (r *Report) Text() (string, error) { return render("report.md", r) }

// Variables describes each variable in a few words, as "chunks []string (len 40)".
func (*Report) Variables(variables []protocol.Variable) []string {
	described := make([]string, len(variables))
	for i, v := range variables {
		described[i] = v.Name + " " + shorten(v.Type, 60)
		if v.Len != nil {
			described[i] += fmt.Sprintf(" (len %d)", *v.Len)
		}
	}
	return described
}

// CellName is the file name that positions in a loop's nth cell carry.
func CellName(n int) string { return "cell" + strconv.Itoa(n) }

// QuoteLines returns the lines that an error names and does not show. sources holds code by its file name.
func QuoteLines(message string, sources map[string]string) (quoted []string) {
	for _, at := range regexp.MustCompile(`([\w.]+):(\d+)`).FindAllStringSubmatch(message, 20) {
		lines := strings.Split(sources[at[1]], "\n")
		if n, err := strconv.Atoi(at[2]); err == nil && n >= 1 && n <= len(lines) && !strings.Contains(message, at[0]+": "+strings.TrimSpace(lines[n-1])) {
			if line := at[0] + " | " + shorten(strings.TrimSpace(lines[n-1]), 200); !slices.Contains(quoted, line) {
				quoted = append(quoted, line)
			}
		}
	}
	return quoted
}

func shorten(s string, bytes int) string {
	if n := wireSize(bytes).fit(s, false); n < len(s) {
		return s[:n] + "..."
	}
	return s
}
