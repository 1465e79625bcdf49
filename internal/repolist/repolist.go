// Package repolist reads the file of --repos: a path or a URL on each line, with blank lines and comments.
package repolist

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"swarm/internal/disk"
	"swarm/internal/text"
)

const mostBytes, mostRepos = 4 << 20, 10_000

// A Repo is one line.
type Repo struct {
	// Name is a folder's absolute path, or the URL without its user and password.
	Name string
	// URL is as it was written, or "" for a folder.
	URL string
}

// Read returns a list's repositories, each once. A path may be from the list's folder or from the working one.
func Read(list string) (repos []Repo, err error) {
	file, err := os.Open(list)
	if err != nil {
		return nil, fmt.Errorf("--repos: %w", err)
	}
	defer file.Close() //nolint:errcheck // only read
	content, err := io.ReadAll(io.LimitReader(file, mostBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("--repos: %w", err)
	case len(content) > mostBytes:
		return nil, fmt.Errorf("%s is over %d MB, too large for a list of repositories", list, mostBytes>>20)
	}
	if content = text.Decode(content); text.IsBinary(content) {
		return nil, fmt.Errorf("%s is not text, or is UTF-16 with no byte order mark", list)
	}
	comment, password := regexp.MustCompile(`(^|\s)#.*`), regexp.MustCompile(`^(https?://)[^/]*@`)
	isURL := regexp.MustCompile(`^(\w[\w+.-]*://|[^/\s]+:)`)
	quoted := regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)')\s*(?:#.*)?$`)
	seen := map[string]bool{}
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(strings.Trim(line, "\u200b\ufeff")); quoted.MatchString(line) {
			line = quoted.ReplaceAllString(line, "$1$2")
		} else if !disk.Exists(line) { // or else the # is part of a folder's name
			line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		}
		r := Repo{Name: password.ReplaceAllString(line, "$1"), URL: line}
		if line == "" {
			continue
		} else if !isURL.MatchString(line) {
			if r, err = folder(line, list); err != nil {
				return nil, err
			}
		}
		if same := strings.TrimSuffix(strings.TrimSuffix(r.Name, "/"), ".git"); !seen[same] {
			repos, seen[same] = append(repos, r), true
		}
	}
	if len(repos) == 0 || len(repos) > mostRepos {
		return nil, fmt.Errorf("%s names %s repositories, and must name from 1 to %s", list, text.Number(len(repos)), text.Number(mostRepos))
	}
	return repos, nil
}

func folder(path, list string) (Repo, error) {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	real := func(path string) string {
		path, _ = filepath.Abs(path) // the working folder is known to exist
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		return path
	}
	name := real(path)
	if beside := real(filepath.Join(filepath.Dir(list), path)); !filepath.IsAbs(path) && beside != name && disk.Exists(beside) {
		if disk.Exists(name) {
			return Repo{}, fmt.Errorf("in %s, %s may be %s or %s. Write its whole path", list, path, name, beside)
		}
		name = beside
	}
	if disk.Exists(filepath.Join(name, "HEAD")) && !disk.Exists(filepath.Join(name, ".git")) { // a bare one has no checkout to work in
		return Repo{Name: name, URL: name}, nil
	}
	return Repo{Name: name}, nil
}
