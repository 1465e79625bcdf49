package gate

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var batches = flag.Int("batches", 400, "how many batches TestSimulation makes for each row")

// change is a simulated thread. It writes the file fID.go, and perhaps shares another with a rival or a neighbour.
type change struct {
	*Part
	bad   bool
	api   *change // whose API it calls: it passes only with that change, and that only with it
	rival *change // with which it conflicts
}

// world is a Bench with no repository. A commit is a list of changes' numbers, with a "+" on those that are mended.
type world struct {
	random  *rand.Rand
	changes []*change
	flakes  float64
	unnamed bool    // failures name no file
	mends   float64 // the chance that a repair that is shown the fault mends it

	results       map[string][]Check
	runs, repairs int
}

func (w *world) add(c change, agent bool) *change {
	id := fmt.Sprint(len(w.changes))
	c.Part = &Part{ID: id, Files: []string{"f" + id + ".go"}, Repairable: agent}
	w.changes = append(w.changes, &c)
	return &c
}

func (w *world) coupled(n, typo int, agent bool) {
	api := w.add(change{}, agent)
	for i := 1; i < n; i++ {
		w.add(change{api: api, bad: i == typo}, agent)
	}
}

func (w *world) parts() (parts []*Part) {
	for _, c := range w.changes {
		parts = append(parts, c.Part)
	}
	return parts
}

func (w *world) of(p *Part) *change {
	n, _ := strconv.Atoi(p.ID)
	return w.changes[n]
}

func holds(commit string, c *change) (merged, mended bool) {
	words := strings.Fields(commit)
	mended = slices.Contains(words, c.ID+"+")
	return mended || slices.Contains(words, c.ID), mended
}

func (w *world) Combine(head string, parts []*Part) (Combined, error) {
	c := Combined{Commit: head, Conflicts: map[*Part]*Conflict{}}
	for _, p := range parts {
		resolved := p.Patch != nil && p.Patch.Resolves != nil
		if rival := w.of(p).rival; rival != nil && !resolved {
			if merged, _ := holds(c.Commit, rival); merged {
				c.Conflicts[p] = &Conflict{Files: p.Files[1:]}
				continue
			}
		}
		c.Commit += " " + p.ID
		if slices.ContainsFunc(parts, func(q *Part) bool { return q.Patch != nil && slices.Contains(strings.Fields(q.Patch.To), p.ID) }) {
			c.Commit += "+"
		}
	}
	c.Tree = treeOf(c.Commit)
	return c, nil
}

func treeOf(commit string) string {
	return strings.Join(slices.Sorted(slices.Values(strings.Fields(commit))), " ")
}

// errors returns what a compiler would say of a commit: at most ten lines.
func (w *world) errors(commit string) (lines []string) {
	for _, c := range w.changes {
		merged, mended := holds(commit, c)
		problem := ""
		if c.api != nil {
			if api, _ := holds(commit, c.api); api != merged {
				problem = fmt.Sprint("wrong arguments for Call", c.api.ID, ", which is new: ", api)
			}
		}
		if merged && c.bad && !mended {
			problem = "undefined: typo"
		}
		if problem != "" && w.unnamed {
			lines = append(lines, fmt.Sprintf("FAIL: case %s: %s", c.ID, problem))
		} else if problem != "" {
			lines = append(lines, fmt.Sprintf("./%s:%d:2: %s", c.Files[len(c.Files)-1], 1+w.random.IntN(99), problem))
		}
	}
	return lines[:min(len(lines), 10)]
}

func (w *world) Verify(commit string, n int) (Check, error) {
	tree := treeOf(commit)
	if i := slices.IndexFunc(w.results[tree], func(c Check) bool { return c.OK }); i >= 0 {
		n = min(n, i)
	}
	if n >= len(w.results[tree]) {
		w.runs++
		lines := w.errors(commit)
		if lines == nil && w.random.Float64() < w.flakes {
			// One flaky test is in a file that no thread has changed, and another in the first thread's.
			lines = []string{[]string{"clock_test.go:9: timed out", "f0.go:9: connection refused"}[w.random.IntN(2)]}
		}
		w.results[tree] = append(w.results[tree], Check{OK: lines == nil, Output: strings.Join(lines, "\n")})
	}
	check := w.results[tree][n]
	check.Commit = commit
	return check, nil
}

func (w *world) Repair(repairs []Repair) (results []Repaired, err error) {
	for _, r := range repairs {
		w.repairs++
		patch := &Patch{By: "repair"}
		for _, p := range r.Parts {
			if strings.Contains(r.Failure, "undefined: typo") && w.random.Float64() < w.mends {
				patch.To += " " + p.ID
			}
		}
		results = append(results, Repaired{Patch: patch})
	}
	return results, nil
}

// Words gives an API and its callers its name. Every third change also has a word that errors hold by chance.
func (w *world) Words([]*Part) (map[*Part][]string, error) {
	words := map[*Part][]string{}
	for i, c := range w.changes {
		if words[c.Part] = []string{"Call" + cmp.Or(c.api, c).ID}; i%3 == 0 {
			words[c.Part] = append(words[c.Part], "wrong")
		}
	}
	return words, nil
}

func (*world) Paid(string, *Part) (bool, error) { return false, nil }

func newWorld(seed uint64) *world {
	return &world{random: rand.New(rand.NewPCG(seed, 1)), results: map[string][]Check{}, mends: 1}
}

// run is a run's start, and then one batch.
func (w *world) run(t *testing.T, together bool) Outcome {
	t.Helper()
	_, _ = w.Verify("", 0)
	out, err := Run(w, "", w.parts(), together)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (w *world) merged() int { return len(w.changes) - len(unmerged(w.parts())) }

func TestBudgets(t *testing.T) {
	for typo := 1; typo < 13; typo++ {
		for seed := range uint64(13) {
			fresh := func(agents bool) *world {
				w := newWorld(seed)
				w.coupled(13, typo, agents)
				return w
			}
			shuffled := func(w *world) []*Part { return slices.Concat(w.parts()[seed:], w.parts()[:seed]) }
			run := func(w *world) Outcome {
				_, _ = w.Verify("", 0)
				out, _ := Run(w, "", shuffled(w), false)
				return out
			}
			w := fresh(true)
			if run(w); w.merged() != 13 || w.repairs != 1 || w.runs > 6 {
				t.Errorf("agents, typo in %d, from %d: %d merged, %d repairs, %d runs", typo, seed, w.merged(), w.repairs, w.runs)
			}
			w = fresh(false)
			if out := run(w); w.merged() != 0 || len(out.Together) != 13 || w.runs > 12 {
				t.Errorf("commands, typo in %d, from %d: %d merged, %d together, %d runs", typo, seed, w.merged(), len(out.Together), w.runs)
			}
		}
	}
	for place := range 10 {
		for _, unnamed := range []bool{false, true} {
			w := newWorld(0)
			w.unnamed = unnamed
			w.coupled(9, 0, false)
			bad := w.add(change{bad: true}, false)
			_, _ = w.Verify("", 0)
			out, _ := Run(w, "", slices.Insert(w.parts()[:9], place, bad.Part), false)
			if w.merged() != 9 || bad.Merged || out.Failing != "" || w.runs > 8 {
				t.Errorf("a bad thread at %d beside 9 coupled, unnamed %v: %d merged, %d runs", place, unnamed, w.merged(), w.runs)
			}
		}
	}
}

func TestTogetherMergesAllOrNone(t *testing.T) {
	for _, agents := range []bool{false, true} {
		w := newWorld(0)
		w.add(change{}, agents)
		w.add(change{bad: true}, agents)
		if out := w.run(t, true); agents != (w.merged() == 2) || agents == (len(out.Together) == 2) || w.merged() == 1 {
			t.Errorf("agents %v: %d merged, %d fail together", agents, w.merged(), len(out.Together))
		}
	}
}

// randomWorld mixes independent, coupled, conflicting and bad threads. It returns how many good ones could merge unrepaired.
func randomWorld(seed uint64, agents bool) (w *world, good func(commit string) (merged, could int)) {
	w = newWorld(seed)
	w.flakes, w.mends = w.random.Float64()*0.1, 0.8
	var able [][]*change // each counts once if any of it is merged
	for size := 2 + w.random.IntN(29); len(w.changes) < size; {
		first := len(w.changes)
		switch kind := w.random.IntN(100); {
		case kind < 65:
			able = append(able, []*change{w.add(change{}, agents)})
		case kind < 73:
			w.add(change{bad: true}, agents)
		case kind < 76: // in a file that a good thread has changed too
			if bad := w.add(change{bad: true}, agents); first > 0 {
				bad.Files = append(bad.Files, w.changes[w.random.IntN(first)].Files[0])
			}
		case kind < 84:
			a, b := w.add(change{}, agents), w.add(change{}, agents)
			a.rival, b.rival, a.Files, b.Files = b, a, append(a.Files, "s"+a.ID+".go"), append(b.Files, "s"+a.ID+".go")
			able = append(able, []*change{a, b})
		case kind < 96:
			w.coupled(2+w.random.IntN(7), 0, agents)
			able = slices.AppendSeq(able, slices.Chunk(w.changes[first:], 1))
		default:
			n := 2 + w.random.IntN(7)
			w.coupled(n, 1+w.random.IntN(n-1), agents)
		}
	}
	return w, func(commit string) (merged, could int) {
		for _, either := range able {
			if slices.ContainsFunc(either, func(c *change) bool { in, _ := holds(commit, c); return in }) {
				merged++
			}
		}
		return merged, len(able)
	}
}

// repairEach gives each rejected thread one repair on the head, as both baselines do.
func (w *world) repairEach(head string, rejected []*Part) string {
	for _, p := range filter(rejected, func(p *Part) bool { return p.Repairable }) {
		c, _ := w.Combine(head, []*Part{p})
		r := Repair{Parts: []*Part{p}, Conflict: c.Conflicts[p] != nil}
		if !r.Conflict {
			check, _ := w.Verify(c.Commit, 0)
			if r.Failure = check.Output; check.OK {
				head = c.Commit
				continue
			}
		}
		results, _ := w.Repair([]Repair{r})
		if p.Patch = results[0].Patch; r.Conflict {
			p.Patch.Resolves = r.Parts
		}
		c, _ = w.Combine(head, []*Part{p})
		if check, _ := w.Verify(c.Commit, 0); check.OK {
			head = c.Commit
		}
	}
	return head
}

func (w *world) passes(head string, parts []*Part) (Combined, bool) {
	c, _ := w.Combine(head, parts)
	check, _ := w.Verify(c.Commit, 0)
	return c, check.OK
}

func oneAtATime(w *world, parts []*Part) (head string) {
	var rejected []*Part
	for _, p := range parts {
		if c, ok := w.passes(head, []*Part{p}); ok && c.Conflicts[p] == nil {
			head = c.Commit
		} else {
			rejected = append(rejected, p)
		}
	}
	return w.repairEach(head, rejected)
}

// byPrefix rejects the first thread whose merge breaks verify, and goes on after it.
func byPrefix(w *world, parts []*Part) (head string) {
	var rejected []*Part
	for len(parts) > 0 {
		good, bad := 0, len(parts)
		if _, ok := w.passes(head, parts); ok {
			good = bad
		}
		for bad-good > 1 {
			if _, ok := w.passes(head, parts[:(good+bad)/2]); ok {
				good = (good + bad) / 2
			} else {
				bad = (good + bad) / 2
			}
		}
		c, _ := w.Combine(head, parts[:good])
		rejected = slices.Concat(rejected, filter(parts[:good], func(p *Part) bool { return c.Conflicts[p] != nil }), parts[good:bad])
		head, parts = c.Commit, parts[bad:]
	}
	return w.repairEach(head, rejected)
}

// With -v it prints the table in docs/benchmarks.md.
func TestSimulation(t *testing.T) {
	for _, row := range []struct {
		name            string
		agents, unnamed bool
		least           float64
	}{{"commands", false, false, 99}, {"agents", true, false, 99}, {"commands, no file named", false, true, 90}, {"agents, no file named", true, true, 90}} {
		for i, method := range []string{"swarm", "bisection by prefix", "one at a time"} {
			var merged, could, runs, repairs int
			for seed := range uint64(*batches) {
				w, good := randomWorld(seed, row.agents)
				w.unnamed = row.unnamed
				parts := w.parts()
				w.random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
				head := []func(*world, []*Part) string{func(w *world, parts []*Part) string {
					_, _ = w.Verify("", 0)
					out, err := Run(w, "", parts, false)
					if err != nil {
						t.Fatal(err)
					}
					for _, p := range parts {
						if in, _ := holds(out.Head, w.of(p)); in != p.Merged || !in && p.Conflict == nil && p.Failure == "" {
							t.Errorf("%s, seed %d: part %s is in the head: %v, and says %+v", row.name, seed, p.ID, in, p)
						}
					}
					if out.HeadFails && w.errors(out.Head) != nil {
						return "" // a head that is said to fail does not land
					}
					return out.Head
				}, byPrefix, oneAtATime}[i](w, parts)
				if errors := w.errors(head); errors != nil {
					t.Fatalf("%s by %s, seed %d: a failing tree was let through: %s", row.name, method, seed, errors)
				}
				m, c := good(head)
				merged, could, runs, repairs = merged+m, could+c, runs+w.runs, repairs+w.repairs
			}
			share, n := 100*float64(merged)/float64(could), float64(*batches)
			t.Logf("| %s | %s | %.1f%% | %.1f | %.2f |", row.name, method, share, float64(runs)/n, float64(repairs)/n)
			if i == 0 && share < row.least {
				t.Errorf("%s: %.1f%% of the good threads merged, want %v%%", row.name, share, row.least)
			}
		}
	}
}
