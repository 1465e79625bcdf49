package report

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"swarm/internal/edits"
	"swarm/internal/patch"
	"swarm/internal/pathset"
	"swarm/internal/ui/display"
	"swarm/internal/ui/highlight"
)

// How much of the change the page holds.
const (
	mostGroups   = 200
	exampleLines = 60
	fileLines    = 3000
	changeLines  = 100_000
)

type diffFile struct {
	*patch.File
	Lines []highlight.Line
	// Left counts the lines that are not shown.
	Left int

	// These are set on a file of the whole change.
	Anchor  string
	Threads []string
}

func diffOf(stretch patch.Hunk, most int) diffFile {
	left := max(0, stretch.End-stretch.At-most)
	stretch.End -= left
	d := diffFile{File: stretch.File, Lines: highlight.Lines(stretch), Left: left}
	for i := range d.Lines {
		d.Lines[i].Clip(2000)
	}
	return d
}

func diffsOf(files []*patch.File) (diffs []diffFile) {
	for _, f := range files {
		diffs = append(diffs, diffOf(patch.Hunk{File: f, End: len(f.Lines)}, len(f.Lines)))
	}
	return diffs
}

type group struct {
	*edits.Group
	Example diffFile
}

// change is the run's result: its groups, and then all of it.
type change struct {
	*edits.Review
	Groups     []group
	GroupsLeft int
	Files      []diffFile

	byName map[string]diffFile
}

func newChange(r *edits.Review) *change {
	if r == nil || len(r.Files) == 0 {
		return nil
	}
	c, authors, room := &change{Review: r, byName: map[string]diffFile{}}, r.ThreadsOf(), changeLines
	for i, f := range r.Files {
		d := diffOf(patch.Hunk{File: f, End: len(f.Lines)}, min(fileLines, room))
		d.Anchor, d.Threads = fmt.Sprint("file-", i+1), authors[f]
		c.Files, c.byName[f.Name], room = append(c.Files, d), d, room-len(d.Lines)
	}
	// Those left out are from the middle: neither the unusual, nor the commonest.
	c.GroupsLeft = max(0, len(r.Groups)-mostGroups)
	at := min(len(r.Groups), mostGroups*3/4)
	for _, g := range slices.Delete(slices.Clone(r.Groups), at, at+c.GroupsLeft) {
		example := diffOf(g.Hunks[0].Around(2), exampleLines)
		example.Anchor = c.byName[example.Name].Anchor
		c.Groups = append(c.Groups, group{g, example})
	}
	return c
}

// holds returns the files of the change that are a thread's whole diff, or nil if they are not.
func (c *change) holds(t *display.Thread) (files []diffFile) {
	if c == nil {
		return nil
	}
	for _, name := range t.FilesChanged {
		f := c.byName[patch.Name(name)]
		if f.Left > 0 || !slices.Equal(f.Threads, []string{t.ID}) {
			return nil
		}
		files = append(files, f)
	}
	return files
}

// A phrase is some text, which may be the ID of a thread to link to.
type phrase struct {
	Text     string
	IsThread bool
}

// linked finds the run's threads in one of swarm's own sentences.
func (p *page) linked(sentence string) (phrases []phrase) {
	done := 0
	for _, at := range regexp.MustCompile(`[^\s,:;()]+`).FindAllStringIndex(sentence, -1) {
		if id := sentence[at[0]:at[1]]; p.Thread(id) != nil {
			phrases, done = append(phrases, phrase{Text: sentence[done:at[0]]}, phrase{id, true}), at[1]
		}
	}
	return append(phrases, phrase{Text: sentence[done:]})
}

type verify struct {
	*display.Verify
	// Threads are those whose work its commit held. If there are none, Held says what it did hold, or is "".
	Threads []string
	Held    string
}

// readVerifies asks git whose work each verified commit held.
func (p *page) readVerifies(ctx context.Context, o Options) {
	for _, v := range p.Run.Verifies {
		row := verify{Verify: v}
		if p.Origin != nil && v.Commit == p.Origin.Base {
			row.Held = "the start"
		} else if p.Origin != nil && o.Between != nil {
			commits, _ := o.Between(ctx, p.Origin.Base, v.Commit) // git prunes a trial merge after some weeks
			held := pathset.Of(commits)
			for _, t := range p.Run.Threads {
				if slices.ContainsFunc(t.Commits, func(commit string) bool { return held[commit] }) {
					row.Threads = append(row.Threads, t.ID)
				}
			}
		}
		p.Verifies = append(p.Verifies, row)
	}
}
