// Package testfile knows a project's tests by the conventions of the common languages.
package testfile

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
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

var caseStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Example)\w*)\(` + // Go
		`|^\s*(?:async )?def (test\w*)` + // Python
		"|^\\s*(?:it|test)(?:\\.\\w+)*[( ]\\s*['\"`](.+?)['\"`]" + // JavaScript, RSpec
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
	return regexp.MustCompile(`(?m)\.Skip(f|Now)?\(|^//go:build ignore|\b(pytest|unittest|mark)\.(skip|xfail|expectedFailure)|@skip|\.skipTest\(|\bSkipTest\b` +
		`|\b(it|test|describe)\.(skip|todo|only|fails|failing)\b|^\s*(xit|xtest|xdescribe)\b|#\[ignore|@(Disabled|Ignore)\b|GTEST_SKIP|\bDISABLED_`)
})

// Skips counts the marks that keep tests in a file from running.
func Skips(content []byte) int { return len(skip().FindAllIndex(content, -1)) }
