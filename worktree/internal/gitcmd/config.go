package gitcmd

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Config is the user's git settings, by keys as `git config --list` spells them.
type Config map[string]string

// On reports whether a setting is there and not turned off.
func (c Config) On(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c[key]))
}

// filters returns the keys of the filter commands, sorted.
func (c Config) filters() []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		isCommand := slices.Contains([]string{".clean", ".smudge", ".process"}, filepath.Ext(key))
		if strings.HasPrefix(key, "filter.") && isCommand && c[key] != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// FilterNames returns the names of the filters that have a command, sorted.
func (c Config) FilterNames() (names []string) {
	for _, key := range c.filters() {
		names = append(names, strings.TrimPrefix(strings.TrimSuffix(key, filepath.Ext(key)), "filter."))
	}
	return slices.Compact(names)
}

// isLFS reports whether a filter command is Git LFS.
func isLFS(command string) bool {
	program, args, _ := strings.Cut(command, " ")
	return filepath.Base(program) == "git-lfs" || program == "git" && strings.HasPrefix(args, "lfs ")
}

// ForReading returns a command that only reads files, changed so that Git LFS
// starts in the working tree. LFS needs the size of the file there, and when
// reading it neither runs nor fetches anything.
func (c Config) ForReading(git Command) Command {
	for _, key := range c.filters() {
		if isLFS(c[key]) {
			git = git.set(key + "=" + c[key])
		}
	}
	return git
}

// filtersFrom returns settings that make the user's filters start in dir. Git
// would start them in the working tree, where a command such as
// "./tools/clean" or "python -m tool" runs whatever a thread wrote, and Git
// LFS fetches from whatever address a thread put in .lfsconfig.
func (c Config) filtersFrom(dir string) []string {
	quoted := "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	var pairs []string
	for _, key := range c.filters() {
		cd := quoted
		if !strings.HasSuffix(key, ".process") {
			cd = strings.ReplaceAll(cd, "%", "%%") // git expands %f in these
		}
		pairs = append(pairs, key+"=unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd "+cd+" || exit; "+c[key])
	}
	return pairs
}

// FilterPrograms returns the paths below root that may decide what a filter
// does: the words of its command, and the settings of Git LFS.
func (c Config) FilterPrograms(root string) map[string]bool {
	words := map[string]bool{}
	for _, key := range c.filters() {
		if isLFS(c[key]) {
			words[".lfsconfig"] = true
			continue
		}
		line := strings.ReplaceAll(c[key], root+"/", "")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t'\";|&()=<>", r) }) {
			words[filepath.Clean(strings.TrimPrefix(word, "/"))] = true
		}
	}
	return words
}

// PartialClone reports whether objects may be missing until they are asked for.
func (c Config) PartialClone() bool {
	for key := range c {
		if key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && c.On(key) {
			return true
		}
	}
	return false
}

// RewritesURLs reports whether the user's git may reach a remote at another address than the one written.
func (c Config) RewritesURLs() bool {
	for key := range c {
		if strings.HasSuffix(key, ".insteadof") {
			return true
		}
	}
	return os.Getenv("GIT_CONFIG_COUNT") != "" // see Command.AsUser
}

// Identity returns the name and address that are set for a role, "author" or "committer". It reports false
// if git would guess either, or might tidy it.
func (c Config) Identity(role string) (name, email string, plain bool) {
	var parts [2]string
	for i, part := range []string{"name", "email"} {
		value, isSet := os.LookupEnv(strings.ToUpper("GIT_" + role + "_" + part))
		if !isSet {
			value = cmp.Or(c[role+"."+part], c["user."+part])
		}
		untidy := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		if value == "" || strings.TrimFunc(value, untidy) != value || strings.ContainsAny(value, "<>\n") {
			return "", "", false
		}
		parts[i] = value
	}
	return parts[0], parts[1], true
}
