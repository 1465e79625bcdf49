package worktree

import (
	"bytes"
	"context"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
)

// Match is a line that Grep found.
type Match struct {
	Path string
	Line int    // from 1
	Text string // without its line end
}

// Grep returns the lines that match a Go regular expression, in the text files
// of a commit that match the globs, sorted by path and line.
func (r *Repo) Grep(ctx context.Context, commit, pattern string, globs []string) ([]Match, error) {
	search, err := newSearch(pattern)
	if err != nil {
		return nil, err
	}
	files, err := r.matching(ctx, commit, globs)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file change) bool { return file.to.mode == modeSymlink })

	// From about this many files on, starting git pays for itself.
	const bulk = 200
	read, workers := r.objects.readAll, 1
	if len(files) > bulk {
		read, workers = r.objects.stream, min(runtime.GOMAXPROCS(0), len(files)/bulk, 8)
		r.bulkReads.Lock() // one already uses every core
		defer r.bulkReads.Unlock()
	}
	found := make([][]Match, len(files))
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		var ids []string
		for i := worker; i < len(files); i += workers {
			ids = append(ids, files[i].to.id)
		}
		group.Go(func() error {
			search := search // each has its own scratch space
			return read(ctx, ids, func(n int, blob object) error {
				i := worker + n*workers
				found[i] = search.file(files[i].path, blob.data)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}

// A search tries the regular expression only on lines that hold one of its
// clues: strings of which every match must contain at least one.
type search struct {
	re      *regexp.Regexp
	clues   [][]byte
	folded  bool // the clues are in lower case, to be looked for in lowered text
	lowered []byte
}

func newSearch(pattern string) (search, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return search{}, err
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return search{}, err
	}
	s := search{re: re}
	for _, clue := range s.cluesOf(parsed) {
		s.clues = append(s.clues, []byte(clue))
	}
	if s.folded {
		for i, clue := range s.clues {
			s.clues[i] = lowerASCII(nil, clue)
		}
		// These two fold to ASCII letters, so a line with one may match without a clue.
		s.clues = append(s.clues, []byte("\u017f"), []byte("\u212a"))
	}
	if len(s.clues) == 0 || s.folded && len(s.clues) == 2 {
		s.clues, s.folded = [][]byte{nil}, false // every line holds the empty string
	}
	return s, nil
}

// cluesOf returns strings of which each match of re holds one, or nil if it knows none.
func (s *search) cluesOf(re *syntax.Regexp) []string {
	switch re.Op {
	case syntax.OpLiteral:
		text, fold := string(re.Rune), re.Flags&syntax.FoldCase != 0
		if slices.ContainsFunc(re.Rune, func(r rune) bool { return r == utf8.RuneError || fold && r >= utf8.RuneSelf }) {
			return nil
		}
		s.folded = s.folded || fold
		return []string{text}
	case syntax.OpCapture, syntax.OpPlus:
		return s.cluesOf(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return s.cluesOf(re.Sub[0])
		}
	case syntax.OpConcat:
		var best []string
		for _, sub := range re.Sub {
			if clues := s.cluesOf(sub); shortest(clues) > shortest(best) {
				best = clues
			}
		}
		return best
	case syntax.OpAlternate:
		var all []string
		for _, sub := range re.Sub {
			clues := s.cluesOf(sub)
			if clues == nil {
				return nil
			}
			all = append(all, clues...)
		}
		return all
	}
	return nil
}

func shortest(clues []string) int {
	if len(clues) == 0 {
		return 0
	}
	return len(slices.MinFunc(clues, func(a, b string) int { return len(a) - len(b) }))
}

// lowerASCII differs from bytes.ToLower in keeping every byte in its place.
func lowerASCII(buffer, text []byte) []byte {
	buffer = append(buffer[:0], text...)
	for i, c := range buffer {
		if c-'A' < 26 {
			buffer[i] = c + 'a' - 'A'
		}
	}
	return buffer
}

// file returns the matching lines of one file.
func (s *search) file(name string, data []byte) []Match {
	if isBinary(data) {
		return nil
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	haystack := data
	if s.folded {
		s.lowered = lowerASCII(s.lowered, data)
		haystack = s.lowered
	}
	var matches []Match
	next := slices.Repeat([]int{-1}, len(s.clues)) // where each clue occurs next
	for at, line := 0, 1; at < len(data); line++ {
		hit := len(data)
		for i, clue := range s.clues {
			if next[i] < at {
				next[i] = indexFrom(haystack, at, clue)
			}
			hit = min(hit, next[i])
		}
		if hit == len(data) {
			break
		}
		start, end := at+bytes.LastIndexByte(data[at:hit], '\n')+1, indexFrom(data, hit, []byte("\n"))
		line += bytes.Count(data[at:start], []byte("\n"))
		if text := bytes.TrimSuffix(data[start:end], []byte("\r")); s.re.Match(text) {
			matches = append(matches, Match{name, line, string(text)})
		}
		at = end + 1
	}
	return matches
}

// indexFrom returns where sub next occurs in data from the given place on, or len(data).
func indexFrom(data []byte, from int, sub []byte) int {
	if i := bytes.Index(data[from:], sub); i >= 0 {
		return from + i
	}
	return len(data)
}
