package testfile

import (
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
// a shell script that the command names, its makefile, or its package's scripts.
func Rewrites(command, file string, before, after func(string) []byte) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })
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
	default:
		return runs(name) && slices.Contains([]string{"", ".sh", ".bash"}, path.Ext(name)) && Subject(file) == "" && before(file) != nil &&
			(path.Ext(name) != "" || strings.HasPrefix(string(before(file)), "#!"))
	}
}

func scripts(manifest []byte) map[string]string {
	var read struct {
		Scripts map[string]string `json:"scripts"`
	}
	_ = json.Unmarshal(manifest, &read) // a broken one has none
	return read.Scripts
}
