package filetree

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// Excludes is what decides, beside the .gitignore files in a folder, which of
// its files git ignores. The zero value is for a folder in no repository.
type Excludes struct {
	Top, Prefix string   // the top of the checkout, and the path from there to the folder
	Files       []string // of patterns for the whole checkout; the last wins
	Tracked     []string // sorted paths from Top, which git never ignores
	FoldCase    bool
	// Coarse matches patterns as go-git does: "dir/**" is dir itself, and "!dir" brings back all below it.
	Coarse bool
}

// A Visitor sees one entry, and whether git ignores it. For a folder it may return fs.SkipDir.
type Visitor func(name string, d fs.DirEntry, ignored bool) error

// Walk visits what is under the folder start, in order. It follows no link, and leaves out
// every .git and every folder that cannot be read. A nested repository is a plain folder.
func Walk(root *os.Root, start string, x Excludes, visit Visitor) error {
	rules, dir := x.start(root), "."
	for _, part := range split(path.Join(x.Prefix, start)) {
		rules, dir = x.addGitignore(rules, dir), path.Join(dir, part)
		if gitignore.NewMatcher(rules).Match(split(x.fold(dir)), true) {
			rules = nil // whoever names an ignored folder wants what is in it
		}
	}
	return x.walk(root, start, rules, false, visit)
}

// Ignores reports whether git would ignore a file of this name in the folder root. The file need not exist.
func (x Excludes) Ignores(root *os.Root, name string) bool {
	rules := x.start(root)
	name, dir := path.Join(x.Prefix, name), "."
	for _, part := range split(name) {
		rules, dir = x.addGitignore(rules, dir), path.Join(dir, part)
		if gitignore.NewMatcher(rules).Match(split(x.fold(dir)), dir != name) {
			return !x.tracks(name)
		}
	}
	return false
}

// start fills in Top, and returns the rules for the whole checkout.
func (x *Excludes) start(root *os.Root) (rules []gitignore.Pattern) {
	x.Top = cmp.Or(x.Top, root.Name())
	for _, file := range x.Files {
		rules = x.addRules(rules, file, ".", os.Stat)
	}
	return rules
}

// walk takes allExcluded for a folder that is excluded itself: no pattern brings back anything in it.
func (x *Excludes) walk(root *os.Root, dir string, rules []gitignore.Pattern, allExcluded bool, visit Visitor) error {
	rules = x.addGitignore(rules, path.Join(x.Prefix, dir))
	entries, _ := List(root, dir) // what cannot be read is left out
	for _, d := range slices.DeleteFunc(entries, func(d fs.DirEntry) bool { return d.Name() == ".git" }) {
		name, fromTop := path.Join(dir, d.Name()), path.Join(x.Prefix, dir, d.Name())
		excluded := allExcluded || gitignore.NewMatcher(rules).Match(split(x.fold(fromTop)), d.IsDir())
		err := visit(name, d, excluded && !x.tracks(fromTop))
		if err == nil && d.IsDir() {
			err = x.walk(root, name, rules, excluded, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// tracks reports whether git holds a file, or any file in a folder.
func (x *Excludes) tracks(name string) bool {
	_, found := slices.BinarySearch(x.Tracked, name)
	next, _ := slices.BinarySearch(x.Tracked, name+"/")
	return found || next < len(x.Tracked) && strings.HasPrefix(x.Tracked[next], name+"/")
}

// addGitignore, like git, does not follow a .gitignore that is a link.
func (x *Excludes) addGitignore(rules []gitignore.Pattern, dir string) []gitignore.Pattern {
	return x.addRules(slices.Clip(rules), x.Top+"/"+dir+"/.gitignore", dir, os.Lstat)
}

// addRules appends the patterns in a file, which apply from dir down.
func (x *Excludes) addRules(rules []gitignore.Pattern, file, dir string, stat func(string) (fs.FileInfo, error)) []gitignore.Pattern {
	if info, err := stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return rules
	}
	parse := parsePattern
	if x.Coarse {
		parse = gitignore.ParsePattern
	}
	text, _ := os.ReadFile(file) // git too passes over one that it cannot read
	for line := range strings.Lines(x.fold(strings.TrimPrefix(string(text), "\ufeff"))) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			rules = append(rules, parse(line, split(dir)))
		}
	}
	return rules
}

// A pattern is one line of an ignore file, matched as git does.
type pattern struct {
	glob                       string
	depth                      int // of the file's folder
	anchored, negated, dirOnly bool
}

func parsePattern(line string, dir []string) gitignore.Pattern {
	// Git's globs have no {a,b}, and doublestar's no named classes.
	line = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`, `\ `, "{ }",
		"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9").Replace(line)
	p := pattern{depth: len(dir)}
	line, p.negated = strings.CutPrefix(strings.TrimRight(line, " "), "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored, p.glob = strings.Contains(line, "/"), strings.TrimPrefix(line, "/")
	if strings.HasSuffix(line, "/**") {
		p.glob += "/*" // it matches what is in the folder, and not the folder
	}
	return p
}

func (p pattern) Match(parts []string, isDir bool) gitignore.MatchResult {
	name := parts[len(parts)-1]
	if p.anchored {
		name = strings.Join(parts[p.depth:], "/")
	}
	switch {
	case p.dirOnly && !isDir, !doublestar.MatchUnvalidated(p.glob, name):
		return gitignore.NoMatch
	case p.negated:
		return gitignore.Include
	}
	return gitignore.Exclude
}

func (x *Excludes) fold(s string) string {
	if x.FoldCase {
		return strings.ToLower(s)
	}
	return s
}

func split(name string) []string {
	if name = path.Clean(name); name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

// IsCache reports whether a folder is one that a tool fills again by itself.
func IsCache(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "CACHEDIR.TAG"))
	return err == nil || slices.Contains([]string{"__pycache__", ".cache", ".gradle", ".vite", ".vitest"}, filepath.Base(dir))
}
