package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/policy"
)

// credentialPattern finds a credential in a line of settings, or in a variable's value.
const credentialPattern = `(?i)(token|pass|pwd|secret|auth|credential|key|webhook|(_pat|(?-i:Pat|Pw)|[._]pw|[._]login)\b)[\w.-]*["']?\s*[=>: ]|://[^/\s]*@|/t/[\w-]{8,}`

// privatePattern finds the parts of settings that are there for credentials: Maven's servers and proxies, and mise's variables.
const privatePattern = `(?sm)<!--.*?-->|<servers>.*?</servers>|<proxies>.*?</proxies>|^\[+env\b.*?(^\[|\z)|^env\.[^\n]*|` +
	`<[\w.-]*(?i:token|pass|secret|login)[\w.-]*>[^<]*</[\w.-]+>`

// withoutCredentials returns a package manager's settings less the lines that
// look as if they held a credential. The rest names mirrors and versions.
func (h *host) withoutCredentials(text string) string {
	private, login := regexp.MustCompile(privatePattern), regexp.MustCompile(`://[^/\s]*@`)
	for private.MatchString(text) {
		text = private.ReplaceAllString(text, "$1")
	}
	var kept strings.Builder
	dropped := -1 // the indent of the line that was last dropped
	for line := range strings.Lines(text) {
		if strings.Contains(line, "://") { // a mirror without its address would make the whole file invalid
			line = h.redactor().String(login.ReplaceAllString(line, "://"))
		}
		content := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch {
		case strings.HasPrefix(content, "#") || dropped >= 0 && indent > dropped:
		case !h.showsCredential(content):
			kept.WriteString(line)
			dropped = -1
		case strings.HasSuffix(content, `\`) || strings.Contains(content, `"""`) || strings.Contains(content, `'''`):
			return "" // there is no telling where the value ends
		default:
			dropped = indent
		}
	}
	return kept.String()
}

// showsCredential reports whether settings have one by its name, or by its shape.
func (h *host) showsCredential(text string) bool {
	return h.credential.MatchString(text) || h.redactor().String(text) != text
}

// readSettings returns what commands may see of the tools' settings, by the names in the table.
// It notes those in the home that could be shown as they are.
func (h *host) readSettings() map[string]string {
	settings := map[string]string{}
	for _, t := range h.tools {
		for _, name := range t.settings {
			if text, err := os.ReadFile(h.locate(name)); err == nil {
				settings[name] = h.withoutCredentials(string(text))
				if h.locate(name) == filepath.Join(h.home, name) && !h.showsCredential(string(text)) && !regexp.MustCompile(privatePattern).Match(text) {
					h.harmless = append(h.harmless, name)
				}
			}
		}
	}
	return settings
}

// addSettings shows the tools' settings, with the lines that swarm adds.
func (v *view) addSettings() error {
	settings := maps.Clone(v.host.settings)
	for _, t := range v.host.tools {
		for name, lines := range t.files {
			settings[name] += "\n" + lines
		}
		for name, lines := range t.offlineFiles {
			if !v.network {
				settings[name] += "\n" + lines
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if filepath.IsAbs(name) && v.level != Namespaces {
			// Nothing can stand in for it, so it is shown only as it is.
			if text, _ := os.ReadFile(name); !v.host.showsCredential(uncommented(string(text))) {
				v.add(name, name, false)
			}
			continue
		}
		source, err := v.standIn(settings[name])
		if err != nil {
			return err
		}
		if filepath.IsAbs(name) {
			v.add(source, name, false)
		} else {
			v.addToHome(source, name, false)
		}
	}
	// Cargo and Yarn also look in each folder above the worktree, and fail on a file that they cannot read.
	for _, name := range v.host.harmless {
		if path := filepath.Join(v.host.home, name); v.level != Namespaces && policy.Within(v.root, v.host.home) {
			v.add(path, path, false)
		}
	}
	return nil
}

func uncommented(text string) string {
	return regexp.MustCompile(`(?s:<!--.*?-->)|(?m:^\s*#.*$)`).ReplaceAllString(text, "")
}
