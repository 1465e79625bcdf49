// Package testfile knows a project's tests by the conventions of the common languages.
package testfile

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"swarm/internal/text"
)

// Stem is a file's name without its folder and its extension.
func Stem(file string) string {
	name := path.Base(file)
	return strings.TrimSuffix(name, path.Ext(name))
}

// Subject returns the stem of the file that a test file is named after, or "".
func Subject(file string) string {
	stem := Stem(file)
	if subject, ok := strings.CutPrefix(stem, "test_"); ok {
		return subject
	}
	for _, suffix := range []string{"_test", ".test", "-test", "_spec", ".spec", "Tests", "Test"} {
		if subject, ok := strings.CutSuffix(stem, suffix); ok {
			return subject
		}
	}
	return ""
}

// Is reports whether a file holds tests, or their data.
func Is(file string) bool {
	return Subject(file) != "" || slices.ContainsFunc(strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/"), func(part string) bool {
		return slices.Contains([]string{"test", "tests", "__tests__", "testdata", "spec"}, part)
	})
}

// isRun reports whether a test runner would look for tests in a file of this name.
func isRun(file string) bool {
	switch path.Ext(file) {
	case ".go":
		return strings.HasSuffix(file, "_test.go") && !strings.Contains("/"+file, "/_") && !strings.Contains("/"+file, "/.") && !strings.Contains("/"+file, "/testdata/")
	case ".py":
		return strings.HasPrefix(path.Base(file), "test") || strings.HasSuffix(file, "_test.py")
	}
	return slices.Contains(strings.Fields(".js .jsx .mjs .cjs .ts .tsx .mts .cts .rs .java .kt .rb .c .cc .cpp .cxx"), path.Ext(file))
}

var caseStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Example)\w*)\(` + // Go
		`|^\s*(t\.Run)\(` + // subtests are only counted, since their names follow the code's
		`|^\s*(?:async )?def (test\w*)` + // Python
		"|^\\s*(?:it|test)(?:\\.\\w+)*[( ]\\s*['\"`](.+?)['\"`]" + // JavaScript, RSpec
		"|^\\s*(?:it|test)\\.each\\b(?s:.*?)[)`]\\(\\s*['\"`](.+?)['\"`]" +
		`|^\s*#\[(?:\w+::)?test\b[^{]*?fn (\w+)` + // Rust
		`|^\s*@(?:Parameterized)?Test\b[^{]*?(?:void|fun) (\w+)` + // Java, Kotlin
		`|^\s*TEST(?:_[FP])?\((\w+, *\w+)`) // GoogleTest
})

// Cases returns the names of the tests in a file. One that is commented out is none.
func Cases(content []byte) (names []string) {
	for _, match := range caseStart().FindAllSubmatch(blockComment().ReplaceAll(content, nil), -1) {
		names = append(names, string(slices.Concat(match[1:]...)))
	}
	return names
}

var blockComment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?ms)^\s*/\*.*?\*/`) })

var skip = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)\.Skip(f|Now)?\(|^//go:build |^// \+build |\bos\.Exit\(0\)|\bimportorskip\(|__test__ *= *False|cfg\(any\(\)\)|\b(pytest|unittest|mark)\.(skip|xfail|expectedFailure)|@skip|\.skipTest\(|\bSkipTest\b` +
		`|\b(it|test|describe)\.(skip|skipIf|todo|only|fails|failing)\b|['"], *\{ *(skip|todo): *(true|['"])|^\s*(xit|xtest|xdescribe)\b|#\[ignore|@(Disabled|Ignore)\b|GTEST_SKIP|\bDISABLED_`)
})

// Skips counts the marks that keep tests in a file from running.
func Skips(content []byte) int { return len(skip().FindAllIndex(content, -1)) }

// Weakened says how a change weakens a project's tests, a phrase for each way. before and after
// return a changed file's content, or nil. A test that has only moved to another of the files is kept.
func Weakened(changed []string, before, after func(file string) []byte) (ways []string) {
	var deleted, added, had, has, skipping []string
	for _, file := range changed {
		if excludes(file, before, after) {
			skipping = append(skipping, file)
			continue
		}
		if !Is(file) && path.Ext(file) != ".rs" { // Rust's tests stand beside the code
			continue
		}
		old, now := before(file), after(file)
		if old == nil && !isRun(file) && len(Cases(now)) > 0 {
			continue // tests that have moved here are gone
		}
		switch {
		case now == nil && Is(file):
			deleted = append(deleted, file)
		case old == nil && !bytes.Contains(now, []byte("os.Exit(0)")): // a new TestMain can keep the old tests from running
			added = append(added, path.Base(file))
		case Skips(now) > Skips(old):
			skipping = append(skipping, file)
		}
		were := Cases(old)
		if bytes.Contains(old, []byte("<<<<<<< ")) { // both sides of a conflict have its tests
			were = slices.Compact(slices.Sorted(slices.Values(were)))
		}
		had, has = append(had, were...), append(has, Cases(now)...)
	}
	for _, name := range has { // two classes may each have a test of one name
		if i := slices.Index(had, name); i >= 0 {
			had = slices.Delete(had, i, i+1)
		}
	}
	deleted = slices.DeleteFunc(deleted, func(file string) bool {
		return slices.Contains(added, path.Base(file)) || len(had) == 0 && len(Cases(before(file))) > 0
	})
	for _, way := range []struct {
		what  string
		items []string
	}{{"deleted test files: ", deleted}, {"removed tests: ", had}, {"skipped tests in ", skipping}} {
		if len(way.items) > 0 {
			ways = append(ways, way.what+text.List(way.items, 5))
		}
	}
	return ways
}
