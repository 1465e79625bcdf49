package publish

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"swarm/internal/pathset"
	"swarm/orchestrator/internal/gate"
	"swarm/orchestrator/state"
)

// This file shares a result's files out among parts. Each file is in exactly one, so the
// parts add up to the result, and none conflicts with another.

// A part is some of the changed files.
type part struct {
	name  string // "" for a result that is not split
	files []string
	// joins names the parts that it is made of, if it is several.
	joins []string
}

// byFolder names a file's folder: the first below the one that holds all the files.
func byFolder(files []string) func(string) string {
	common := path.Dir(files[0])
	for _, file := range files {
		for common != "." && !strings.HasPrefix(file, common+"/") {
			common = path.Dir(common)
		}
	}
	return func(file string) string {
		first, _, nested := strings.Cut(strings.TrimPrefix(file, common+"/"), "/")
		if nested {
			return path.Join(common, first)
		}
		if common == "." {
			return "root"
		}
		return common
	}
}

func byOwners(owners map[string][]string) func(string) string {
	return func(file string) string {
		names := slices.Clone(owners[file])
		for i, name := range names {
			names[i] = strings.TrimLeft(name, "@")
		}
		return cmp.Or(strings.Join(names, ", "), "unowned")
	}
}

// byThread names the first of the threads that a file is tied to by the files that they share.
func byThread(threads []*state.Thread) func(string) string {
	first, tied := map[string]int{}, make([]int, len(threads))
	root := func(i int) int {
		for tied[i] != i {
			i = tied[i]
		}
		return i
	}
	for i, t := range threads {
		tied[i] = i
		for _, file := range t.FilesChanged {
			if other, seen := first[file]; seen {
				a, b := root(i), root(other)
				tied[max(a, b)] = min(a, b)
			} else {
				first[file] = i
			}
		}
	}
	return func(file string) string {
		if i, seen := first[file]; seen {
			return threads[root(i)].ID
		}
		return "rest" // a repair, a regenerated file, or the user's own commit
	}
}

// split sorts files into parts of at most so many, or for 0 of any size. former has the old path of each file that has moved.
func split(files []string, former map[string]string, name func(string) string, most int) (parts []part) {
	movedTo := map[string]string{}
	for to, from := range former {
		movedTo[from] = to
	}
	// Where a file has become a folder or the reverse, git cannot make the one change without the other.
	changed, bundles := pathset.Of(files), map[string][]string{}
	for _, file := range files {
		top := file
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			if changed[dir] {
				top = dir
			}
		}
		top = cmp.Or(movedTo[top], top) // half of a move would lose the file
		bundles[top] = append(bundles[top], file)
	}
	named := map[string][]part{}
	for _, top := range slices.Sorted(maps.Keys(bundles)) {
		own := named[name(top)]
		if len(own) == 0 || most > 0 && len(own[len(own)-1].files)+len(bundles[top]) > most {
			own = append(own, part{name: name(top)})
		}
		if named[name(top)] = own; len(own) > 1 {
			own[len(own)-1].name = strings.TrimSpace(fmt.Sprint(name(top), " ", len(own)))
		}
		own[len(own)-1].files = append(own[len(own)-1].files, bundles[top]...)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		parts = append(parts, named[name]...)
	}
	return parts
}

// A test says whether the base passes verify with these of the changed files. If not, it gives the output.
type test func(files []string) (passes bool, output string, err error)

// joiner joins parts until each passes. All of them together are known to.
type joiner struct {
	parts []part
	test  test
	err   error
	// group holds, for each part, the first of those that it is joined with.
	group []int
	// passing holds the groups that pass.
	passing map[int]bool
	// last is the group that a failing one has last turned out to need.
	last []int
}

// join returns parts that each pass, and that hold the same files as those given.
func join(parts []part, t test) ([]part, error) {
	j := &joiner{parts: parts, test: t, passing: map[int]bool{}}
	for i := range parts {
		j.group = append(j.group, i)
	}
	// A changed API fails in its callers' files, which says what it needs.
	for i := range parts {
		if j.group[i] == i {
			j.growByNames(i)
		}
	}
	// A caller of a new one fails only in its own.
	for i := range parts {
		if j.group[i] == i && !j.passing[i] {
			j.unite(append(j.needs(i), i))
		}
	}
	var joined []part
	for _, g := range j.groups() {
		p := part{name: parts[g].name, files: j.files([]int{g})}
		for i := range parts {
			if j.group[i] == g && len(p.files) > len(parts[g].files) {
				p.joins = append(p.joins, parts[i].name)
			}
		}
		joined = append(joined, p)
	}
	return joined, j.err
}

func (j *joiner) groups() []int { return slices.Compact(slices.Sorted(slices.Values(j.group))) }

func (j *joiner) others(than []int) []int {
	return slices.DeleteFunc(j.groups(), func(g int) bool { return slices.Contains(than, g) })
}

func (j *joiner) files(groups []int) (files []string) {
	for i, p := range j.parts {
		if slices.Contains(groups, j.group[i]) {
			files = append(files, p.files...)
		}
	}
	return slices.Sorted(slices.Values(files))
}

// try tests some groups together. After an error they all pass, so that the search ends.
func (j *joiner) try(groups ...int) (passes bool, output string) {
	if j.err == nil && len(j.others(groups)) > 0 {
		passes, output, j.err = j.test(j.files(groups))
		return passes || j.err != nil, output
	}
	return true, ""
}

func (j *joiner) unite(groups []int) {
	first := slices.Min(groups)
	for i, g := range j.group {
		if slices.Contains(groups, g) {
			j.group[i] = first
		}
	}
	j.passing[first], j.last = true, []int{first}
}

// growByNames joins a group with those whose files its failures name, if that makes it pass.
func (j *joiner) growByNames(g int) {
	for with := []int{g}; ; {
		passes, output := j.try(with...)
		if passes && len(with) == 1 {
			j.passing[g] = true
			return
		} else if passes {
			j.unite(with)
			return
		}
		named := slices.DeleteFunc(j.others(with), func(other int) bool { return !gate.Names(output, j.files([]int{other})) })
		if len(named) == 0 {
			return
		}
		with = append(with, named...)
	}
}

// needs returns few groups with which a failing one passes.
func (j *joiner) needs(g int) []int {
	others := j.others([]int{g})
	passing := slices.DeleteFunc(slices.Clone(others), func(other int) bool { return !j.passing[other] })
	for _, likely := range [][]int{j.last, passing, others} {
		if len(likely) == 0 {
			continue
		}
		if passes, _ := j.try(slices.Concat(likely, []int{g})...); passes {
			return j.fewest(g, likely)
		}
	}
	return others
}

// fewest drops halves of the groups, then quarters and so on, for as long as g passes with the rest.
func (j *joiner) fewest(g int, needed []int) []int {
	for size := (len(needed) + 1) / 2; len(needed) > 1; size = (size + 1) / 2 {
		for _, some := range slices.Collect(slices.Chunk(needed, size)) {
			rest := slices.DeleteFunc(slices.Clone(needed), func(other int) bool { return slices.Contains(some, other) })
			if len(rest) == 0 {
				continue
			}
			if passes, _ := j.try(slices.Concat(rest, []int{g})...); passes {
				needed = rest
			}
		}
		if size == 1 {
			break
		}
	}
	return needed
}
