package ui

import (
	"fmt"
	"os"
	"strings"

	"swarm/internal/doctor"
	"swarm/internal/redact"
	"swarm/internal/text"
	"swarm/internal/ui/format"
)

// Findings prints what `swarm doctor` found.
func Findings(out *os.File, findings []doctor.Finding, asJSON bool) error {
	hide, width := redact.New(os.Environ()).String, 0
	for i, f := range findings {
		findings[i].Detail, findings[i].Fix = hide(f.Detail), hide(f.Fix)
		width = max(width, len(f.Name))
	}
	if asJSON {
		return WriteJSON(out, findings)
	}
	p := painter(out)
	styles := map[doctor.Verdict]format.Style{doctor.OK: format.Good, doctor.Absent: format.Faint, doctor.Weak: format.Warn, doctor.Broken: format.Bad}
	var b strings.Builder
	for _, f := range findings {
		lines := text.Lines(f.Detail)
		if f.Fix != "" {
			lines = append(lines, p.Paint(format.Active, "fix: ")+strings.Join(text.Lines(f.Fix), "\n"))
		}
		detail := strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n"+strings.Repeat(" ", width+8))
		fmt.Fprintf(&b, "%s  %-*s  %s\n", p.Paint(styles[f.Verdict], fmt.Sprintf("%-4s", f.Verdict)), width, text.Line(f.Name, width), detail)
	}
	_, err := out.WriteString(b.String())
	return err
}
