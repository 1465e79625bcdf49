package edits

import (
	"slices"

	"swarm/internal/patch"
)

// authors knows who changed each file.
type authors struct {
	threads map[string][]string   // by file
	hunks   map[string][]authored // by file; only of threads that have a Diff
}

type authored struct {
	print
	thread string
}

// print is a hunk's text, and the line of the old file that it follows.
type print struct {
	out, in string
	after   int
}

func printOf(h patch.Hunk) print {
	p := print{out: h.Side(patch.Deleted), in: h.Side(patch.Added)}
	if h.At > 0 {
		p.after = h.File.Lines[h.At-1].Old
	}
	return p
}

// Sharing returns the indexes of the threads that changed a file which another changed too.
func Sharing(threads []Thread) (indexes []int) {
	a := newAuthors(threads)
	for i, t := range threads {
		if slices.ContainsFunc(t.Files, func(file string) bool { return len(a.threads[patch.Name(file)]) > 1 }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func newAuthors(threads []Thread) authors {
	a := authors{map[string][]string{}, map[string][]authored{}}
	for _, t := range threads {
		for _, file := range t.Files {
			a.threads[patch.Name(file)] = append(a.threads[patch.Name(file)], t.ID)
		}
		for _, f := range t.Diff {
			for _, h := range hunksOf(f) {
				a.hunks[f.Name] = append(a.hunks[f.Name], authored{printOf(h), t.ID})
			}
		}
	}
	return a
}

// hunksOf includes the file's heading, if that tells of a change which its lines do not.
func hunksOf(f *patch.File) []patch.Hunk {
	hunks := f.Hunks()
	if len(hunks) == 0 || f.From != "" || f.OldMode != "" && f.NewMode != "" {
		return append([]patch.Hunk{f.Heading()}, hunks...)
	}
	return hunks
}

// hunksOf returns a file's hunks with their threads. In a file that several changed, a hunk is that of
// those who made it at that place, or else anywhere. One that none made came of those whose own hunks are gone.
func (a authors) hunksOf(f *patch.File) (hunks []*Hunk) {
	all, theirs := distinct(slices.Concat(a.threads[f.From], a.threads[f.Name])), slices.Concat(a.hunks[f.From], a.hunks[f.Name])
	byPrint := map[print][]int{}
	for i, h := range theirs {
		anywhere := print{h.out, h.in, -1}
		byPrint[h.print], byPrint[anywhere] = append(byPrint[h.print], i), append(byPrint[anywhere], i)
	}
	found := make([]bool, len(theirs))
	for _, h := range hunksOf(f) {
		hunks = append(hunks, &Hunk{Hunk: h})
	}
	for _, exact := range []bool{true, false} {
		taken := slices.Clone(found)
		for _, h := range hunks {
			if len(all) < 2 || h.Threads != nil {
				continue
			}
			p := printOf(h.Hunk)
			if !exact {
				p.after = -1
			}
			for _, i := range byPrint[p] {
				if !taken[i] {
					h.Threads, found[i] = append(h.Threads, theirs[i].thread), true
				}
			}
		}
	}
	var others []string
	for i, h := range theirs {
		if !found[i] {
			others = append(others, h.thread)
		}
	}
	if others = distinct(others); len(others) == 0 || len(all) < 2 {
		others = all
	}
	for _, h := range hunks {
		if h.Threads = distinct(h.Threads); len(h.Threads) == 0 {
			h.Threads = others
		}
	}
	return hunks
}
