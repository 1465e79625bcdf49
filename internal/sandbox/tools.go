package sandbox

import (
	"regexp"
	"strings"
)

// A tool is all that swarm knows of one toolchain. Paths are relative to the
// home folder, where the tool keeps them by default.
type tool struct {
	// program names it in a script.
	program string
	// marks match the files of a project that uses it.
	marks []string
	// moved names the variable that moves each of its folders.
	moved map[string]string

	installs []string // globs of what is shown read-only
	settings []string // files that are shown less their credentials; absolute if they are the system's
	stores   []store
	// versions are the files by which it picks a version, in the project or a folder above.
	versions []string

	// variables are globs of the names that pass, unless name or value is secret-like.
	// The values of folders pass too, and what they name is shown.
	variables, folders []string
	// What follows is NAME=value. A value may hold $NAME.
	always    []string
	offline   []string // without the network, so that a download fails at once
	unmoved   []string // at a level with no mounts
	relocated []string // where a worktree keeps its own path. {pool} is the nearest folder above it that holds none of its settings
	uncached  []string // for a verdict, so that no test result comes from a cache
	// files hold lines for the tool's settings that no variable can give, and offlineFiles more of them.
	files, offlineFiles map[string]string
}

// A store is a folder that a tool fills. Commands see the user's under a layer of their own.
type store struct {
	path     string
	variable string // is set to where the command sees it
	whole    string // a glob of the folders in it that never change once they are there
	readable bool   // offline, the tool never needs to write to it
	wheels   bool   // it is pip's: see addWheels

	// warmUp is set for a cache of what the tool has built. It returns a script that fills
	// it for a verify command. The user's is not shown: it holds their other projects' test output.
	warmUp func(verify string) string
	seed   map[string]string // files that it starts with, for verdicts
}

func (s store) built() bool { return s.warmUp != nil }

func (s store) name() string { return strings.ReplaceAll(s.path, "/", "-") }

// warmUpGo compiles the tests as verify would, and runs none.
func warmUpGo(verify string) string {
	flags := strings.Join(regexp.MustCompile(`-(race|trimpath|cover|tags[= ][\w,]+)\b`).FindAllString(verify, -1), " ")
	if strings.Contains(verify, "go vet") {
		return "go vet ./...; go test -exec=true " + flags + " ./..."
	}
	return "go test -exec=true " + flags + " ./..."
}

// tools is the one table of toolchains. Give a new one a project in .ci/samples.
func tools() []tool {
	return []tool{{
		// The shell, the C toolchain and git.
		moved:    map[string]string{".cache": "XDG_CACHE_HOME", ".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME", ".local/state": "XDG_STATE_HOME"},
		installs: []string{".config/git/ignore", ".config/git/attributes"},
		variables: []string{
			"PATH", "TERM", "LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "CI", "NO_COLOR", "SOURCE_DATE_EPOCH",
			"CC", "CXX", "FC", "AR", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_GENERATOR", "MACOSX_DEPLOYMENT_TARGET",
			"NIX_CFLAGS_*", "NIX_LDFLAGS*", "NIX_CC*", "NIX_BINTOOLS*",
		},
		folders: []string{
			"PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CMAKE_PREFIX_PATH",
			"SDKROOT", "DEVELOPER_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
		},
		always: []string{"GIT_CONFIG_NOSYSTEM=1"},
	}, {
		program:  "go",
		marks:    []string{"go.mod"},
		moved:    map[string]string{"go/pkg/mod": "GOMODCACHE", "go": "GOPATH"},
		installs: []string{"sdk/go*", ".goenv", ".gvm/gos"},
		stores: []store{
			{path: "go/pkg/mod", variable: "GOMODCACHE", whole: "**/?*@v?*", readable: true},
			// The file is what go clean -testcache writes. It holds where a Makefile replaces GOFLAGS.
			{path: ".cache/go-build", variable: "GOCACHE", warmUp: warmUpGo, seed: map[string]string{"testexpire.txt": "9000000000000000000\n"}},
		},
		versions: []string{".go-version"},
		variables: []string{
			"GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "GOOS", "GOARCH", "GOAMD64", "GODEBUG", "GOWORK", "CGO_*",
			"GOPROXY", "GOPRIVATE", "GONOSUMDB", "GONOPROXY", "GOSUMDB", "GOINSECURE", "GOENV_VERSION",
		},
		folders:  []string{"GOROOT"},
		always:   []string{"GO_TELEMETRY_CHILD=2"}, // or each new home would start a telemetry process
		offline:  []string{"GOPROXY=off", "GONOPROXY=none"},
		uncached: []string{"GOFLAGS=$GOFLAGS -count=1"},
	}, {
		marks:     []string{"Cargo.toml"},
		moved:     map[string]string{".cargo": "CARGO_HOME", ".rustup": "RUSTUP_HOME"},
		installs:  []string{".rustup"},
		settings:  []string{".cargo/config.toml", ".cargo/config"},
		stores:    []store{{path: ".cargo/registry", whole: "src/*/*", readable: true}, {path: ".cargo/git", whole: "checkouts/*/*", readable: true}},
		versions:  []string{"rust-toolchain", "rust-toolchain.toml"},
		variables: []string{"RUSTFLAGS", "RUSTDOCFLAGS", "RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL", "RUST_*", "CARGO_{INCREMENTAL,BUILD_JOBS,BUILD_TARGET,PROFILE_*,REGISTRIES_*,HTTP_*}"},
		folders:   []string{"RUSTUP_HOME"},
		offline:   []string{"CARGO_NET_OFFLINE=true"},
	}, {
		// Node, npm and corepack.
		marks: []string{"package.json"},
		moved: map[string]string{
			".npm": "npm_config_cache", ".npmrc": "NPM_CONFIG_USERCONFIG", ".cache/node/corepack": "COREPACK_HOME",
			".nvm": "NVM_DIR", ".cache/ms-playwright": "PLAYWRIGHT_BROWSERS_PATH",
		},
		installs: []string{
			".nvm/versions", ".nvm/alias", ".nvm/nvm.sh", ".nodenv", ".volta", ".fnm", ".local/share/fnm",
			".cache/node-gyp", ".cache/ms-playwright", ".cache/puppeteer", "Library/Caches/ms-playwright",
		},
		settings:  []string{".npmrc", "/etc/npmrc"},
		stores:    []store{{path: ".npm/_cacache"}, {path: ".npm/_npx", whole: "*/node_modules"}, {path: ".cache/node/corepack", whole: "v1/*/*"}},
		versions:  []string{".nvmrc", ".node-version"},
		variables: []string{"NODE_ENV", "NODE_OPTIONS", "NODENV_VERSION", "COREPACK_*", "npm_config_registry", "NPM_CONFIG_REGISTRY"},
		folders:   []string{"NODE_PATH", "NODE_EXTRA_CA_CERTS", "VOLTA_HOME"},
		always:    []string{"npm_config_update_notifier=false"}, // or each new home would look for an update
		offline:   []string{"npm_config_offline=true", "COREPACK_ENABLE_NETWORK=0"},
		uncached:  []string{"TURBO_FORCE=true", "NX_SKIP_NX_CACHE=true", "WIREIT_CACHE=none"},
	}, {
		marks:    []string{"pnpm-lock.yaml", "pnpm-workspace.yaml"},
		moved:    map[string]string{pnpmHome: "PNPM_HOME"},
		installs: []string{pnpmHome + "/.tools", pnpmHome + "/global", pnpmHome + "/nodejs"},
		settings: []string{pnpmSettings + "/rc", pnpmSettings + "/config.yaml"},
		stores:   []store{{path: pnpmHome + "/store", whole: "*/projects/*"}, {path: userCaches + "/pnpm"}},
		// Left to itself, pnpm would start a store on the worktree's own mount.
		files:   map[string]string{pnpmSettings + "/rc": "store-dir=~/" + pnpmHome + "/store\npackage-import-method=clone-or-copy\n"},
		always:  []string{"pnpm_config_store_dir=$HOME/" + pnpmHome + "/store", "pnpm_config_package_import_method=clone-or-copy"},
		offline: []string{"pnpm_config_offline=true"},
	}, {
		marks:        []string{"yarn.lock"},
		moved:        map[string]string{yarnCache: "YARN_CACHE_FOLDER", ".yarn/berry": "YARN_GLOBAL_FOLDER"},
		settings:     []string{".yarnrc", ".yarnrc.yml"},
		stores:       []store{{path: yarnCache, whole: "v*/npm-*"}, {path: ".yarn/berry"}},
		variables:    []string{"YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"},
		offline:      []string{"YARN_ENABLE_NETWORK=0"},
		offlineFiles: map[string]string{".yarnrc": "--install.offline true\n--add.offline true\n"},
	}, {
		// Python, pip and Poetry.
		marks: pythonMarks,
		moved: map[string]string{".pyenv": "PYENV_ROOT", userCaches + "/pip": "PIP_CACHE_DIR", ".config/pip/pip.conf": "PIP_CONFIG_FILE"},
		installs: []string{
			".pyenv", ".local/lib", ".local/share/pipx/venvs", ".local/pipx/venvs", ".local/share/virtualenvs", userCaches + "/pypoetry/virtualenvs",
		},
		settings:  []string{".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf", ".config/pypoetry/config.toml"},
		stores:    []store{{path: userCaches + "/pip", wheels: true}},
		versions:  []string{".python-version"},
		variables: []string{"PYTHON[A-Z]*", "PYENV_VERSION", "PYTEST_*", "PIP_*", "DJANGO_SETTINGS_MODULE"},
		folders:   []string{"PYTHONPATH", "VIRTUAL_ENV", "PYENV_ROOT", "PIP_CERT", "PIP_FIND_LINKS", "PIP_CONSTRAINT", "REQUESTS_CA_BUNDLE"},
		offline:   []string{"PIP_RETRIES=0", "PIP_DISABLE_PIP_VERSION_CHECK=1"},
	}, {
		marks: pythonMarks,
		moved: map[string]string{
			".cache/uv": "UV_CACHE_DIR", ".local/share/uv/python": "UV_PYTHON_INSTALL_DIR", ".local/share/uv/tools": "UV_TOOL_DIR", ".config/uv/uv.toml": "UV_CONFIG_FILE",
		},
		installs:  []string{".local/share/uv/python", ".local/share/uv/tools", ".config/uv/.python-version"},
		settings:  []string{".config/uv/uv.toml", "/etc/uv/uv.toml"},
		stores:    []store{{path: ".cache/uv"}},
		variables: []string{"UV_*"},
		always:    []string{"UV_LINK_MODE=copy"},
		offline:   []string{"UV_OFFLINE=1"},
	}, {
		// conda and mamba.
		marks:     []string{"environment.yml", "environment.yaml"},
		moved:     map[string]string{".condarc": "CONDARC", ".conda/pkgs": "CONDA_PKGS_DIRS", ".local/share/mamba": "MAMBA_ROOT_PREFIX"},
		installs:  []string{".conda/envs", ".conda/environments.txt", ".local/share/mamba/envs", "micromamba/envs"},
		settings:  []string{".condarc", ".config/conda/condarc", ".mambarc"},
		stores:    []store{{path: ".conda/pkgs", whole: "*-*-*"}, {path: ".local/share/mamba/pkgs", whole: "**/*-*-*"}},
		variables: []string{"CONDA_*", "MAMBA_EXE"},
		folders:   []string{"CONDA_PREFIX"},
		offline:   []string{"CONDA_OFFLINE=true", "MAMBA_OFFLINE=true"},
	}, {
		// Java and Maven. Java takes no folder from HOME or TMPDIR.
		marks:     []string{"pom.xml"},
		installs:  []string{".sdkman/candidates", ".jdks", ".jenv"},
		settings:  []string{".m2/settings.xml", ".m2/toolchains.xml", ".mavenrc", "/etc/maven/settings.xml"},
		stores:    []store{{path: ".m2/repository"}, {path: ".m2/wrapper", whole: "dists/*/*"}},
		versions:  []string{".java-version"},
		variables: []string{"JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "MAVEN_OPTS", "MAVEN_ARGS", "JENV_VERSION"},
		folders:   []string{"JAVA_HOME", "CLASSPATH", "MAVEN_HOME", "M2_HOME", "ANDROID_HOME"},
		offline:   []string{"MAVEN_ARGS=$MAVEN_ARGS --offline"},
		unmoved:   []string{`JAVA_TOOL_OPTIONS=$JAVA_TOOL_OPTIONS "-Duser.home=$HOME" "-Djava.io.tmpdir=$TMPDIR"`},
		uncached:  []string{"MAVEN_OPTS=$MAVEN_OPTS -Dmaven.build.cache.enabled=false"},
	}, {
		marks:        []string{"*.gradle", "*.gradle.kts"},
		moved:        map[string]string{".gradle": "GRADLE_USER_HOME"},
		settings:     []string{".gradle/gradle.properties", ".gradle/init.gradle"},
		stores:       []store{{path: ".gradle/caches", whole: "modules-*/files-*/*/*/*/*"}, {path: ".gradle/wrapper", whole: "dists/*/*/gradle-*"}, {path: ".gradle/jdks", whole: "*"}},
		variables:    []string{"GRADLE_OPTS"},
		always:       []string{"GRADLE_USER_HOME=$HOME/.gradle"},
		offlineFiles: map[string]string{".gradle/init.gradle": "gradle.startParameter.offline = true\n"},
		uncached:     []string{"GRADLE_OPTS=$GRADLE_OPTS -Dorg.gradle.caching=false"},
	}, {
		// mise and asdf. A project's settings need no trust where all that they can start is confined.
		moved: map[string]string{".local/share/mise": "MISE_DATA_DIR", ".config/mise": "MISE_CONFIG_DIR", ".asdf": "ASDF_DATA_DIR"},
		installs: []string{
			".local/share/mise/installs", ".local/share/mise/plugins", ".local/share/mise/shims", ".local/share/mise/migrations", ".asdf", ".tool-versions",
		},
		settings:  []string{".config/mise/config.toml", ".config/mise/settings.toml", ".asdfrc"},
		versions:  []string{".tool-versions", "mise.toml", ".mise.toml"},
		variables: []string{"MISE_ENV", "MISE_*_VERSION", "ASDF_*_VERSION"},
		folders:   []string{"ASDF_DIR", "ASDF_DATA_DIR"},
		always:    []string{"MISE_TRUSTED_CONFIG_PATHS=/"},
		relocated: []string{"MISE_TRUSTED_CONFIG_PATHS={pool}:$MISE_TRUSTED_CONFIG_PATHS", "MISE_CEILING_PATHS={pool}"},
		offline:   []string{"MISE_OFFLINE=1"},
	}, {
		// Homebrew, whose prefix is found by way of PATH, and other languages' version managers.
		installs:  []string{".rbenv", ".gem/ruby", ".local/share/gem/ruby", ".ghcup", ".opam", ".elan"},
		versions:  []string{".ruby-version"},
		variables: []string{"HOMEBREW_{PREFIX,CELLAR,REPOSITORY}", "RBENV_VERSION", "RUBYOPT"},
		folders:   []string{"RBENV_ROOT", "GEM_HOME", "GEM_PATH", "RUBYLIB", "PERL5LIB", "DOTNET_ROOT"},
		always:    []string{"HOMEBREW_NO_AUTO_UPDATE=1"},
	}}
}

var pythonMarks = []string{"pyproject.toml", "setup.py", "requirements*.txt"}
