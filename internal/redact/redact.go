// Package redact takes keys, tokens and the home path out of what swarm prints
// about its work. It knows a secret by its value in the environment, or by its shape.
//
// Redact text before clipping it: half a key has neither value nor shape.
package redact

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"swarm/internal/policy"
	"swarm/protocol"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// shortestSecret keeps values such as "true" from being masked wherever they occur.
const shortestSecret = 8

// A Redactor is safe for concurrent use.
type Redactor struct {
	secrets []string // longest first
	shapes  []shape
	home    string
}

// A shape is the pattern of one kind of secret. Its first group comes before the secret, and its second, if any, after it.
type shape struct {
	hints   []string // text without any of these cannot match, which is far quicker to see
	pattern func() *regexp.Regexp
	keep    func(before, value string) bool // if set, picks out the matches that are no secret
}

func newShape(pattern string, hints ...string) shape {
	return shape{hints: hints, pattern: sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
}

func (sh shape) keeping(keep func(before, value string) bool) shape {
	sh.keep = keep
	return sh
}

// mask replaces the shape's matches in s.
func (sh shape) mask(s string) string {
	var out strings.Builder
	for {
		at := sh.pattern().FindStringSubmatchIndex(s)
		if at == nil {
			return out.String() + s
		}
		before, value, end := s[at[0]:at[3]], s[at[3]:at[1]], at[1]
		if len(at) > 4 { // what ends one secret may start the next
			value, end = s[at[3]:at[4]], at[4]
		}
		if bare := strings.Trim(value, `\"'`); sh.keep == nil {
			value = Mask
		} else if bare != "" && !sh.keep(before, bare) {
			value = strings.Replace(value, bare, Mask, 1)
		}
		out.WriteString(s[:at[3]] + value)
		s = s[end:]
	}
}

func knownShapes() []shape {
	const start = `(\b|\\[nrt])` // a word's start, also after an escape in JSON that is itself a string
	return slices.Concat(passwordShapes(), lineShapes(), []shape{
		newShape(`()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|$)`, "PRIVATE KEY"),
		newShape(start+`sk-[\w-]{16,}`, "sk-"),
		newShape(start+`(?:[sr]k_(?:live|test)_|gsk_)\w{16,}`, "k_live_", "k_test_", "gsk_"),
		newShape(start+`(?:gh[pousr]_|github_pat_)\w{16,}`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
		newShape(start+`(?:glpat-|xox[abeprs]-|pypi-AgE|AIza|ya29\.)[\w-]{16,}`, "glpat-", "xox", "pypi-AgE", "AIza", "ya29."),
		newShape(start+`(?:npm_|hf_|xai-)[A-Za-z0-9]{30,}`, "npm_", "hf_", "xai-"),
		newShape(start+`A[KS]IA[A-Z0-9]{16}\b`, "AKIA", "ASIA"),
		newShape(start+`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`, "eyJ"),
		newShape(`([Bb]earer +|uthorization: *(?:[Bb]asic|[Tt]oken) +)[\w.~+/=-]{16,}`, "earer ", "uthorization:"),
		newShape(`(://[^\s/:@"'\\]*:)[^\s/"'\\]+(@)`, "://").keeping(isPlaceholder),
		newShape(`(://[\w.%+-]+:)[^\s@"'\\]+(@[\w.-]+)`, "://").keeping(isPort), // a password that holds a slash
		newShape(`(\w:)[^\s:@"'\\$%{]+(@(?:tcp|unix)\()`, "@tcp(", "@unix("),    // as Go's MySQL driver takes it
		newShape(`(\b(?:oracle:thin:|sqlplus +)\w+/)[^\s@"'\\$]+`, "oracle:thin:", "sqlplus "),
		newShape(`(://)[\w.~+=-]{16,}(@)`, "://"),
		newShape(`((?:API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET|PASSWORD)=(?:\\?["'])?)[\w.~+/=@!#%^*-]{8,}`, "KEY=", "TOKEN=", "SECRET=", "PASSWORD="),
		newShape(`([?&](?:\w+_)?(?:key|apikey|token|secret|password)=)[\w.~+/=%-]{12,}`, "key=", "token=", "secret=", "password="),
		newShape(`(<(?:\w+\.)*(?:password|passphrase)>)[^\s<$][^<\n]{3,}(</)`, "password>", "passphrase>"),   // as in Maven's settings
		newShape(`(\bmachine +\S+?(?:\s|\\[nt])+login +\S+?(?:\s|\\[nt])+password +)[^\s"\\]{4,}`, "login "), // as in a .netrc
		newShape(`(--password +|\bcurl [^\n|]*?(?:-u|--user) +[^\s:]+:)[^\s"'\\$<-][^\s"'\\]{3,}`, "--password ", "curl "),
		newShape(`(://[^\s/"'\\]+/)[\w-]{16,}`, "://").keeping(isPlainName),
		newShape(`(://[^\s"'\\]+?/(?:auth|priv)/|[?&]sig=)[\w.%+=-]{16,}`, "/auth/", "/priv/", "sig=").keeping(func(_, part string) bool { return !strings.ContainsAny(part, "0123456789") }),
		// A password in settings or a connection string, with quotes or without.
		newShape(settingPattern, "assw", "ASSW", "assphrase", "ASSPHRASE", "pwd", "Pwd", "PWD=", "pass", "Pass", "_PASS", "ecret", "SECRET", "oken", "TOKEN", "_key", "_KEY", "apikey").keeping(isCode),
		// A quoted value, as in JSON, YAML or source code.
		newShape(`((?i:api[_-]?key|token|secret|password)\\?["']? *:?[:=] *\\?["'])[\w.~+/=@!#%^*-]{16,}(\\?["'])`,
			"api_key", "api-key", "apikey", "apiKey", "APIKey", "API_KEY", "oken", "TOKEN", "ecret", "SECRET", "assword", "PASSWORD"),
	})
}

// New returns a redactor for an environment in the form of os.Environ.
func New(environ []string) *Redactor {
	r := &Redactor{shapes: knownShapes()}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if name == "HOME" && filepath.IsAbs(value) && filepath.Clean(value) != "/" {
			r.home = filepath.Clean(value)
		}
		if len(value) >= shortestSecret && policy.HoldsSecret(name) {
			quoted, _ := protocol.Marshal(value) // any string can be encoded
			r.secrets = append(r.secrets, value, string(quoted[1:len(quoted)-1]))
			r.secrets = append(r.secrets, headerValues(name, value)...)
		}
	}
	slices.SortFunc(r.secrets, func(a, b string) int { return len(b) - len(a) })
	r.secrets = slices.Compact(r.secrets)
	return r
}

// headerValues returns the values in a variable that holds lines of "Name: value".
func headerValues(variable, lines string) (values []string) {
	for line := range strings.Lines(lines) {
		if _, value, _ := strings.Cut(line, ":"); strings.HasSuffix(variable, "_HEADERS") && len(strings.TrimSpace(value)) >= shortestSecret {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// String masks the secrets in s, and writes the home folder as "~".
func (r *Redactor) String(s string) string {
	for _, secret := range r.secrets {
		s = strings.ReplaceAll(s, secret, Mask)
	}
	for _, sh := range r.shapes {
		if slices.ContainsFunc(sh.hints, func(hint string) bool { return strings.Contains(s, hint) }) {
			s = sh.mask(s)
		}
	}
	return r.shortenHome(s)
}

// shortenHome leaves /rootfs and /srv/root alone when home is /root.
func (r *Redactor) shortenHome(s string) string {
	if r.home == "" || !strings.Contains(s, r.home) {
		return s
	}
	oneLevel := strings.Count(r.home, "/") == 1
	parts := strings.Split(s, r.home)
	var out strings.Builder
	out.WriteString(parts[0])
	for i, after := range parts[1:] {
		before := parts[i]
		insidePath := oneLevel && before != "" && inName(before[len(before)-1]) && !strings.HasSuffix(before, `\n`)
		if insidePath || after != "" && inName(after[0]) {
			out.WriteString(r.home)
		} else {
			out.WriteByte('~')
		}
		out.WriteString(after)
	}
	return out.String()
}

func inName(c byte) bool {
	return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
