package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
)

// gitSetting is one line of a git config file. Section and key are in lower case.
type gitSetting struct{ section, subsection, key, value string }

// gitConfig is a list of settings, of which the last wins.
type gitConfig []gitSetting

// contentSettings decide how git reads a repository and compares its files.
// None can hold a credential.
var contentSettings = []string{
	"core.repositoryformatversion", "core.filemode", "core.symlinks", "core.ignorecase",
	"core.precomposeunicode", "core.autocrlf", "core.eol", "core.sparsecheckout", "core.sparsecheckoutcone",
	"extensions.objectformat", "extensions.refstorage",
}

// cleanConfig is what a command may see in place of one of the user's config files.
func (h *host) cleanConfig(path string) gitConfig {
	return append(readGitConfig(h.globalGitConfigs()...).keep(contentSettings...),
		readGitConfig(path).keep(append([]string{"core.bare", "core.worktree", "extensions.worktreeconfig"}, contentSettings...)...)...)
}

// privateConfig is the config of a worktree's private git folder.
func (h *host) privateConfig(git Git) gitConfig {
	files := append(h.globalGitConfigs(), filepath.Join(git.Common, "config"), filepath.Join(git.Dir, "config.worktree"))
	settings := readGitConfig(files...).keep(contentSettings...)
	if !exists(filepath.Join(git.Dir, "reftable")) { // a pooled worktree has a plain HEAD, whatever its repository has
		settings = slices.DeleteFunc(settings, func(s gitSetting) bool { return s.key == "refstorage" })
	}
	return append(settings,
		gitSetting{section: "user", key: "name", value: "swarm"},
		gitSetting{section: "user", key: "email", value: "swarm@localhost"},
		gitSetting{section: "gc", key: "auto", value: "0"},
		gitSetting{section: "maintenance", key: "auto", value: "false"})
}

func (h *host) globalGitConfigs() []string {
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		return []string{path}
	}
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(h.home, ".config"))
	return []string{filepath.Join(configHome, "git", "config"), filepath.Join(h.home, ".gitconfig")}
}

// readGitConfig reads what it can: a setting that it misses is only not passed on.
func readGitConfig(paths ...string) gitConfig {
	var settings gitConfig
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		parsed := config.New()
		_ = config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).Decode(parsed)
		for _, section := range parsed.Sections {
			for _, sub := range append(config.Subsections{{Options: section.Options}}, section.Subsections...) {
				for _, option := range sub.Options {
					settings = append(settings, gitSetting{strings.ToLower(section.Name), sub.Name, strings.ToLower(option.Key), option.Value})
				}
			}
		}
	}
	return settings
}

// keep returns the settings that are named, as "section.key" or "section.*".
func (c gitConfig) keep(names ...string) gitConfig {
	return slices.DeleteFunc(c, func(s gitSetting) bool {
		return !slices.Contains(names, s.section+"."+s.key) && !slices.Contains(names, s.section+".*")
	})
}

func (c gitConfig) String() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	for _, s := range c {
		header := s.section
		if s.subsection != "" {
			header += ` "` + escape(s.subsection) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", header, s.key, escape(s.value))
	}
	return text.String()
}
