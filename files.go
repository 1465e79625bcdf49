package swarm

import (
	"fmt"

	"swarm/protocol"
	"swarm/runtime/link"
)

// Files returns the paths that match any of the globs, or every path if there
// are none. In a glob, * matches within one folder and ** across folders: "*.go"
// misses every subfolder, and "**/*.go" is all the Go files.
//
// Like ReadFile and Grep, it reads the run's result so far, never the disk: the
// starting commit plus what has been merged. Paths are relative to the
// repository's root, and sorted. It panics if a glob is malformed.
func Files(globs ...string) []string {
	answer, err := link.Start[*protocol.FilesResult](&protocol.FilesRequest{Globs: globs}, protocol.FeatureFiles)()
	if err != nil {
		panic(fmt.Errorf("swarm.Files: %w", err))
	}
	return orNil(answer.Files)
}

// ReadFile returns the content of one file in the run's result so far.
func ReadFile(path string) (string, error) {
	answer, err := link.Start[*protocol.ReadResult](&protocol.ReadRequest{Path: path}, protocol.FeatureFiles)()
	if err != nil {
		return "", err
	}
	return answer.Content, nil
}

// Match is one line that Grep found.
type Match struct {
	Path string
	Line int    // the first line is 1
	Text string // the whole line, without its ending
}

// Grep returns the lines that match pattern, a Go regular expression, in the
// files that match any of the globs, or in every file if there are none. As with
// Files, "*.go" misses every subfolder. Matches are sorted by path, then line.
func Grep(pattern string, globs ...string) ([]Match, error) {
	answer, err := link.Start[*protocol.GrepResult](&protocol.GrepRequest{Pattern: pattern, Globs: globs}, protocol.FeatureFiles)()
	if err != nil {
		return nil, err
	}
	var matches []Match
	for _, m := range answer.Matches {
		matches = append(matches, Match(m))
	}
	return matches, nil
}

// orNil gives every empty list one form, however the host spelled it.
func orNil(list []string) []string {
	if len(list) == 0 {
		return nil
	}
	return list
}
