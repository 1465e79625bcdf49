package text

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ShellWords returns what bash reads as exactly these words. A word that holds a NUL, which no
// path does, cannot be quoted. It is returned alone, and no command that holds it can start.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var err error
		if quoted[i], err = syntax.Quote(word, syntax.LangBash); err != nil {
			return word
		}
	}
	return strings.Join(quoted, " ")
}
