package starter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/deps"
)

// detectVerify returns the command that runs the project's tests with no network, or "".
func detectVerify(repo fs.FS) string {
	switch {
	case exists(repo, "go.mod"):
		return "go test ./..."
	case exists(repo, "go.work"):
		return "go test work"
	case exists(repo, "Cargo.toml"):
		return "cargo test"
	case hasTestScript(repo):
		return packageManager(repo) + " test"
	case exists(repo, "pytest.ini", "conftest.py", "tests/conftest.py") || holds(repo, "pytest", "pyproject.toml", "setup.cfg", "tox.ini", "requirements*.txt"):
		return python(repo) + " -m pytest"
	case exists(repo, "pom.xml") && exists(repo, "mvnw"):
		return "./mvnw --batch-mode --offline test"
	case exists(repo, "pom.xml"):
		return "mvn --batch-mode --offline test"
	case exists(repo, "gradlew"):
		return "./gradlew --offline test"
	case exists(repo, "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		return "gradle --offline test"
	case holds(repo, `(?m)^test *:($|[^=])`, "Makefile", "makefile", "GNUmakefile"):
		return "make test"
	// unittest passes over tests that are written for pytest, and would succeed with none run.
	case holds(repo, "unittest", "test*.py") || exists(repo, "tests/__init__.py") && holds(repo, "unittest", "tests/test*.py"):
		return python(repo) + " -m unittest"
	case holds(repo, "unittest", "tests/test*.py"):
		return python(repo) + " -m unittest discover -s tests"
	case exists(repo, "test_*.py", "tests/test_*.py"):
		return python(repo) + " -m pytest"
	}
	return ""
}

// python returns the command that starts the project's own interpreter.
func python(repo fs.FS) string {
	made, err := fs.ReadFile(repo, ".venv/pyvenv.cfg")
	switch {
	case exists(repo, "uv.lock") && (err != nil || strings.Contains(string(made), "\nuv = ")): // the user may work with pip all the same
		return "uv run python"
	case exists(repo, ".venv/pyvenv.cfg"):
		return ".venv/bin/python"
	case exists(repo, "venv/pyvenv.cfg"):
		return "venv/bin/python"
	case exists(repo, "poetry.lock"):
		return "poetry run python"
	}
	return "python3"
}

// setupSetting returns the line that sets setup. It is a comment unless the
// project has dependency folders to install and the checkout lacks them.
func setupSetting(repo fs.FS) string {
	command, needed := cmp.Or(deps.InstallCommand(repo, "."), "npm ci"), false
	switch {
	case exists(repo, "go.mod", "go.work"):
		command = "go mod download"
	case exists(repo, "Cargo.toml"):
		command = "cargo fetch"
	case hasTestScript(repo):
		needed = deps.InstallCommand(repo, ".") != "" && !exists(repo, "node_modules", ".pnp.cjs")
	case exists(repo, "uv.lock"):
		command, needed = "uv sync --locked", !exists(repo, ".venv")
	case exists(repo, "pom.xml"):
		command = "mvn --batch-mode dependency:go-offline"
	}
	if needed {
		return "setup = " + strconv.Quote(command)
	}
	return "# setup = " + strconv.Quote(command)
}

func hasTestScript(repo fs.FS) bool {
	var manifest struct{ Scripts struct{ Test string } }
	data, _ := fs.ReadFile(repo, "package.json") // no file is no script
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &manifest) != nil {
		return false
	}
	return manifest.Scripts.Test != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}

func packageManager(repo fs.FS) string {
	switch {
	case exists(repo, "pnpm-lock.yaml"):
		return "pnpm"
	case exists(repo, "yarn.lock"):
		return "yarn"
	case exists(repo, "bun.lock*"):
		return "bun run"
	}
	return "npm"
}

func matching(repo fs.FS, globs []string) (paths []string) {
	for _, glob := range globs {
		found, _ := fs.Glob(repo, glob) // the patterns are all well formed
		paths = append(paths, found...)
	}
	return paths
}

func exists(repo fs.FS, globs ...string) bool { return len(matching(repo, globs)) > 0 }

// holds reports whether the pattern is in any of the files.
func holds(repo fs.FS, pattern string, globs ...string) bool {
	re := regexp.MustCompile(pattern)
	return slices.ContainsFunc(matching(repo, globs), func(path string) bool {
		data, _ := fs.ReadFile(repo, path) // what cannot be read holds nothing
		return re.Match(data)
	})
}
