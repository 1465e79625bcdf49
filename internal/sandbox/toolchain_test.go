package sandbox

import (
	"os/exec"
	"strings"
	"testing"

	"swarm/internal/policy"
)

func needs(t *testing.T, argv ...string) {
	if err := exec.Command(argv[0], argv[1:]...).Run(); err != nil {
		t.Skipf("%s does not work here: %v", argv[0], err)
	}
}

// The package imports nothing that needs the runtime compiled, which keeps a cold cache cheap.
func TestToolchainGo(t *testing.T) {
	needs(t, "go", "version")
	// Building these tests has put the dependency in the user's module cache.
	f := newFixture(t, true, map[string]string{
		"go.mod": "module example.com/m\n\ngo 1.26\n\nrequire github.com/agnivade/levenshtein v1.2.2\n",
		"m.go":   "package m\n\nimport \"unicode/utf8\"\n\nvar N = utf8.RuneLen('x')\n",
	})
	const list = "GOSUMDB=off go list -mod=mod -f '{{.Dir}}' github.com/agnivade/levenshtein"
	f.ok(f.thread, list, "levenshtein@v1.2.2")
	f.fails(f.thread, "touch $(go env GOMODCACHE)/new")
	f.ok(f.thread, "go build -x .", "compile")
	if output := f.ok(f.worktree("two"), "go build -x ."); f.level == Namespaces && strings.Contains(output, "compile") {
		t.Errorf("a second worktree compiled again:\n%s", output)
	}

	// With the network the module cache can be written, and still holds the user's.
	online := f.thread
	online.Grants = policy.Grants{policy.Network}
	f.ok(online, "GOPROXY=off "+list, "levenshtein@v1.2.2")

	// A verdict builds on what the user's own commit has built, and on nothing of a thread's.
	for _, c := range []struct {
		cache    Cache
		compiles bool
	}{{VerdictCache, true}, {VerdictCache, true}, {TrustedCache, true}, {VerdictCache, false}} {
		f.thread.Cache = c.cache
		if output := f.ok(f.thread, "go build -x ."); strings.Contains(output, "compile") != c.compiles {
			t.Errorf("%+v:\n%s", c, output)
		}
	}
}

func TestToolchainNode(t *testing.T) {
	needs(t, "npm", "--version")
	f := newFixture(t, true, map[string]string{
		"package.json": `{"scripts":{"test":"node -p 6*7"}}`,
		"serve.js": `const http = require("http"), server = http.createServer((_, r) => r.end("served")).listen(0, () =>
			http.get("http://127.0.0.1:" + server.address().port, r => r.on("data", d => { console.log("" + d); process.exit() })))`,
	})
	f.ok(f.thread, "npm test", "42")
	if f.hasLoopback() {
		f.ok(f.thread, "node serve.js", "served")
	}
}

func TestToolchainPython(t *testing.T) {
	needs(t, "python3", "--version")
	f := newFixture(t, true, map[string]string{
		"test_it.py": "import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(1, 1)\n",
	})
	f.ok(f.thread, "python3 -m unittest", "Ran 1 test")
	if f.hasLoopback() {
		f.ok(f.thread, `python3 -c "import socket as s; l = s.create_server(('', 0)); s.create_connection(('localhost', l.getsockname()[1]))"`)
	}
}

func TestToolchainRust(t *testing.T) {
	needs(t, "cargo", "--version")
	f := newFixture(t, true, map[string]string{
		"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
	})
	f.ok(f.thread, "cargo test", "1 passed")
}
