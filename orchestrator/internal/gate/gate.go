// Package gate decides which threads of a batch merge. It does no I/O: a [Bench] merges, tests and repairs.
//
// It starts from the combined tree, because coupled changes pass only together. If that fails, the
// files that the failure names pick the suspects, and the batch is tried without them (search.go).
// What is left is repaired on the combined tree, and searched again (mend.go).
//
// Two rules hold throughout. The head moves only to a tree that has passed, unless it was failing
// already. And nothing is left out, or paid to be repaired, on the word of one failing run.
//
// Given the same answers, it makes the same requests. So a resume, which has the answers in its log, repeats it.
package gate

import "slices"

// A Part is one thread on its way through the gate.
type Part struct {
	ID    string
	Files []string // that it changes
	// Repairable is set while an agent may be paid to mend it, and Rerun if it is a command that may run again.
	Repairable, Rerun bool
	// Patch is what mends it, or nil.
	Patch *Patch

	Merged bool
	// Conflict or else Failure says why it is not merged.
	Conflict *Conflict
	Failure  string
	// RepairProblem says why its repair did not work, or is "".
	RepairProblem string

	alone         *failure // of the head with this part and no other
	timesNamed    int      // by failures
	suspected     bool     // a failure that named no file was traced to it
	breaksOwnFile bool     // among a few others, each of which does too
	sharesFile    bool     // a failure has named it and another for the same file
	reruns        int
}

// A Conflict is why a part does not merge.
type Conflict struct {
	Files []string
	Hunks string
}

// A Patch is the change between two commits that a repair has made.
type Patch struct {
	From, To string
	By       string // the thread that made it, or "" for the user
	// Resolves are the parts whose conflict it resolves: it holds their work, and stands in for it.
	// Without any, it is applied on top of its part.
	Resolves []*Part
}

// Combined is a head with parts merged onto it, less those that conflict.
type Combined struct {
	Commit, Tree string
	Conflicts    map[*Part]*Conflict
}

// Check is the outcome of one run of the verify command.
type Check struct {
	OK bool
	// Commit is what passed. It differs from what was asked about if verify regenerated files.
	Commit string
	Output string
}

// A Repair asks for parts to be mended, on Head with the parts With.
type Repair struct {
	Head string
	With []*Part
	// Parts are those to mend. The first lends its agent.
	Parts []*Part
	// Conflict is set if they conflict with that tree. Otherwise they are in it, and it fails.
	Conflict bool
	Failure  string
	// Shared is set if others mend the rest of the failure meanwhile.
	Shared bool
}

// Repaired is a patch, or else why there is none.
type Repaired struct {
	Patch   *Patch
	Problem string
}

// A Bench does the gate's work.
type Bench interface {
	Combine(head string, parts []*Part) (Combined, error)
	// Verify returns a tree's nth run, from 0, and makes it if it has not been made.
	Verify(commit string, n int) (Check, error)
	// Repair makes the repairs in parallel. A part that may Rerun runs again instead.
	Repair(repairs []Repair) ([]Repaired, error)
	// Words returns, for each part, those on the lines that it adds or removes.
	Words(parts []*Part) (map[*Part][]string, error)
	// Paid reports whether an earlier attempt has paid for a repair of this part alone, on this head.
	Paid(head string, p *Part) (bool, error)
}

// Outcome is what became of a batch. Its parts say the rest.
type Outcome struct {
	Head string
	// Merged are the parts that Head has gained, in order.
	Merged []*Part
	// HeadFails is set if Head fails verify, as it did before the batch.
	HeadFails bool
	// Failing is Head with the parts in Together, which fail with no single one to blame. It is "" if there are none.
	Failing  string
	Together []*Part
}

// gate is one batch under way. After an error every tree seems to pass, so that the search ends.
type gate struct {
	bench    Bench
	parts    []*Part
	together bool
	err      error

	Outcome
	runs  map[string][]*failure // the failing runs of each tree
	flaky []*failure            // those of a tree that passed afterwards
	words map[*Part][]string    // nil until they are needed
	// shallow stops a search where a repair should take over.
	shallow bool
}

// Run merges onto head as many of the parts as pass or, with together, all or none.
func Run(bench Bench, head string, parts []*Part, together bool) (Outcome, error) {
	g := &gate{bench: bench, parts: parts, together: together, Outcome: Outcome{Head: head}, runs: map[string][]*failure{}}
	for g.err == nil {
		g.shallow = slices.ContainsFunc(g.left(), func(p *Part) bool { return p.Repairable })
		if g.sift(); g.mend() {
			continue
		}
		if !g.shallow {
			break
		}
		if g.shallow = false; len(g.left()) == 0 {
			break
		}
		if g.sift(); !g.mend() {
			break
		}
	}
	g.conclude(head)
	return g.Outcome, g.err
}

func (g *gate) left() []*Part { return unmerged(g.parts) }

func unmerged(parts []*Part) []*Part { return filter(parts, func(p *Part) bool { return !p.Merged }) }

func filter(parts []*Part, keep func(*Part) bool) []*Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *Part) bool { return !keep(p) })
}

func without(parts, others []*Part) []*Part {
	out := make(map[*Part]bool, len(others))
	for _, p := range others {
		out[p] = true
	}
	return filter(parts, func(p *Part) bool { return !out[p] })
}

// combine returns the head with the parts, and those of them that it holds.
func (g *gate) combine(parts []*Part) (c Combined, fit []*Part) {
	if g.err == nil {
		c, g.err = g.bench.Combine(g.Head, parts)
	}
	return c, filter(parts, func(p *Part) bool { return c.Conflicts[p] == nil })
}

// accept moves the head.
func (g *gate) accept(commit string, parts []*Part) {
	g.Head, g.Merged = commit, append(g.Merged, parts...)
	for _, p := range parts {
		p.Merged, p.Conflict, p.Failure = true, nil, ""
	}
}

// conclude says why each part is left, and finds out whether any is to blame by itself.
func (g *gate) conclude(start string) {
	c, fit := g.combine(g.left())
	for p, conflict := range c.Conflicts {
		if p.Failure == "" {
			p.Conflict = conflict
		}
	}
	if g.together && len(c.Conflicts) > 0 {
		return
	}
	fit = filter(fit, func(p *Part) bool { return p.Conflict == nil })
	f := g.insist(fit)
	if f == nil {
		return
	}
	if before := g.headFailure(); before != nil && !g.together && !f.shows(before) {
		if fit = g.acceptNextError(fit, f, before); len(fit) == 0 {
			return
		}
	}
	blameless := len(fit) > 1 && (g.together || !g.explained(f, fit, g.Head != start))
	for _, p := range fit {
		if p.Failure = f.output; p.alone != nil && !blameless {
			p.Failure = p.alone.output
		}
	}
	if blameless {
		c, _ = g.combine(fit)
		g.Failing, g.Together = c.Commit, fit
	}
}

// acceptNextError merges parts that have mended the head's error, and only brought the next one to light.
// It returns those that have not: their own error, in a file that had none, hides the head's.
func (g *gate) acceptNextError(parts []*Part, f, before *failure) (left []*Part) {
	hiding := filter(f.named(parts), func(p *Part) bool { return len(before.suspects([]*Part{p})) == 0 })
	rest := without(parts, hiding)
	switch other := g.insist(rest); {
	case other == nil || other.shows(before):
		return unmerged(parts)
	case other.shows(f):
		rest = parts
	}
	c, rest := g.combine(rest)
	g.accept(c.Commit, rest)
	g.HeadFails = true
	return unmerged(parts)
}

// explained reports whether each part has a fault of its own in their common failure.
// A failure that names no file shows that only if the tree is known to pass with other parts.
func (g *gate) explained(f *failure, parts []*Part, somePassed bool) bool {
	return !slices.ContainsFunc(without(parts, f.suspects(parts)), func(p *Part) bool {
		return p.alone == nil || !somePassed || !f.shows(p.alone) || len(p.alone.suspects(without(parts, []*Part{p}))) > 0
	})
}
