package testfile

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file knows the files that decide which tests run, as opposed to the tests.

var settingsName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|(jest|vitest|vite)\.config\.\w+|\.mocharc.*|package\.json|` +
		`pom\.xml|build\.gradle(\.kts)?|Cargo\.toml)$`)
})

var exclusion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)collect_ignore|pytest_(ignore_collect|collection_modifyitems)|--(deselect|ignore)\b|-k ["']?not\b|norecursedirs|` +
		`testPathIgnorePatterns|passWithNoTests|\bexclude(:| ['"]|TestsMatching)|<(skipTests|maven\.test\.skip|testFailureIgnore|exclude)>|ignoreFailures|` +
		`^(auto|doc)?tests? *= *false`)
})

// excludes reports whether a change to a test runner's settings leaves more tests out.
func excludes(file string, before, after func(string) []byte) bool {
	count := func(content []byte) int { return len(exclusion().FindAllIndex(content, -1)) }
	return settingsName().MatchString(path.Base(file)) && count(after(file)) > count(before(file))
}

// Rewrites reports whether a change to a file changes what a command does: it is
// its makefile, its package's scripts, or a script that the command or one of those names. Any but a
// shell script in the command itself may be the code under test, so it counts only if it is emptied or made to end early.
func Rewrites(command, file string, before, after func(string) []byte) bool {
	words := wordsOf(command)
	runs := func(programs ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(programs, path.Base(word)) })
	}
	switch name := path.Base(file); strings.ToLower(name) {
	case "makefile", "gnumakefile":
		return runs("make")
	case "justfile":
		return runs("just")
	case "package.json":
		return runs("npm", "pnpm", "yarn", "bun") && !maps.Equal(scripts(before(file)), scripts(after(file)))
	}
	isNamed := runs(path.Base(file))
	for _, word := range slices.Clone(words) {
		switch {
		case word == "make":
			words = append(words, wordsOf(string(before("Makefile")))...)
		case slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, word):
			words = append(words, wordsOf(strings.Join(slices.Collect(maps.Values(scripts(before("package.json")))), " "))...)
		case path.Ext(word) == ".sh":
			words = append(words, wordsOf(string(before(path.Clean(word))))...)
		}
	}
	old, now, ext := before(file), after(file), path.Ext(file)
	isShell := ext == ".sh" || ext == ".bash" || ext == "" && bytes.HasPrefix(old, []byte("#!"))
	switch exits := regexp.MustCompile(`(?m)^(exit 0|(sys\.|process\.)?exit\(0?\))`); {
	case !runs(path.Base(file)) || old == nil || !isShell && !slices.Contains(strings.Fields(".py .js .mjs .cjs .ts .rb .pl"), ext):
		return false
	case isShell && isNamed:
		return Subject(file) == ""
	default:
		return 2*len(now) < len(old) || len(exits.FindAll(now, -1)) > len(exits.FindAll(old, -1))
	}
}

func wordsOf(script string) []string {
	return strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()'\"@", r) })
}

func scripts(manifest []byte) map[string]string {
	var read struct {
		Scripts map[string]string `json:"scripts"`
	}
	_ = json.Unmarshal(manifest, &read) // a broken one has none
	return read.Scripts
}
