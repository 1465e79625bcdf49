// Package gitdir makes a private git folder: a throw-away repository that borrows
// the objects of the user's, so that git works for a command and changes nothing
// of theirs. The pool gives each worktree one, and the sandbox each thread.
package gitdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// Setting is one line of a git config file. Section and Key are in lower case.
type Setting struct{ Section, Subsection, Key, Value string }

// Config is a list of settings, of which the last wins.
type Config []Setting

// ContentSettings returns the given names, and those of the settings that decide
// how git reads a repository and compares its files. None of those can hold a credential.
func ContentSettings(more ...string) []string {
	return append(more, "core.repositoryformatversion", "core.filemode", "core.symlinks", "core.ignorecase",
		"core.precomposeunicode", "core.autocrlf", "core.eol", "extensions.objectformat")
}

// Claim reports whether the caller is the first to ask for a git folder, and so has to [Create] it.
// The folder itself cannot tell: it may come with an index, and commands may have emptied it.
func Claim(dir string) (bool, error) {
	err := os.Mkdir(dir+claimed, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, errors.Join(err, os.MkdirAll(dir, 0o700))
}

// Claimed reports whether [Claim] was called.
func Claimed(dir string) bool { return disk.Exists(dir + claimed) }

const claimed = ".claimed"

// Create makes a git folder, all but its HEAD and index, for the repository whose
// common git dir is given. objects is where commands will see that one's objects.
func Create(dir, common, objects string, config Config) error {
	return errors.Join(
		os.MkdirAll(dir+"/objects/info", 0o700),
		os.Mkdir(dir+"/refs", 0o700),
		os.WriteFile(dir+"/objects/info/alternates", []byte(objects+"\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(config.String()+"[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"), 0o600),
		Copy(common, dir, "shallow"),
	)
}

// Copy copies the files that match the patterns from one git folder to another.
func Copy(from, to string, patterns ...string) error {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(from), pattern) // the patterns are well formed
		for _, name := range names {
			if err := filetree.CopyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
				return fmt.Errorf("copying git's %s: %w", name, err)
			}
		}
	}
	return nil
}

// Keep returns the settings that are named, as "section.key" or "section.*".
func (c Config) Keep(names ...string) Config {
	return slices.DeleteFunc(c, func(s Setting) bool {
		return !slices.Contains(names, s.Section+"."+s.Key) && !slices.Contains(names, s.Section+".*")
	})
}

func (c Config) String() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	for _, s := range c {
		header := s.Section
		if s.Subsection != "" {
			header += ` "` + escape(s.Subsection) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", header, s.Key, escape(s.Value))
	}
	return text.String()
}
