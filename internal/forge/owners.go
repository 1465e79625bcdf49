package forge

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hmarr/codeowners"
)

// OwnersFiles returns where a kind of forge looks for CODEOWNERS, in order, and then where the others do.
func OwnersFiles(kind string) []string {
	const root, docs, github, gitlab, gitea = "CODEOWNERS", "docs/CODEOWNERS", ".github/CODEOWNERS", ".gitlab/CODEOWNERS", ".gitea/CODEOWNERS"
	switch kind {
	case GitLab:
		return []string{root, docs, gitlab, github, gitea}
	case Gitea:
		return []string{root, docs, gitea, github, gitlab}
	}
	return []string{github, root, docs, gitlab, gitea}
}

// Owners returns each file's owners, sorted, by a CODEOWNERS file. Like the forges, it passes over a line that it cannot read.
func Owners(kind, rules string, files []string) map[string][]string {
	owners := map[string][]string{}
	// On Gitea, the file may have been written for another forge. No useful regular expression begins with * or /.
	if kind == Gitea && !regexp.MustCompile(`(?m)^\s*[*/]`).MatchString(rules) {
		addByRegexps(owners, rules, files)
	}
	if len(owners) == 0 {
		addByGlobs(owners, rules, files)
	}
	for file, names := range owners {
		owners[file] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return owners
}

// words returns those of a line, up to its comment. A space after a backslash is part of a word.
func words(line string) []string {
	all := regexp.MustCompile(`(\\.|\S)+`).FindAllString(line, -1)
	if i := slices.IndexFunc(all, func(word string) bool { return word[0] == '#' }); i >= 0 {
		return all[:i]
	}
	return all
}

// addByRegexps reads Gitea's form, in which every rule that matches counts.
func addByRegexps(owners map[string][]string, rules string, files []string) {
	for line := range strings.Lines(rules) {
		rule := words(line)
		if len(rule) < 2 {
			continue
		}
		pattern, negated := strings.CutPrefix(strings.ReplaceAll(rule[0], `\\`, `\`), "!")
		matcher, err := regexp.Compile("^" + pattern + "$")
		for _, file := range files {
			if err == nil && matcher.MatchString(file) != negated {
				owners[file] = append(owners[file], rule[1:]...)
			}
		}
	}
}

// addByGlobs reads GitHub's form, in which the last rule that matches counts. On GitLab each section has one.
func addByGlobs(owners map[string][]string, rules string, files []string) {
	heading := regexp.MustCompile(`^\s*\^?\[([^]]+)\](\[\d+\])?(\s|$)`)
	// The library refuses other characters in a pattern, so they are spelled out there and in the paths.
	unusual := regexp.MustCompile(`[^\w*?./@+-]`)
	spell := func(s string) string {
		return unusual.ReplaceAllStringFunc(s, func(c string) string { return fmt.Sprintf("_%x_", c) })
	}
	spelled := make([]string, len(files))
	for i, file := range files {
		spelled[i] = spell(file)
	}
	type place struct{ section, file string }
	last := map[place][]string{}
	section, defaults := "", []string(nil)
	for line := range strings.Lines(rules) {
		if m := heading.FindStringSubmatch(line); m != nil {
			section, defaults = strings.ToLower(m[1]), words(line[len(m[0]):])
			continue
		}
		rule := words(line)
		if len(rule) == 0 || rule[0][0] == '!' {
			continue
		}
		parsed, err := codeowners.ParseFile(strings.NewReader(spell(strings.ReplaceAll(rule[0], `\`, ""))))
		if err != nil {
			continue
		}
		if rule = rule[1:]; len(rule) == 0 {
			rule = defaults
		}
		for i, file := range files {
			if matched, _ := parsed.Match(spelled[i]); matched != nil { // a pattern that has been parsed cannot fail
				last[place{section, file}] = rule
			}
		}
	}
	for at, names := range last {
		owners[at.file] = append(owners[at.file], names...)
	}
}
