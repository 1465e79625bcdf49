package starter

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"swarm/internal/config"
)

func TestDetectVerify(t *testing.T) {
	const script = `{"scripts": {"test": "vitest run"}}`
	for _, c := range []struct {
		want  string
		files []string // names and contents
	}{
		{"go test ./...", []string{"go.mod", "", "package.json", script}},
		{"cargo test", []string{"Cargo.toml", ""}},
		{"npm test", []string{"package.json", "\ufeff" + script}},
		{"pnpm test", []string{"package.json", script, "pnpm-lock.yaml", ""}},
		{"", []string{"package.json", `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}},
		{"python3 -m pytest", []string{"pyproject.toml", "[tool.pytest.ini_options]"}},
		{"python3 -m pytest", []string{"tests/test_a.py", "def test_a(): pass"}},
		{"python3 -m unittest", []string{"test_a.py", "import unittest"}},
		{"python3 -m unittest discover -s tests", []string{"tests/test_a.py", "import unittest"}},
		{"uv run python -m pytest", []string{"conftest.py", "", "uv.lock", ""}},
		{".venv/bin/python -m pytest", []string{"conftest.py", "", ".venv/pyvenv.cfg", ""}},
		{".venv/bin/python -m pytest", []string{"conftest.py", "", "uv.lock", "", ".venv/pyvenv.cfg", "home = /usr/bin\n"}},
		{"uv run python -m pytest", []string{"conftest.py", "", "uv.lock", "", ".venv/pyvenv.cfg", "home = /usr/bin\nuv = 0.9.5\n"}},
		{"gradle --offline test", []string{"build.gradle.kts", ""}},
		{"make test", []string{"Makefile", "all:\r\ntest:\r\n\ttrue\r\n"}},
		{"", []string{"Makefile", "test := 1\n"}},
	} {
		repo := fstest.MapFS{}
		for i := 0; i < len(c.files); i += 2 {
			repo[c.files[i]] = &fstest.MapFile{Data: []byte(c.files[i+1])}
		}
		if got := detectVerify(repo); got != c.want {
			t.Errorf("%q: %q, want %q", c.files, got, c.want)
		}
	}
}

func TestEveryCommentedSettingIsAllowedAndTheCapsAreTheDefaults(t *testing.T) {
	dir := t.TempDir()
	all := regexp.MustCompile(`(?m)^# (\w+ = )|^VERIFY|^REGENERATE|^SETUP`).ReplaceAllString(settingsTemplate, "$1")
	if err := os.WriteFile(filepath.Join(dir, config.RepoFile), []byte(all), 0o644); err != nil {
		t.Fatal(err)
	}
	got, err := config.Load(config.Sources{RepoRoot: dir, Getenv: func(string) string { return "" }})
	want := config.Defaults()
	if err != nil || got.Notices != nil || !got.Squash ||
		got.Budget != want.Budget || got.Jobs != want.Jobs || got.MaxThreads != want.MaxThreads || got.MaxSteps != want.MaxSteps {
		t.Errorf("%+v, %v", got, err)
	}
}
