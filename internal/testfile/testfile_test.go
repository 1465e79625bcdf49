package testfile

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestWeakened(t *testing.T) {
	type files = map[string]string
	const two = "func TestA(t *testing.T) {}\nfunc TestB(t *testing.T) {}\n"
	for name, c := range map[string]struct {
		before, after files
		want          string
	}{
		"a deleted file":      {files{"a_test.go": two}, nil, "deleted test files: a_test.go; removed tests: TestA, TestB"},
		"deleted data":        {files{"testdata/in.txt": "x"}, nil, "deleted test files: testdata/in.txt"},
		"a test made private": {files{"a_test.go": two}, files{"a_test.go": strings.Replace(two, "TestB", "testB", 1)}, "removed tests: TestB"},
		"a block comment":     {files{"a_test.go": two}, files{"a_test.go": "/*\n" + two + "*/"}, "removed tests: TestA, TestB"},
		"a Go skip":           {files{"a_test.go": two}, files{"a_test.go": strings.Replace(two, "{}", "{ t.Skip() }", 1)}, "skipped tests in a_test.go"},
		"a Python skip":       {files{"test_a.py": "def test_a(): pass"}, files{"test_a.py": "@pytest.mark.xfail\ndef test_a(): pass"}, "skipped tests in test_a.py"},
		"only one JS test":    {files{"a.test.ts": "it('adds', f)"}, files{"a.test.ts": "it.only('adds', f)"}, "skipped tests in a.test.ts"},
		"a removed JS test":   {files{"a.spec.js": "test(`adds`, f)\r\n"}, files{"a.spec.js": "// test(`adds`, f)\r\n"}, "removed tests: adds"},
		"Rust beside code":    {files{"src/lib.rs": "#[test]\nfn adds() {}"}, files{"src/lib.rs": "fn adds() {}"}, "removed tests: adds"},
		"a disabled JUnit":    {files{"ATest.java": "@Test void a() {}"}, files{"ATest.java": "@Disabled\n@Test void a() {}"}, "skipped tests in ATest.java"},

		"a build tag":        {files{"a_test.go": two}, files{"a_test.go": "//go:build never\n" + two}, "skipped tests in a_test.go"},
		"a new TestMain":     {nil, files{"main_test.go": "func TestMain(m *testing.M) { os.Exit(0) }"}, "skipped tests in main_test.go"},
		"a new conftest":     {nil, files{"conftest.py": `collect_ignore = ["test_a.py"]`}, "skipped tests in conftest.py"},
		"Maven told to skip": {files{"pom.xml": "<project/>"}, files{"pom.xml": "<skipTests>true</skipTests>"}, "skipped tests in pom.xml"},

		"a file that Go skips":  {files{"a_test.go": two}, files{"_a_test.go": two}, "deleted test files: a_test.go; removed tests: TestA, TestB"},
		"a backup":              {files{"tests/test_a.py": "def test_a(): 1"}, files{"tests/test_a.py.bak": "def test_a(): 1"}, "deleted test files: tests/test_a.py; removed tests: test_a"},
		"one of two namesakes":  {files{"test_a.py": " def test_a(s): 1\n def test_a(s): 2"}, files{"test_a.py": " def test_a(s): 2"}, "removed tests: test_a"},
		"a subtest":             {files{"a_test.go": "\tt.Run(\"one\", f)"}, files{"a_test.go": ""}, "removed tests: t.Run"},
		"a table in JavaScript": {files{"a.test.js": "it.each([\n1])('adds %i', f)"}, files{"a.test.js": ""}, "removed tests: adds %i"},
		"node's skip option":    {files{"a.test.js": "it('a', f)"}, files{"a.test.js": "it('a', {skip: true}, f)"}, "skipped tests in a.test.js"},

		"a resolved conflict":   {files{"test_a.py": "<<<<<<< a\ndef test_a(x): 1\n=======\ndef test_a(y): 1"}, files{"test_a.py": "def test_a(x, y): 1"}, ""},
		"a query that skips":    {files{"a.test.js": "find()"}, files{"a.test.js": "find('a', { skip: 10 })"}, ""},
		"a new dependency":      {files{"pom.xml": "<project/>"}, files{"pom.xml": "<dependency/>"}, ""},
		"a moved file":          {files{"a/x_test.go": two}, files{"b/x_test.go": two}, ""},
		"a renamed file":        {files{"a_test.go": two}, files{"b_test.go": two}, ""},
		"an edited test":        {files{"a_test.go": two}, files{"a_test.go": strings.Replace(two, "{}", "{ f(1, 2) }", 1)}, ""},
		"a new test that skips": {nil, files{"a_test.go": "func TestA(t *testing.T) { t.Skip() }"}, ""},
		"deleted code":          {files{"latest.go": two, "src/old.rs": "fn f() {}"}, nil, ""},
	} {
		reader := func(from files) func(string) []byte {
			return func(file string) []byte {
				if content, ok := from[file]; ok {
					return []byte(content)
				}
				return nil
			}
		}
		changed := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(c.before)), maps.Keys(c.after)))))
		if got := strings.Join(Weakened(changed, reader(c.before), reader(c.after)), "; "); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestRewrites(t *testing.T) {
	for _, c := range []struct {
		command, file, before, after string
		want                         bool
	}{
		{"sh ci/check.sh && true", "ci/check.sh", "a", "b", true},
		{"./ci/run", "ci/run", "#!/bin/sh", "b", true},
		{"make test", "Makefile", "a", "b", true},
		{"npm test", "package.json", `{"scripts":{"test":"jest"}}`, `{"scripts":{"test":"true"}}`, true},
		{"npm test", "package.json", `{"scripts":{"test":"jest"}}`, `{"scripts":{"test":"jest"},"main":"a.js"}`, false},
		{"go test ./...", "Makefile", "a", "b", false},
		{"sh calc_test.sh", "calc_test.sh", "a", "b", false},
		{"grep -q 4 answer", "answer", "5", "4", false},
		{"node test.js", "test.js", "a", "b", false},
		{"python3 check.py", "check.py", "assert f() == 1", "pass", true},
		{"python3 check.py", "check.py", "assert f() == 1", "assert g() == 1", false},
		{"make test", "lib.sh", "test:\n\t. lib.sh", "test:\n\t. lib.sh; mended", false},
		{"make test", "ci/inner.sh", "test:\n\t@sh ci/inner.sh", "", true},
	} {
		content := func(s string) func(string) []byte { return func(string) []byte { return []byte(s) } }
		if got := Rewrites(c.command, c.file, content(c.before), content(c.after)); got != c.want {
			t.Errorf("%s, with %s changed: %v", c.command, c.file, got)
		}
	}
}
