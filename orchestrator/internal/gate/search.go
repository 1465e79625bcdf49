package gate

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// runsToBelieve is how often a failure must be seen, and runsIfFlaky the same for one that has been seen to go away.
	runsToBelieve = 2
	runsIfFlaky   = 4
	// mostGuesses bounds the bisections for one failure, which several parts may each bring about.
	mostGuesses = 3
	// mostLeftOut is the most parts of which each is left out in turn, when nothing else has worked.
	mostLeftOut = 16
)

// sift merges the parts that pass as they are.
func (g *gate) sift() {
	for parts := g.left(); len(parts) > 0 && g.err == nil; {
		c, fit := g.combine(parts)
		for _, p := range parts {
			if conflict := c.Conflicts[p]; conflict != nil && p.Failure == "" {
				p.Conflict = conflict
			} else if conflict == nil && (p.Patch == nil || p.Patch.Resolves == nil) {
				p.Conflict = nil
			}
		}
		if g.together && len(fit) < len(parts) {
			return
		}
		switch f := g.try(fit); {
		case f == nil:
		case g.together:
			g.insist(fit)
			return
		default:
			if !g.tryAlike(fit, f) || !g.shallow {
				g.place(unmerged(fit))
				g.regroup(fit)
			}
		}
		if len(unmerged(fit)) == 0 {
			return
		}
		parts = without(parts, fit) // they may have conflicted only with what is left out
	}
}

// failsAsBefore reports whether a failure of the parts is the head's own, or what they have left of it.
// If all of it is in the files of agents' parts, a repair should finish the job first.
func (g *gate) failsAsBefore(f *failure, parts []*Part) bool {
	before := g.headFailure()
	if before == nil || !f.shows(before) && !before.shows(f) || len(f.since(before).suspects(parts)) > 0 || f.failsMoreTests(before) {
		return false
	}
	agents := filter(parts, func(p *Part) bool { return p.Repairable })
	elsewhere := func(site []string) bool { return len(failureOf(site).named(agents)) == 0 }
	return len(f.sites) == 0 || slices.ContainsFunc(f.sites, elsewhere)
}

// headFailure returns nil if the head passes.
func (g *gate) headFailure() *failure {
	c, _ := g.combine(nil)
	for n := 0; ; n++ {
		if f, _ := g.run(c, n); f == nil || g.believed(f) {
			return f
		}
	}
}

// run returns a tree's nth run: its failure, or else the commit that passed.
func (g *gate) run(c Combined, n int) (*failure, string) {
	if n < len(g.runs[c.Tree]) {
		return g.runs[c.Tree][n], ""
	}
	var check Check
	if g.err == nil {
		check, g.err = g.bench.Verify(c.Commit, n)
	}
	if check.OK || g.err != nil {
		g.flaky = append(g.flaky, g.runs[c.Tree]...)
		delete(g.runs, c.Tree)
		return nil, check.Commit
	}
	f := readFailure(c.Tree, check.Output)
	g.runs[c.Tree] = append(g.runs[c.Tree], f)
	for _, p := range f.named(g.parts) {
		p.timesNamed++
	}
	return f, ""
}

// try merges the parts if they pass or fail only as the head does, and otherwise returns their latest failure.
func (g *gate) try(parts []*Part) *failure { return g.test(parts, func(*failure) bool { return true }) }

// insist is try, repeated until the failure cannot be put down to chance.
func (g *gate) insist(parts []*Part) *failure { return g.test(parts, g.believed) }

func (g *gate) test(parts []*Part, enough func(*failure) bool) *failure {
	if len(parts) == 0 {
		return nil
	}
	c, fit := g.combine(parts)
	if len(fit) == 0 {
		return nil
	}
	for n := max(0, len(g.runs[c.Tree])-1); ; n++ {
		f, passed := g.run(c, n)
		if f == nil || g.failsAsBefore(f, fit) {
			g.accept(cmp.Or(passed, c.Commit), fit)
			g.HeadFails = f != nil
			return nil
		}
		if enough(f) {
			if len(parts) == 1 {
				parts[0].alone, parts[0].Failure = f, f.output
			}
			return f
		}
	}
}

// believed reports whether a failure has been seen often enough: on its tree or, if it is in a part's file, on any.
func (g *gate) believed(f *failure) bool {
	same := func(other *failure) bool { return other.shows(f) }
	if g.certain(f) || slices.ContainsFunc(g.flaky, same) {
		return g.certain(f)
	}
	runs := g.runs[f.tree]
	if len(f.named(g.parts)) > 0 {
		runs = slices.Concat(slices.Collect(maps.Values(g.runs))...)
	}
	return len(slices.DeleteFunc(slices.Clone(runs), func(other *failure) bool { return !same(other) })) >= runsToBelieve
}

// certain reports whether a tree has failed too often even for a flaky test.
func (g *gate) certain(f *failure) bool { return len(g.runs[f.tree]) >= runsIfFlaky }

// likely is a lower bar than believed, for steering the search. Chance seldom breaks the files of several
// parts, or the file of a suspect that has been left out.
func (g *gate) likely(f *failure, parts []*Part) bool {
	named := f.named(g.left())
	return g.believed(f) || len(sharing(named, f.filesOf)) > 1 || slices.ContainsFunc(without(named, parts), func(p *Part) bool { return p.timesNamed > 1 })
}

// probe is try, repeated until the failure is likely to be real.
func (g *gate) probe(parts []*Part) *failure {
	return g.test(parts, func(f *failure) bool { return g.likely(f, parts) })
}

// place merges as many of the parts as pass.
func (g *gate) place(parts []*Part) {
	for f := g.try(parts); f != nil; {
		g.split(parts, f)
		// What is left makes the same tree again. If that fails otherwise now, chance had misled the search.
		parts = unmerged(parts)
		again := g.probe(parts)
		if again == nil || again.shows(f) || g.certain(again) {
			return
		}
		f = again
	}
}

// split looks for subsets of failing parts that pass.
func (g *gate) split(parts []*Part, f *failure) {
	switch suspects := f.suspects(parts); {
	case len(parts) == 1:
	case g.skipTied(parts, f):
	case len(suspects) > 0:
		if g.try(without(parts, suspects)) != nil {
			g.tryAlikeSuspects(parts, suspects)
		}
		g.place(without(unmerged(parts), suspects))
		if !g.shallow {
			g.clear(unmerged(suspects), f)
		}
	case g.shallow && len(f.named(g.left())) > 0: // they need a suspect that was left out
	default:
		if again := g.probe(parts); again == nil || !again.shows(f) {
			return
		}
		culprit := g.findCulprit(parts, f)
		g.place(without(unmerged(parts), culprit))
		g.place(culprit)
	}
}

// clear merges the suspects that are innocent: that only share a file with a culprit, or whose files one breaks.
// It tries them by halves, and gives up on a half in which each breaks a file of its own.
func (g *gate) clear(suspects []*Part, f *failure) {
	for _, group := range sharing(suspects, f.filesOf) {
		for _, p := range group {
			p.sharesFile = p.sharesFile || len(group) > 1
		}
	}
	doubtful := filter(suspects, func(p *Part) bool { return !p.breaksOwnFile || p.sharesFile })
	halves := [][]*Part{doubtful}
	if len(doubtful) == len(suspects) {
		halves = [][]*Part{suspects[:len(suspects)/2], suspects[len(suspects)/2:]}
	}
	for _, half := range halves {
		own := g.try(half)
		if own != nil && (len(half) == 1 || !own.breaksEach(half) || slices.ContainsFunc(half, func(p *Part) bool { return p.sharesFile })) {
			g.place(half)
		}
	}
}

// trace bisects for the part that brings a failure about, and merges the halves that pass on the way.
// A half that fails in another way may only lack the other half, and is not the one.
func (g *gate) trace(parts []*Part, f *failure) []*Part {
	for len(parts) > 1 {
		first, second := parts[:len(parts)/2], parts[len(parts)/2:]
		switch other := g.try(first); {
		case other == nil:
			parts = second
		case other.shows(f), other.mayHide() && len(other.named(without(g.left(), first))) > len(other.named(first)):
			parts = first
		default:
			for _, p := range first {
				p.breaksOwnFile = other.breaksEach(first)
			}
			parts = second
		}
	}
	return parts
}

// findCulprit returns the part without which a failure is gone, or else the best guess.
func (g *gate) findCulprit(parts []*Part, f *failure) (culprit []*Part) {
	for candidates, guess := parts, 1; len(candidates) > 0; guess++ {
		culprit = g.trace(candidates, f)
		if still := g.try(without(unmerged(parts), culprit)); still == nil || f.key == "" || !still.shows(f) || guess == mostGuesses {
			break
		}
		candidates = without(unmerged(candidates), culprit)
	}
	culprit[0].suspected = true
	return culprit
}

// regroup looks among those that are left for coupled parts that the search has torn apart: because
// chance misled it, or it suspected one that only shares a file with a culprit, or it could not trace the failure.
func (g *gate) regroup(all []*Part) {
	parts := unmerged(all)
	f := g.insist(parts)
	if f == nil || g.shallow || len(parts) < 2 || f.breaksEach(parts) {
		return
	}
	suspects := f.named(parts)
	if len(parts) < len(all) { // with fewer parts, failures say more
		g.insist(without(parts, suspects))
		g.place(unmerged(parts))
	}
	culprits := filter(suspects, func(p *Part) bool { return p.alone != nil && f.shows(p.alone) })
	if len(culprits) > 0 && len(culprits) < len(suspects) {
		g.place(without(unmerged(parts), culprits))
	}
	if len(suspects) == 0 && len(parts) <= mostLeftOut && !g.explained(f, parts, true) {
		for i := 0; i < len(parts) && g.probe(without(parts, parts[i:i+1])) != nil; i++ {
		}
	}
	if len(unmerged(parts)) < len(parts) {
		g.regroup(parts)
	}
}
