package gate

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	printed "swarm/internal/failure"
	"swarm/internal/testfile"
)

// A failure is one failing run, as far as it tells who is at fault.
type failure struct {
	tree, output string
	lines        []string            // that hold the error, without what differs from run to run
	key          string              // the most telling of them, or ""
	paths        map[string][]string // what may be files' names in those lines, by their last part
	// sites holds the lines that place each error: one of a compiler's, or all the frames of a stack trace.
	sites [][]string
}

var (
	word       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pN_@.+/-]+`) })
	identifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL_][\pL\pN_]{2,}`) })
	// varying is a line's number, a duration, an address, or a temporary folder's name.
	varying = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`:\[?\d+|\(\d+,\d+\)|\bline \d+|\b\d+(\.\d+)? ?[mµn]?s\b|\b0x[0-9a-f]+|\d{5,}`)
	})
)

func readFailure(tree, output string) *failure {
	lines := printed.Lines(output)
	f := failureOf(lines)
	f.tree, f.output, f.sites = tree, output, printed.Sites(lines)
	return f
}

func failureOf(lines []string) *failure {
	f := &failure{paths: map[string][]string{}}
	for _, line := range lines {
		steady := strings.TrimSpace(varying().ReplaceAllString(line, ""))
		f.lines = append(f.lines, steady)
		for _, at := range word().FindAllStringIndex(line, -1) {
			name := strings.TrimPrefix(strings.TrimRight(line[at[0]:at[1]], "."), "./")
			// A plain word is a file's name only before a colon, or on a line of its own.
			if !strings.ContainsAny(name, "./") && name != strings.TrimSpace(line) && (at[0] > 0 || !strings.HasPrefix(line[at[1]:], ":")) {
				continue
			}
			f.paths[path.Base(name)] = append(f.paths[path.Base(name)], name)
			if f.key == "" && path.Ext(name) != "" && strings.Contains(steady, name) {
				f.key = steady
			}
		}
	}
	if f.key == "" && len(f.lines) > 0 {
		f.key = f.lines[0]
	}
	return f
}

// shows reports whether f holds another failure's error. One that printed nothing is like any.
func (f *failure) shows(other *failure) bool {
	return other.key == "" || slices.Contains(f.lines, other.key)
}

// mayHide reports whether there may be errors beyond those shown: some compilers stop at ten.
func (f *failure) mayHide() bool { return len(f.lines) >= 10 }

// names reports whether the error names a file: by its whole path, an absolute one, or one from a folder inside.
func (f *failure) names(file string) bool {
	if word().FindString(file) != file {
		return slices.ContainsFunc(f.lines, func(line string) bool { return strings.Contains(line, path.Base(file)) })
	}
	return slices.ContainsFunc(f.paths[path.Base(file)], func(name string) bool {
		return strings.HasSuffix("/"+name, "/"+file) || strings.HasSuffix(file, "/"+strings.TrimLeft(name, "./"))
	})
}

// filesOf returns the files of a part that the error names.
func (f *failure) filesOf(p *Part) []string {
	return slices.DeleteFunc(slices.Clone(p.Files), func(file string) bool { return !f.names(file) })
}

// named returns the parts whose files the error names.
func (f *failure) named(parts []*Part) []*Part {
	return filter(parts, func(p *Part) bool { return slices.ContainsFunc(p.Files, f.names) })
}

// byError sorts the parts in whose files the failure places an error, so that those with one in common are together.
// If it places none there, each line that names their files counts as an error.
func (f *failure) byError(parts []*Part) [][]*Part {
	if groups := bySite(parts, f.sites); groups != nil {
		return groups
	}
	return bySite(parts, slices.Collect(slices.Chunk(f.lines, 1)))
}

// joinAbout makes one group of those in whose files there is an error about a name.
func (f *failure) joinAbout(name string, groups [][]*Part) (joined [][]*Part) {
	about := failureOf(slices.DeleteFunc(slices.Clone(f.lines), func(line string) bool { return !slices.Contains(Words(line), name) }))
	first := -1
	for _, group := range groups {
		switch {
		case len(about.named(group)) == 0:
			joined = append(joined, group)
		case first < 0:
			first, joined = len(joined), append(joined, group)
		default:
			joined[first] = slices.Concat(joined[first], group)
		}
	}
	return joined
}

func bySite(parts []*Part, sites [][]string) [][]*Part {
	errors := map[*Part][]string{}
	for i, lines := range sites {
		site := failureOf(lines)
		for _, p := range site.named(parts) {
			errors[p] = append(append(errors[p], site.filesOf(p)...), "/"+strconv.Itoa(i))
		}
	}
	return sharing(filter(parts, func(p *Part) bool { return errors[p] != nil }), func(p *Part) []string { return errors[p] })
}

// since returns the lines of the failure that an earlier one lacks.
func (f *failure) since(before *failure) *failure {
	return failureOf(slices.DeleteFunc(slices.Clone(f.lines), func(line string) bool { return slices.Contains(before.lines, line) }))
}

// failsMoreTests reports whether a test fails that did not in an earlier failure, in which tests ran too.
func (f *failure) failsMoreTests(before *failure) bool {
	were := printed.Tests(before.output)
	return len(were) > 0 && slices.ContainsFunc(printed.Tests(f.output), func(name string) bool { return !slices.Contains(were, name) })
}

// breaksEach reports whether the error names, for each part, a file that none of the others has changed.
func (f *failure) breaksEach(parts []*Part) bool {
	return len(sharing(f.named(parts), f.filesOf)) == len(parts)
}

// suspects returns the parts whose files the error names or, if there are none, whose files' tests it names.
func (f *failure) suspects(parts []*Part) []*Part {
	if named := f.named(parts); len(named) > 0 {
		return named
	}
	tested := map[string]bool{}
	for name := range f.paths {
		tested[testfile.Subject(name)] = true
	}
	return filter(parts, func(p *Part) bool {
		return slices.ContainsFunc(p.Files, func(file string) bool { return testfile.Stem(file) != "" && tested[testfile.Stem(file)] })
	})
}

// Names reports whether a failure's output names any of the files.
func Names(output string, files []string) bool {
	return slices.ContainsFunc(files, readFailure("", output).names)
}

// Concerns reports whether a failure's output names any of the files, or their tests.
func Concerns(output string, files []string) bool {
	return len(readFailure("", output).suspects([]*Part{{Files: files}})) > 0
}
