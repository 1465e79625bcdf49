package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// This file finds a password by the form of its line. Where a name and a value are all that a line
// holds, as in YAML, INI and .env files, the value is a password whatever it looks like.

// passwordKey is a name that may speak of a password. namesPassword decides.
const passwordKey = `[\w.-]*(?i:pass|pw)[\w.-]*`

func lineShapes() []shape {
	hints := []string{"assw", "assphrase", "asscode", "_pass", ".pass", "-pass", "bpass", "epass", "ypass", "Pass", "PASS", "pw", "Pw", "PW"}
	const named = `\b(?:name|key|Name|Key)\\?"?(?:=|: *)\\?["']` + passwordKey + `\\?["'],?(?:\s|\\n)*\\?"?[vV]alue\\?"?(?:=|: *)`
	return []shape{
		newShape(`(`+lineStart+`(?:export |set )?`+passwordKey+`(?::[ \t]+|[ \t]*=[ \t]*))[^\s"'\\=][^\s"\\]*`+lineEnd, hints...).keeping(isCodeLine),
		newShape(`(`+passwordKey+`\\?["']?[ \t]*(?:=>|:=|[:=])[ \t]*)`+quoted, hints...).keeping(isNoPassword),
		newShape(`(`+named+`)`+quoted, hints...).keeping(isNoPassword), // as in web.config, Spring and lists of variables
	}
}

var (
	keys  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(passwordKey) })
	words = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`) })
	// expression is a name, with any fields, calls and indexes, or the start of one that goes on below.
	expression = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[&*@]?[A-Za-z_][\w.:?]*(?:[(\[<].*[)\]>?]|[(\[{]|\{\})?$`)
	})
)

// namesPassword reports whether the name in before is that of a password, such as smtp_pw or
// password_prod, and not of something about one, such as password_file.
func namesPassword(before string) bool {
	name := keys().FindAllString(strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(before), -1)
	if len(name) == 0 {
		return false
	}
	last := name[len(name)-1]
	parts := strings.Fields(strings.ToLower(strings.Join(words().FindAllString(last, -1), " ")))
	for i, word := range parts {
		long := strings.HasSuffix(word, "password") || strings.HasSuffix(word, "passwd") || word == "passphrase" || word == "passcode"
		short := slices.Contains([]string{"pass", "pwd", "pw"}, word) && (i == 0 && last[0] == '_' || i > 0 && !slices.Contains([]string{"n", "num", "first", "last", "second"}, parts[i-1])) ||
			word == "pw" || slices.Contains([]string{"dbpass", "dbpw", "rootpw", "bindpw", "storepass", "keypass"}, word)
		if (long || short) && !slices.ContainsFunc(parts[i+1:], func(after string) bool { return !saysWhich(after) }) {
			return true
		}
	}
	return false
}

// saysWhich reports whether a word after "password" tells one password from another.
func saysWhich(word string) bool {
	return slices.Contains(strings.Fields(`prod production live stage staging dev development test qa uat local ci
		admin root user db database mysql postgres pg redis mongo smtp mail ldap ftp ssh api app
		old new current previous primary secondary main master replica backup read write ro rw plain plaintext clear value`), word)
}

func isNoPassword(before, value string) bool {
	return !namesPassword(before) || placeholder().MatchString(value) || strings.Contains(value, Mask) || isLabel(value)
}

// isLabel reports whether a string is a form's message or rule for a password.
func isLabel(value string) bool {
	lower := strings.ToLower(value)
	return strings.HasSuffix(lower, "password is required") || strings.HasPrefix(lower, "required|")
}

// isCodeLine reports whether a line of one name and one value is a statement, or sets no password.
func isCodeLine(before, value string) bool {
	lower := strings.ToLower(value)
	if isNoPassword(before, value) || strings.ContainsAny(value[len(value)-1:], ",;") || strings.ContainsAny(value[:1], "`([") ||
		!strings.ContainsFunc(value, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) ||
		len(value) < 4 && strings.Trim(value, "0123456789-") == "" || slices.Contains(notPasswords(), lower) {
		return true
	}
	if !expression().MatchString(value) {
		return false
	}
	// Only code calls a function, and code that assigns one variable to another is inside a block.
	root, field, hasField := strings.Cut(lower, ".")
	indented := strings.Contains(before, "\t") || strings.Contains(before, `\t`) || strings.Contains(before, "  ")
	return strings.ContainsAny(value, "([{<") || (indented || strings.Contains(before, "self.")) && strings.Contains(before, "=") ||
		hasField && (slices.Contains(objects(), root) || strings.HasSuffix(field, "password"))
}

// notPasswords are types and other words that stand where a password could.
func notPasswords() []string {
	return strings.Fields(`str string bytes text int bool boolean any unknown secretstr optional required
		nil null none undefined true false yes no on off invalid missing`)
}

// objects are where programs usually get a password from.
func objects() []string {
	return strings.Fields(`self this cls os sys process env config conf cfg settings options opts args params props
		req request form body data input values user credentials creds auth var local module pydantic typing t`)
}
