package worktree

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// config is the user's git settings, by keys as `git config --list` spells them.
type config map[string]string

func (r *Repo) settings(ctx context.Context) (config, error) {
	return r.config.get(func() (config, error) {
		pairs, err := r.git("config", "--list", "-z").list(ctx)
		c := config{}
		for _, pair := range pairs {
			key, value, hasValue := strings.Cut(pair, "\n")
			if !hasValue {
				value = "true"
			}
			c[key] = value
		}
		return c, err
	})
}

// on reports whether a setting is there and not turned off.
func (c config) on(key string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c[key]))
}

// filters returns the keys of the filter commands, sorted.
func (c config) filters() []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		isCommand := slices.Contains([]string{".clean", ".smudge", ".process"}, filepath.Ext(key))
		if strings.HasPrefix(key, "filter.") && isCommand && c[key] != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// isLFS reports whether a filter command is Git LFS.
func isLFS(command string) bool {
	program, args, _ := strings.Cut(command, " ")
	return filepath.Base(program) == "git-lfs" || program == "git" && strings.HasPrefix(args, "lfs ")
}

// forReading returns a command that only reads files, with Git LFS started in
// the working tree after all. It goes by the size of the file there, and when
// reading it neither runs nor fetches anything.
func (c config) forReading(git command) command {
	for _, key := range c.filters() {
		if isLFS(c[key]) {
			git.global = slices.Concat(git.global, settings(key+"="+c[key]))
		}
	}
	return git
}

// filtersFrom returns options that make the user's filters start in dir. Git
// would start them in the working tree, where a command such as
// "./tools/clean" or "python -m tool" runs whatever a thread wrote, and Git
// LFS fetches from whatever address a thread put in .lfsconfig.
func (c config) filtersFrom(dir string) ([]string, error) {
	quoted, err := syntax.Quote(dir, syntax.LangPOSIX)
	if err != nil {
		return nil, err
	}
	var pairs []string
	for _, key := range c.filters() {
		cd := quoted
		if !strings.HasSuffix(key, ".process") {
			cd = strings.ReplaceAll(cd, "%", "%%") // git expands %f in these
		}
		pairs = append(pairs, key+"=unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd "+cd+" || exit; "+c[key])
	}
	return settings(pairs...), nil
}

// filterPrograms returns the paths below root that may decide what a filter
// does: the words of its command, and the settings of Git LFS.
func (c config) filterPrograms(root string) map[string]bool {
	words := map[string]bool{}
	for _, key := range c.filters() {
		if isLFS(c[key]) {
			words[".lfsconfig"] = true
			continue
		}
		line := strings.ReplaceAll(c[key], root+"/", "")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t'\";|&()=<>", r) }) {
			words[filepath.Clean(strings.TrimPrefix(word, "/"))] = true
		}
	}
	return words
}

// gitIn returns a command that works on another folder's files with the
// repository's objects and settings, and never reads that folder's .git.
func (r *Repo) gitIn(ctx context.Context, dir, index string) (command, error) {
	c, err := r.settings(ctx)
	if err != nil {
		return command{}, err
	}
	filters, err := c.filtersFrom(r.git().dir)
	global := slices.Concat([]string{"--git-dir=" + r.GitDir, "--work-tree=" + dir}, filters, settings(
		"core.bare=false", "core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false",
		"core.untrackedCache=false", "core.ignoreStat=false", "core.preloadIndex=false"))
	return command{dir: dir, global: global}.index(index), err
}

// partialClone reports whether objects may be missing until they are asked for.
func (c config) partialClone() bool {
	for key := range c {
		if key == "extensions.partialclone" || strings.HasSuffix(key, ".promisor") && c.on(key) {
			return true
		}
	}
	return false
}
