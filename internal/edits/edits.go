// Package edits sorts a large change into the few edits that it is made of, so
// that a person can check each of them once.
//
// Two hunks make the same edit if they swap the same tokens, however often and
// whatever surrounds them. No hunk is hidden by that: every token that changes is
// in the edit of some group. The package does no I/O and calls no model. A
// thread is only a name here, so the files may come from several repositories.
package edits

import (
	"cmp"
	"slices"

	"swarm/internal/patch"
)

// A Thread made part of a change.
type Thread struct {
	ID string
	// Files are those that it changed, and Hints the files, folders or globs that its task pointed to.
	Files, Hints []string
	// Diff is its own change. It is needed only if another thread changed one of its files: see [Sharing].
	Diff []*patch.File
}

// A Review is a change, sorted for reading.
type Review struct {
	Files          []*patch.File
	Added, Deleted int // lines
	// Hunks are in the order of the diff, and Groups have the unusual first and the commonest last.
	Hunks  []*Hunk
	Groups []*Group
	// Unusual are the threads to look at first.
	Unusual []Finding
}

// A Hunk is one place that changes.
type Hunk struct {
	patch.Hunk
	// Threads made it. There is none if the merge did, or the user.
	Threads []string
	// Flags say what is unusual about it, whatever its edit.
	Flags []string
}

// A Group is the hunks that make one edit. A hunk that makes a common edit and something more is in a group for each.
type Group struct {
	// Edit says in one line what changes, as "ioutil → os".
	Edit string
	// Hunks start with the one that shows the edit best.
	Hunks   []*Hunk
	Threads []string
	Files   int
	// Why says what is unusual about all of its hunks.
	Why []string

	swaps   []swap
	flagged bool
}

// A Finding is what is unusual about a thread.
type Finding struct {
	Thread string
	Why    []string
}

// Of reviews a diff. Its lists of threads keep the order of those given.
func Of(files []*patch.File, threads []Thread) *Review {
	r := &Review{Files: files}
	authors := newAuthors(threads)
	for _, f := range files {
		r.Added, r.Deleted = r.Added+f.Added, r.Deleted+f.Deleted
		r.Hunks = append(r.Hunks, authors.hunksOf(f)...)
	}
	place := map[string]int{}
	for i, t := range threads {
		place[t.ID] = i
	}
	r.Groups = group(r.Hunks)
	for _, g := range r.Groups {
		for _, h := range g.Hunks {
			g.Threads = append(g.Threads, h.Threads...)
		}
		slices.SortFunc(g.Threads, func(a, b string) int { return place[a] - place[b] })
		g.Threads, g.Files = slices.Compact(g.Threads), len(g.fileNames())
	}
	r.findUnusual(threads)
	rank := func(g *Group) int {
		switch {
		case g.flagged:
			return 0
		case len(g.Why) > 0:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(r.Groups, func(a, b *Group) int {
		return cmp.Or(rank(a)-rank(b), len(a.Threads)-len(b.Threads), len(a.Hunks)-len(b.Hunks))
	})
	return r
}

// ThreadsOf returns, for each file, the threads that made its hunks.
func (r *Review) ThreadsOf() map[*patch.File][]string {
	threads := map[*patch.File][]string{}
	for _, h := range r.Hunks {
		threads[h.File] = append(threads[h.File], h.Threads...)
	}
	for f, ids := range threads {
		threads[f] = distinct(ids)
	}
	return threads
}

// distinct keeps the first of each.
func distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		was := seen[item]
		seen[item] = true
		return was
	})
}
