package policy

import (
	"path"
	"path/filepath"
	"strings"
)

// files judges the arguments of a program, any of which may name a file.
func (sh *shell) files(program string, args []string) {
	excluded := false
	for _, arg := range args {
		name, value, assigns := strings.Cut(arg, "=")
		skip := excluded
		excluded = isOption(arg) && (strings.Contains(name, "exclude") || strings.Contains(name, "ignore"))
		switch {
		case skip:
		case assigns && !strings.Contains(name, "/"): // --file=x, of=x
			if !excluded {
				sh.file(program, strings.TrimPrefix(value, "@"), false)
			}
			excluded = false
		case !isOption(arg):
			sh.file(program, strings.TrimPrefix(arg, "@"), false)
		}
	}
}

// file judges a word that may name a file whose content is read or written.
func (sh *shell) file(program, word string, write bool) {
	if isRawDisk(word) || isRawDisk(sh.from(word)) {
		sh.block("%s is a raw disk", word)
	}
	if sh.scope.Root == "" || word == "" || len(word) > 1024 || strings.Contains(word, "://") || strings.Contains(word, "\n") {
		return
	}
	for _, name := range sh.matches(word) {
		p := sh.location(program, name, write)
		// Plenty of words end in ".key"; only a file that exists is taken for one.
		if p.isSecret(name, hasSecretName) || p.exists && p.isSecret(name, hasKeyExtension) {
			sh.need(Secrets, "%s looks like a secret", name)
		}
	}
}

// matches returns word and, if it is a pattern, the files that it names.
func (sh *shell) matches(word string) []string {
	names := []string{word}
	if !strings.ContainsAny(word, "*?[") {
		return names
	}
	pattern := sh.scope.locate(sh.from(word))
	if pattern.inside == "" {
		return names
	}
	found, _ := filepath.Glob(pattern.path) // a malformed pattern is a plain word
	for _, file := range found {
		if !strings.HasPrefix(filepath.Base(file), ".") || strings.HasPrefix(path.Base(word), ".") {
			names = append(names, file)
		}
	}
	return names
}

// location notes a doubt if word leads out of the project.
func (sh *shell) location(program, word string, write bool) place {
	if sh.scope.Root == "" {
		return place{}
	}
	file := sh.from(word)
	p := sh.scope.locate(file)
	scratch := Within(path.Clean(file), "/tmp") && !p.exists // the sandbox's own /tmp, not the host's
	switch {
	case p.inside == "" && (scratch || p.isCommon(write) || place{path: path.Clean(file)}.isCommon(write)):
	case p.dangling:
		sh.doubt(program, "%s is a link that leads nowhere", word)
	case p.inside == "":
		sh.doubt(program, "%s is outside the project", word)
	case strings.HasPrefix(file, unknown) && strings.Contains(file, "/"):
		sh.doubt(program, "where %s leads is only known when it runs", word)
	}
	return p
}
