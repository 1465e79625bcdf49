// Package suggest finds the name that a mistyped one was probably meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to name, or "" if none is close.
func Nearest(name string, candidates []string) string {
	best, limit := "", min(len(name)/3+1, 3)
	if len(name) >= 4 {
		limit = max(limit, 2) // two letters swapped
	}
	for _, c := range candidates {
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(c))
		if c != name && d < len(name) && (d < limit || d == limit && (best == "" || c < best)) {
			best, limit = c, d
		}
	}
	return best
}

// Hint returns ` (did you mean "x"?)` for the end of a message, or "".
func Hint(name string, candidates []string) string {
	if c := Nearest(name, candidates); c != "" {
		return fmt.Sprintf(" (did you mean %q?)", c)
	}
	return ""
}
