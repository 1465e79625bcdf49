package syntax

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed advice.txt
var adviceTable string

// Advice says what to write in place of a package, or of a symbol such as
// "fmt.Scan", that plans may not use. It returns "" for any other name.
func Advice(name string) string {
	for line := range strings.Lines(adviceTable) {
		names, advice, _ := strings.Cut(line, ":")
		if !strings.HasPrefix(line, "#") && slices.Contains(strings.Fields(names), name) {
			return strings.TrimSpace(advice)
		}
	}
	return ""
}
