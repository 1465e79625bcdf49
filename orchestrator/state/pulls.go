package state

import (
	"cmp"
	"maps"
	"slices"

	"swarm/protocol/event"
)

// Pulls is what a run has sent to a forge.
type Pulls struct {
	// Latest is the last publishing, finished or not, or nil.
	Latest *event.Published

	byBranch map[string]Pull
}

// A Pull is all that is known of one branch on the forge.
type Pull struct {
	event.Pull
	// Changes holds the Change of each commit that swarm may have pushed there. Any other is someone else's.
	Changes map[string]string
	// Withdrawn is set if swarm has closed the request, and so may open it again.
	Withdrawn bool
}

// All returns a copy of every one that the run has had, by branch.
func (p *Pulls) All() map[string]Pull { return maps.Clone(p.byBranch) }

// InOrder returns them all, sorted by branch.
func (p *Pulls) InOrder() (pulls []event.Pull) {
	for _, branch := range slices.Sorted(maps.Keys(p.byBranch)) {
		pulls = append(pulls, p.byBranch[branch].Pull)
	}
	return pulls
}

// Options adds to the given options those of the last publishing. A MaxFiles below 0 lifts that limit.
func (p *Pulls) Options(given, ofRun *event.PullOptions) *event.PullOptions {
	o, before := *cmp.Or(given, &event.PullOptions{}), cmp.Or(ofRun, &event.PullOptions{})
	if p.Latest != nil {
		before = &p.Latest.Options
	}
	o.Split, o.MaxFiles, o.Base, o.Forge = cmp.Or(o.Split, before.Split), cmp.Or(o.MaxFiles, before.MaxFiles), cmp.Or(o.Base, before.Base), cmp.Or(o.Forge, before.Forge)
	o.Draft, o.Labels = o.Draft || before.Draft, slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Labels, o.Labels))))
	return &o
}

// hold reports whether all of a result has gone out, in requests that may since have been merged.
func (p *Pulls) hold(result string) bool {
	has := func(pull event.Pull) bool { return pull.To == result && pull.Said != "" && pull.Problem == "" }
	return slices.ContainsFunc(p.InOrder(), has) && !slices.ContainsFunc(p.Latest.Pulls, func(pull event.Pull) bool { return !has(pull) })
}

func (p *Pulls) apply(body event.Body, result *event.Result) {
	switch b := body.(type) {
	case *event.Publishing:
		p.note((*event.Published)(b))
	case *event.Published:
		if p.note(b); result != nil && len(b.Pulls) > 0 && !slices.ContainsFunc(b.Pulls, func(p event.Pull) bool { return p.Problem != "" }) {
			result.Pulls, result.NotLanded, result.Next = b.Pulls, "", Next{Action: Follow}.Command(result.Run)
		}
	case *event.Withdrawn:
		if pull, known := p.byBranch[b.Branch]; known {
			pull.Withdrawn, pull.Number, pull.URL = true, b.Number, b.URL
			p.byBranch[b.Branch] = pull
		}
	}
}

func (p *Pulls) note(b *event.Published) {
	if p.Latest = b; p.byBranch == nil {
		p.byBranch = map[string]Pull{}
	}
	for _, now := range b.Pulls {
		changes := map[string]string{now.Commit: now.Change}
		maps.Copy(changes, p.byBranch[now.Branch].Changes)
		p.byBranch[now.Branch] = Pull{Pull: now, Changes: changes}
	}
}
