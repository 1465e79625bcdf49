package event

import (
	"maps"
	"slices"
)

func (*Reserved) Type() string { return "reserved" }
func (*Released) Type() string { return "released" }

// Reserved is a model call that is about to be made. A Usage or a Released with the same Call closes it.
type Reserved struct {
	Call  int64 `json:"call"`
	Worst Usage `json:"worst"`
	// IfPaidUSD is the worst cost of a call to a local server that has not shown yet whether it reports one.
	IfPaidUSD float64 `json:"if_paid_usd,omitzero"`
}

// Released is a reserved call that cost nothing.
type Released struct {
	Call int64 `json:"call"`
}

// WriteOff returns the events that close the calls which a killed process left open. Each counts at its worst.
func WriteOff(events []Event) (closing []Event) {
	open := map[int64]Event{}
	for _, e := range events {
		switch b := e.Body.(type) {
		case *Reserved:
			worst := b.Worst
			worst.Call, e.Body = b.Call, &worst
			open[b.Call] = e
		case *Released:
			delete(open, b.Call)
		case *Usage:
			delete(open, b.Call)
		}
	}
	for _, call := range slices.Sorted(maps.Keys(open)) {
		e := open[call]
		e.Time = events[len(events)-1].Time // when the process was last heard of
		closing = append(closing, e)
	}
	return closing
}
