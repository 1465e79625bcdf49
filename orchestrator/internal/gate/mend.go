package gate

import (
	"slices"
)

// mostReruns bounds how often a command runs again because the tree that it ran on did not pass.
const mostReruns = 3

// mend has some of the parts that are left repaired, and reports whether that is worth another search.
// Conflicts come first, since a tree that lacks a part fails for the wrong reason.
func (g *gate) mend() bool {
	left := g.left()
	if len(left) == 0 || g.err != nil {
		return false
	}
	c, fit := g.combine(left)
	if g.reusePaid(left) || g.rerun(c, fit) || g.resolve(c, fit) {
		return true
	}
	if !slices.ContainsFunc(fit, func(p *Part) bool { return p.Repairable || p.Patch != nil }) || g.together && len(c.Conflicts) > 0 {
		return false
	}
	f := g.insist(fit)
	if f == nil {
		return true
	}
	return g.repair(g.repairsFor(f, fit)) || g.dropPatches(f, fit)
}

// reusePaid takes up a repair that an earlier attempt made for one part alone.
func (g *gate) reusePaid(left []*Part) bool {
	for _, p := range left {
		paid := false
		if p.Repairable && !g.together && g.err == nil {
			paid, g.err = g.bench.Paid(g.Head, p)
		}
		if !paid {
			continue
		}
		if _, fit := g.combine([]*Part{p}); len(fit) == 0 {
			return g.repair([]Repair{{Parts: []*Part{p}, Conflict: true}})
		}
		f := g.insist([]*Part{p})
		return f == nil || g.repair([]Repair{{Parts: []*Part{p}, With: []*Part{p}, Failure: f.output}})
	}
	return false
}

// beneath returns the parts to resolve a conflict on top of: none if it is with the head, since those that are left may be broken.
func (g *gate) beneath(p *Part, fit []*Part) []*Part {
	if alone, _ := g.combine([]*Part{p}); alone.Conflicts[p] != nil && !g.together {
		return nil
	}
	return fit
}

// rerun runs conflicting commands again, each on top of the one before.
func (g *gate) rerun(c Combined, fit []*Part) (any bool) {
	var done []*Part
	for _, p := range g.left() {
		if c.Conflicts[p] == nil || !p.Rerun || p.reruns == mostReruns || p.RepairProblem != "" {
			continue
		}
		p.reruns++
		with := without(g.parts, without(g.parts, slices.Concat(g.beneath(p, fit), done))) // in their order
		if any = g.repair([]Repair{{Parts: []*Part{p}, With: with, Conflict: true}}) || any; p.Patch != nil {
			done = append(done, p)
		}
	}
	return any
}

// resolve has the agents' conflicts repaired: by one agent for all that are in the same files.
func (g *gate) resolve(c Combined, fit []*Part) bool {
	conflicting := filter(g.left(), func(p *Part) bool { return c.Conflicts[p] != nil && p.Repairable })
	var repairs []Repair
	for _, group := range sharing(conflicting, func(p *Part) []string { return c.Conflicts[p].Files }) {
		repairs = append(repairs, Repair{Parts: group, With: g.beneath(group[0], fit), Conflict: true, Failure: group[0].Failure})
	}
	return g.repair(repairs)
}

// repairsFor shares out a failure of the parts: one repair for each set of files in which it places errors.
func (g *gate) repairsFor(f *failure, parts []*Part) (repairs []Repair) {
	repairable := func(p *Part) bool { return p.Repairable }
	if suspects := f.suspects(parts); len(suspects) > 0 {
		groups := f.byError(filter(suspects, repairable))
		if groups == nil {
			groups = sharing(filter(suspects, repairable), f.filesOf)
		}
		// Where most of a coupled change uses one name, errors about it have one cause, such as a slip where it is declared.
		if name, tied := g.tie(f, parts); len(suspects) < len(parts) && len(tied) > max(2, len(parts)/2) {
			groups = f.joinAbout(name, groups)
		}
		for _, group := range groups {
			repairs = append(repairs, Repair{Parts: group, With: parts, Failure: f.output, Shared: len(groups) > 1})
		}
		return repairs
	}
	if g.explained(f, parts, true) {
		for _, p := range filter(parts, repairable) {
			repairs = append(repairs, Repair{Parts: []*Part{p}, With: []*Part{p}, Failure: p.alone.output})
		}
		return repairs
	}
	// Nothing says whose fault it is, so one repair gets it all.
	if all := filter(parts, repairable); len(all) > 0 && !slices.ContainsFunc(parts, func(p *Part) bool { return p.RepairProblem != "" }) {
		likely := filter(all, func(p *Part) bool { return p.suspected })
		repairs = append(repairs, Repair{Parts: slices.Concat(likely, without(all, likely)), With: parts, Failure: f.output})
	}
	return repairs
}

// repair has the repairs made, and reports whether there were any.
func (g *gate) repair(repairs []Repair) bool {
	if len(repairs) == 0 || g.err != nil {
		return false
	}
	for i := range repairs {
		repairs[i].Head = g.Head
	}
	var results []Repaired
	results, g.err = g.bench.Repair(repairs)
	for i, result := range results {
		r := repairs[i]
		for _, p := range r.Parts {
			p.Repairable, p.RepairProblem = false, result.Problem
			if result.Patch != nil && (r.Conflict || p == r.Parts[0]) {
				p.Patch, p.alone, p.timesNamed, p.breaksOwnFile = result.Patch, nil, 0, false
			}
		}
		if result.Patch != nil && r.Conflict {
			result.Patch.Resolves = r.Parts
		}
	}
	return true
}

// dropPatches takes back the repairs whose parts still fail, and reports whether there were any.
// Parts that fail for another's fault keep theirs.
func (g *gate) dropPatches(f *failure, parts []*Part) (any bool) {
	suspects := f.suspects(parts)
	for _, p := range parts {
		if p.Patch == nil || p.Patch.By == "" || len(suspects) > 0 && !slices.Contains(suspects, p) || g.shallow && len(parts) > 1 {
			continue
		}
		p.Patch, p.alone, p.RepairProblem, any = nil, nil, "verify fails on it:\n"+f.output, true
		if p.Conflict != nil {
			p.Failure = ""
		}
	}
	return any
}

// sharing sorts parts into groups, so that two with a file in common are in the same.
func sharing(parts []*Part, files func(*Part) []string) (groups [][]*Part) {
	for len(parts) > 0 {
		group, held := parts[:1:1], slices.Clone(files(parts[0]))
		for grew := true; grew; {
			parts = without(parts, group)
			more := filter(parts, func(p *Part) bool {
				return slices.ContainsFunc(files(p), func(name string) bool { return slices.Contains(held, name) })
			})
			for _, p := range more {
				group, held = append(group, p), append(held, files(p)...)
			}
			grew = len(more) > 0
		}
		groups = append(groups, group)
	}
	return groups
}
