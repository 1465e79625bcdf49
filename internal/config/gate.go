package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/pathset"
)

// Protects reports whether no thread may change a file. As in .gitignore, a
// glob with no slash in it matches at any depth, and a folder stands for all that it holds.
func (s *Settings) Protects(file string) bool {
	return slices.ContainsFunc(s.Protect, func(glob string) bool {
		glob = fromRoot(glob)

		return slices.ContainsFunc(append(pathset.Parents(file), file), func(name string) bool { return matches(glob, name) })
	})
}

// Regenerates returns the glob of [regenerate] that a file is made by, or "".
func (s *Settings) Regenerates(file string) string {
	for _, glob := range slices.Sorted(maps.Keys(s.Regenerate)) {
		if matches(glob, file) {
			return glob
		}
	}
	return ""
}

// fromRoot spells out where a glob of protect matches.
func fromRoot(glob string) string {
	if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") {
		return "**/" + glob
	}
	return glob
}

// addFileRules takes p's protect and [regenerate] as written in a folder, and adds the earlier ones, which a repository cannot take away.
func (p *Project) addFileRules(folder string, earlier Project) {
	protect, regenerate := slices.Clone(earlier.Protect), maps.Clone(earlier.Regenerate)
	for _, glob := range p.Protect {
		protect = append(protect, "/"+path.Join(folder, fromRoot(glob)))
	}
	for glob, command := range p.Regenerate {
		if regenerate == nil {
			regenerate = map[string]string{}
		}
		regenerate[path.Join(folder, glob)] = inFolder(folder, command)
	}
	p.Protect, p.Regenerate = protect, regenerate
}

func matches(glob, file string) bool {
	glob = strings.TrimPrefix(path.Clean(glob), "/")
	return glob == file || doublestar.MatchUnvalidated(glob, file)
}

func (s *Settings) validateGlobs() error {
	for _, glob := range slices.AppendSeq(slices.Clone(s.Protect), maps.Keys(s.Regenerate)) {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q, in protect or [regenerate], is not a valid glob", glob)
		}
		if command, listed := s.Regenerate[glob]; listed && strings.TrimSpace(command) == "" {
			return fmt.Errorf("[regenerate] has no command for %q", glob)
		}
	}
	return nil
}
