package sandbox

import (
	"maps"
	"os"
	"os/exec"
	"slices"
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

// Each of these works by hand, and takes more than Landlock alone gives.
func TestBoundaryGivesWhatTestSuitesUse(t *testing.T) {
	const python = "/usr/bin/python3"
	needs(t, python, "--version")
	f := newFixture(t, false, map[string]string{"use.py": `
import multiprocessing, os, socket, tempfile
if __name__ == "__main__":
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    for name in tempfile.mkdtemp() + "/" + "s" * 40, "relative", "\0swarm-test-%d" % os.getpid():
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        if name[0] == "\0" and os.uname().sysname != "Linux":
            continue
        server.bind(name), server.listen(), client.connect(name), client.close()
        assert server.accept()[0].recv(1) == b""
    with socket.socket() as finder:
        finder.bind(("127.0.0.1", 0))
        free = finder.getsockname()
    for _ in range(2):
        with socket.socket() as server:
            server.bind(free), server.listen(), server.listen(5)
    ours, theirs = os.openpty()
    os.write(ours, b"typed\n")
    assert os.isatty(theirs) and os.read(theirs, 9) == b"typed\n"
    assert socket.if_nameindex()
`})
	if !f.hasLoopback() {
		t.Skip("this kernel is too old for the broker")
	}
	f.thread.Scratch = t.TempDir()
	f.ok(f.thread, python+" use.py")
}

func TestBoundaryHidesSecretsInToolchains(t *testing.T) {
	f := newFixture(t, false, map[string]string{"README": ""})
	brew := f.base + "/brew"
	for _, name := range []string{"home/bin/.env", "home/bin/keys/id_rsa", "sdk/lib/secrets.yaml", "data/.env", "brew/var/db", "brew/.git/config"} {
		f.write(f.base+"/"+name, token)
	}
	for _, name := range []string{"home/bin/own", "sdk/bin/kit", "brew/bin/brew", "brew/Cellar/x", "brew/lib/libx", "brew/include/x.h", "data/set"} {
		f.write(f.base+"/"+name, "#!/bin/sh\necho ran-${0##*/}\n")
	}
	t.Setenv("PATH", f.home+"/bin:"+f.base+"/sdk/bin:"+brew+"/bin:"+os.Getenv("PATH"))
	f.box = f.box.For(Project{Read: []string{f.base + "/data"}})
	f.ok(f.thread, "own && kit && brew && cat "+brew+"/lib/libx "+brew+"/include/x.h "+f.base+"/data/set", "ran-own", "ran-kit", "ran-brew")
	f.hides(f.thread, "cd "+f.base+"; cat home/bin/.env home/bin/keys/id_rsa sdk/lib/secrets.yaml data/.env brew/var/db brew/.git/config")
}

func TestBoundaryPicksTheUsersVersions(t *testing.T) {
	f := newFixture(t, false, nil)
	f.write(f.home+"/.python-version", "3.7")
	f.box = f.box.For(Project{Checkout: f.repo})
	f.ok(f.thread, "cat ../.python-version", "3.7")
}

func TestBoundaryHidesCredentialsInSettings(t *testing.T) {
	f := newFixture(t, false, map[string]string{"README": ""})
	files := map[string]string{
		"sdk/etc/npmrc":                  "_authToken=" + token,
		"sdk/conf/settings.xml":          "<settings><servers><password>" + token + "</password></servers></settings>",
		"sdk/conda-meta/state":           `{"env_vars": {"API_TOKEN": "` + token + `"}}`,
		"sdk/include/.env":               token,
		"sdk/lib/python_utils/in/id_rsa": token,
		"home/.m2/settings.xml":          "<gpg.passphrase>\n" + token + "\n</gpg.passphrase>\n<sonar.login>" + token + "</sonar.login>",
		"home/.gradle/gradle.properties": "githubPat=" + token + "\nGH=ghp_0123456789abcdefghij" + token,
		"home/.config/mise/config.toml":  `env.DB = "` + token + `"`,
	}
	for name, text := range files {
		f.write(f.base+"/"+name, text+"\n")
	}
	f.write(f.base+"/sdk/bin/kit", "#!/bin/sh\necho ran\n")
	t.Setenv("PATH", f.base+"/sdk/bin:"+os.Getenv("PATH"))
	f.box = f.box.For(Project{})
	f.ok(f.thread, "kit", "ran")
	f.hides(f.thread, "cat ~/.m2/* ~/.gradle/*.properties ~/.config/mise/*; cd "+f.base+"; cat "+strings.Join(slices.Collect(maps.Keys(files)), " "))
}
