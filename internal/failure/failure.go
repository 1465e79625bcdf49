// Package failure finds the error in what a failed command printed.
//
// A test run prints mostly successes, and its error may be anywhere among them.
// Tools share no format, so this goes by the marks that most of them use. If no
// line has one, every line counts that is not plainly a success.
package failure

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"swarm/internal/text"
)

// maxLine is the most bytes of a line that are looked at, and shown.
const maxLine = 1000

type patterns struct{ success, warning, place, frame, raised, trouble, test *regexp.Regexp }

var marks = sync.OnceValue(func() patterns {
	return patterns{
		success: regexp.MustCompile(`^\s*(ok\s|\?\s|PASS\b|--- (PASS|SKIP)|=== (RUN|PAUSE|CONT)|[✓✔√] |\[INFO\]|(Compiling|Checking|Finished|Running) |` +
			`test result: ok|exit status \d+$)|^> \S|( \.\.\. ok| PASSED\b.*)$`),
		warning: regexp.MustCompile(`(?i)^\s*(\S+ )?(\[?warn(ing)?\b|note:|help:)|\w+Warning:`),
		place:   regexp.MustCompile(`\w\.[A-Za-z]\w*(:\[?\d+|\(\d+,\d+\)|", line \d+)`),
		frame:   regexp.MustCompile(`^\s*(at |❯ |from |File ")|:\d+:?( in \S+| \+0x[0-9a-f]+)?$`),
		raised:  regexp.MustCompile(`:\d+: \w+(Error|Exception)$`),
		test:    regexp.MustCompile(`(?m)^\s*(?:--- FAIL: (\S+)|FAILED (\S+::\S+)|test (\S+) \.\.\. FAILED|FAIL +(\S+ > .*\S))`), // Go, pytest, Cargo, Vitest
		trouble: regexp.MustCompile(`(?i)(error|exception)s?\b|\b(fail(s|ed|ures?)?|panic(ked)?|assert(ion)?|fatal|undefined|not found|no such file|cannot|not ok|timed out)\b|^E {2,}|^\s*[✗✕×●] `),
	}
})

// split returns the lines of an output without colour codes, and the places of those that hold its error.
func split(output string) (lines []string, errors []int) {
	m := marks()
	var others []int
	inWarning := false
	for line := range strings.Lines(ansi.Strip(output)) {
		line = strings.TrimRight(line, " \t\r\n")
		line = text.Clip(line[strings.LastIndexByte(line, '\r')+1:], maxLine) // a progress bar draws over itself
		// A warning or a note goes on in the indented lines below it, which name a place as an error's do.
		inWarning = m.warning.MatchString(line) || inWarning && line != "" && strings.ContainsRune(" \t0123456789", rune(line[0]))
		switch {
		case line == "" || inWarning || m.success.MatchString(line):
		case m.place.MatchString(line) || m.trouble.MatchString(line):
			errors = append(errors, len(lines))
		default:
			others = append(others, len(lines))
		}
		lines = append(lines, line)
	}
	if len(errors) == 0 {
		return lines, others[max(0, len(others)-50):]
	}
	return lines, errors
}

// Lines returns the lines that hold the error, without colour codes.
func Lines(output string) (found []string) {
	lines, errors := split(output)
	for _, i := range errors {
		found = append(found, lines[i])
	}
	return found
}

// Tests returns the names of the tests that an output says have failed.
func Tests(output string) (names []string) {
	for _, match := range marks().test.FindAllStringSubmatch(ansi.Strip(output), -1) {
		names = append(names, strings.Join(match[1:], ""))
	}
	return names
}

// Sites returns, for each error in what [Lines] found, the lines that say where it is:
// the one that a compiler prints, or all the frames of a stack trace.
func Sites(lines []string) (sites [][]string) {
	m := marks()
	inTrace, afterFrame := false, false
	for _, line := range lines {
		placed, frame := m.place.MatchString(line), m.frame.MatchString(line)
		switch {
		case !placed:
		case frame && afterFrame, inTrace && m.raised.MatchString(line): // pytest prints the last frame after the message
			sites[len(sites)-1] = append(sites[len(sites)-1], line)
		default:
			sites = append(sites, []string{line})
		}
		if afterFrame = placed && frame; placed {
			inTrace = frame
		}
	}
	return sites
}

// Excerpt returns the output without colour codes if it has no more than limit lines.
// Otherwise it returns its first errors, and as much of what follows each as fits.
func Excerpt(output string, limit int) string {
	lines, errors := split(strings.TrimSpace(output))
	if len(lines) <= limit || len(errors) == 0 {
		return strings.Join(lines[max(0, len(lines)-limit):], "\n")
	}
	// Tests that pass print errors too. The first that names a place in the code, with the one before it, is more likely the cause.
	if placed := slices.IndexFunc(errors, func(i int) bool { return marks().place.MatchString(lines[i]) }); placed > limit/2 {
		errors = errors[placed-1:]
	}
	shown := errors[:min(len(errors), limit)]
	const mostAfter = 8
	for after := 1; after <= mostAfter; after++ {
		for _, i := range errors {
			if i += after; len(shown) < limit && i < len(lines) && lines[i] != "" && slices.Contains(shown, i-1) &&
				!slices.Contains(shown, i) && !marks().success.MatchString(lines[i]) {
				shown = append(slices.Clip(shown), i)
			}
		}
	}
	var excerpt []string
	for _, i := range slices.Sorted(slices.Values(shown)) {
		excerpt = append(excerpt, lines[i])
	}
	return strings.Join(excerpt, "\n")
}
