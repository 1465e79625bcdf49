package sandbox

import (
	"archive/zip"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"swarm/internal/policy"
)

func TestBoundaryLayersDownloads(t *testing.T) {
	f := newFixture(t, false, map[string]string{"service/pom.xml": ""})
	users := f.home + "/.m2/repository"
	f.write(users+"/lib/small", "user")
	f.write(users+"/lib/large", strings.Repeat("user\n", 5000))
	with := func(cache Cache, grants ...policy.Grant) Command {
		c := f.thread
		c.Cache, c.Grants, c.Scratch = cache, grants, t.TempDir()
		return c
	}
	const cd = "cd ~/.m2/repository/lib; "
	lists := func(c Command, want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(f.ok(c, cd+"ls")), " "); got != want {
			t.Errorf("%s sees %q, want %q", c.Cache, got, want)
		}
	}

	f.ok(with(ThreadCache, policy.Network), cd+"grep -q user large && echo thread > small && touch by-thread; rm large")
	f.ok(with(ThreadCache), cd+"cat by-thread small", "thread")
	f.ok(with(TrustedCache, policy.Network), cd+"touch by-user && cat small", "user")

	verdict := with(VerdictCache, policy.Network)
	f.ok(verdict, cd+"touch by-verdict && cat small && echo verdict | tee small by-user", "user")
	verdict.Grants = nil
	lists(verdict, "by-user by-verdict large small")
	lists(with(VerdictCache), "by-user large small")
	if got := f.ok(with(VerdictCache), cd+"cat small by-user"); got != "user" {
		t.Errorf("a later verdict read %q", got)
	}

	entries, _ := os.ReadDir(users + "/lib")
	if data, _ := os.ReadFile(users + "/lib/small"); string(data) != "user" || len(entries) != 2 {
		t.Errorf("the user's folder has changed: %q, %v", data, entries)
	}
}

func TestBoundaryShowsSettingsLessCredentials(t *testing.T) {
	f := newFixture(t, false, nil)
	t.Setenv("CARGO_HOME", f.base+"/elsewhere")
	for name, text := range map[string]string{
		".npmrc":                    "//mirror/:_authToken=%\nregistry=http://kept/",
		".yarnrc.yml":               "npmAuthToken: >\n  %\nnpmRegistryServer: kept",
		".m2/settings.xml":          "<settings><servers><server>\n<value>\n%</value></server></servers><mirror>kept</mirror></settings>",
		".gradle/gradle.properties": "nexusPass=%\nkept=1",
		".config/pip/pip.conf":      "[global]\nextra-index-url = https://me:%@mirror/\ntimeout = kept",
		".config/mise/config.toml":  "[env]\nDSN = '%'\n[tools]\nnode = 'kept'",
		".config/uv/uv.toml":        "index-url = 'https://me:%@kept/'\nextra = 'https://mirror/auth/%-0123456789/simple'",
		".condarc":                  "channels:\n  - https://mirror/t/%/main\n  - kept",
	} {
		f.write(f.home+"/"+name, strings.ReplaceAll(text, "%", token))
		f.box = f.box.For(Project{})
		f.ok(f.thread, "cat ~/"+name, "kept")
		f.hides(f.thread, "cat ~/"+name+" "+f.home+"/"+name)
	}
	f.write(f.base+"/elsewhere/config.toml", "[registry]\ntoken = '"+token+"'\ndefault = 'kept'")
	f.box = f.box.For(Project{})
	f.ok(f.thread, "cat ${CARGO_HOME:-~/.cargo}/config.toml", "kept")
	f.hides(f.thread, "cat ~/.cargo/config.toml")
}

func TestBoundaryGivesPipItsCachedWheels(t *testing.T) {
	f := newFixture(t, false, map[string]string{"requirements.txt": ""})
	t.Setenv("PIP_FIND_LINKS", "")
	var wheel strings.Builder
	archive := zip.NewWriter(&wheel)
	must(t, archive.AddFS(fstest.MapFS{"my-lib-1.2.dist-info/WHEEL": {Data: []byte("Tag: py3-none-any\nTag: py2-none-any\n")}}))
	must(t, archive.Close())
	cache := f.home + "/" + userCaches + "/pip"
	f.write(cache+"/http/a/b", "headers"+wheel.String()+"headers")
	f.write(cache+"/http-v2/a/c.body", "an index page")
	f.write(f.home+"/.config/pip/pip.conf", "[global]\nfind-links =\n  /mine\n")
	f.box = f.box.For(Project{})
	f.ok(f.thread, `set -- $PIP_FIND_LINKS; cd $2 && grep -q headers * && echo $1 *`, "/mine my_lib-1.2-py2.py3-none-any.whl\n")
}

func TestBoundaryLetsToolsReadSettingsAboveTheWorktree(t *testing.T) {
	f := newFixture(t, false, nil)
	f.write(f.home+"/.cargo/config.toml", "[build]\njobs = 2\n")
	f.write(f.home+"/.yarnrc.yml", "# npmAuthToken: "+token)
	f.write(f.home+"/pool/slot/tree/a", "")
	c := Command{Dir: f.home + "/pool/slot/tree"}
	f.ok(c, "cat "+f.home+"/.cargo/config.toml", "jobs")
	f.hides(c, "cat "+f.home+"/.yarnrc.yml")
}

func TestBoundaryHidesSecretsInStores(t *testing.T) {
	f := newFixture(t, false, map[string]string{"pom.xml": "", "Cargo.toml": ""})
	t.Setenv("CARGO_HOME", f.home+"/.cargo")
	for _, store := range []string{"/.m2/repository", "/.cargo/registry"} {
		f.write(f.home+store+"/.env", token)
		f.write(f.home+store+"/urls.txt", "https://mirror/t/"+token+"/main")
		f.write(f.home+store+"/lib/a", "kept")
		f.box = f.box.For(Project{})
		f.ok(f.thread, "cat ~"+store+"/lib/a", "kept")
		f.hides(f.thread, "cd ~"+store+"; cat .env urls.txt; cd "+f.home+store+"; cat .env urls.txt")
	}
}
