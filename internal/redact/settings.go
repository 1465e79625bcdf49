package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// This file tells a secret in a setting from code that only speaks of one.

// settingPattern matches a name that says secret, and a value up to the end of its word.
const settingPattern = `((?i:passw(?:or)?d|passphrase|(?:\b|_|db|require)pass|(?:\b|_)pwd|secret|token|(?:api|access|secret|private)_?key)\\?["']?(?:[ \t]*=>?[ \t]*|:[ \t]+|[ \t]*:[ \t]*\\?["'])(?:\\?["'])?)[^\s"'\\,;<>&]{6,}()`

// isCode tells a value that is a type, a variable or an expression from one that is a secret.
func isCode(before, value string) bool {
	if strings.ContainsAny(value[:1], "$%{[(*/~=") || strings.ContainsAny(value, "([{") || strings.Contains(value, Mask) {
		return true
	}
	if name := strings.TrimRight(before, "\\\"' \t:=>"); name == "PASS" && strings.Contains(before, ":") || strings.EqualFold(name, "pass") && !strings.ContainsAny(value, "0123456789") { // a test's result, or a compiler's pass
		return true
	}
	isPassword := strings.Contains(strings.ToLower(before), "pass") || strings.Contains(strings.ToLower(before), "pwd")
	// Tokens and keys are long and random, and "token" is a common word in programs.
	if !isPassword {
		return len(value) < 16 || !strings.ContainsAny(value, "0123456789") || strings.Contains(value, ".")
	}
	if quoted := strings.ContainsAny(before[len(before)-1:], `"'`); quoted {
		return isLabel(value)
	}
	word := strings.ToLower(strings.TrimRight(value, ")]}:.?|"))
	isName := strings.HasPrefix(word, "pass") || strings.Contains(word, "_") || strings.Contains(value, "Pass") // and not "mypassword"
	return isName && strings.Contains(word, "pass") && !strings.ContainsAny(word, "0123456789") ||
		strings.Contains(word, ".") && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_.?") == "" ||
		slices.Contains([]string{"string", "secretstr", "option", "optional", "required", "undefined", "boolean", "unknown", "invalid", "missing", "false"}, word)
}

const (
	// lineStart also matches in JSON, in a diff, in a comment, and after the line number that grep prints.
	lineStart = `(?:(?m:^)|\\n|":"|:\d+[:-])(?:[ \t+#-]|\\t)*`
	lineEnd   = `((?m:[ \t]*\r?$)| *\\[nr]|[ \t]+[#;] |"[,}])`
	// quoted is a string that starts as no code between two strings does.
	quoted = `(?:\\?"[^\s"\\)\]},;:+][^\n"\\]*\\?"|'[^\s"'\\)\]},;:+][^\n"'\\]*')`
)

// passwordShapes are the forms in which a password may be short, or hold spaces and punctuation.
func passwordShapes() []shape {
	names := []string{"assw", "ASSW", "assphrase", "ASSPHRASE", "_pwd", "_PWD", "_pass", "_PASS"}
	const option = `(?:\b(?:mysql|mysqldump|mysqladmin|mariadb) (?:[^\n|;]*? )?-p|\bsshpass -p *|\b(?:docker login|mongosh) (?:[^\n|;]*? )?-p +|\bredis-cli (?:[^\n|;]*? )?-a +)`
	programs := []string{"mysql", "mariadb", "sshpass", "docker login", "mongosh", "redis-cli"}
	return []shape{
		newQuotedShape(`\b(?:IDENTIFIED BY|PASSWORD|[a-z]+Password) +`, "PASSWORD", "IDENTIFIED BY", "Password"),                                                  // SQL and Gradle
		newQuotedShape(`\( *\\?['"]\w*(?:PASSWORD|_PASS)\\?['"](?:, *|\) *\{ *|\) *(?:or|\|\|) *)|\.\w*(?:PASSWORD|_PASS) *(?:\|\||\?\?) *`, "PASSWORD", "_PASS"), // a constant, or a variable's default
		newShape(`(\$\{\w*(?:PASSWORD|_PASS):[-=]?)[^\s"'\\$?+}-][^\s"'\\}]*(\})`, "PASSWORD:", "_PASS:"),
		newShape(`("(?:mysql|mysqldump|mysqladmin|mariadb)\\?",[^\n\]]*?"-p)[^\s"\\$]+`, "mysql", "mariadb"), // a command as a list
		newQuotedShape(option, programs...),
		newShape(`(`+option+`)[^\s"'\\$<-][^\s"'\\]+`, programs...).keeping(func(_, value string) bool {
			return strings.Contains(value, ":") && strings.Trim(value, "0123456789:") == ""
		}), // Docker's ports
		newShape(`((?:`+lineStart+`|--)(?:requirepass|masterauth) +|\bENV \w*PASSWORD +|\bname: \w*PASSWORD(?:[ \t\r]|\\r)*(?:\n|\\n)[^\n"\\]*? value: +\\?["']?|_AUTH(?:: +|=)\w+/)[^\s"'\\${][^\s"'\\]*`, "requirepass", "masterauth", "PASSWORD", "_AUTH"),
		newShape(`(`+lineStart+`password[ \t]+)[^\s"'\\$=:(][^\s"\\]*`+lineEnd, "password").keeping(func(before, value string) bool { // as in .msmtprc
			return isCodeLine(before, value) || !strings.ContainsAny(value, "0123456789")
		}),
		// A line of a .env or .properties file.
		newShape(`(`+lineStart+`(?:(?:export )?[A-Z0-9_]*(?:PASSWORD|PASSWD|PASSPHRASE|_PASS)|[\w.-]+\.password)=)[^\s"'\\$`+"`"+`][^\s"\\]*`, names...),
		// Several words in YAML.
		newShape(`(`+lineStart+`password: +)\w+(?:[ ;!&-]+\w+)+((?m:\r?$)|\\n)`, "password: "),
	}
}

// newQuotedShape masks the string that follows a pattern, unless it stands for a variable.
func newQuotedShape(before string, hints ...string) shape {
	return newShape(`(`+before+`)`+quoted, hints...).keeping(isPlaceholder)
}

func isPlaceholder(_, value string) bool { return placeholder().MatchString(value) }

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\$[{(]|\$(?:[A-Z_]+|\w*(?i:pass|pw)\w*)$|#?\{.*\}$|%[a-z]$|%\(|%\w+%$|<.*>$)`)
})

// isPlainName reports whether the first part of a URL's path is no token. Registries that put one there make it of capitals and small letters.
func isPlainName(before, part string) bool {
	mixed := strings.ToLower(part) != part && strings.ToUpper(part) != part
	digits := strings.FieldsFunc(part, func(r rune) bool { return !unicode.IsDigit(r) })
	return !mixed || len(digits) < 3 && !strings.Contains(before, ".fury.io") && !strings.Contains(before, ".cloudsmith.io")
}

// isPort reports whether what follows the first colon of a URL's host is a port and a path, and so no password.
func isPort(_, value string) bool {
	port, _, hasPath := strings.Cut(value, "/")
	return !hasPath || strings.Trim(port, "0123456789") == "" || strings.ContainsAny(port[:1], "${%<")
}
