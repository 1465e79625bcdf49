package budget

import (
	"context"

	"swarm/protocol/event"
)

// LogOnly returns a Hold that reserves nothing, and emits an event.Usage to sink if anything was used.
func LogOnly(sink event.Sink) Hold {
	return func(used event.Usage) {
		if used != (event.Usage{}) {
			sink.Emit(&used)
		}
	}
}

// Logged returns a meter that has each reservation on disk before it admits the call, and logs what the call used.
func Logged(b *Budget, sink event.Sink) Meter { return loggedMeter{Budget: b, sink: sink} }

type loggedMeter struct {
	*Budget
	sink   event.Sink
	thread *Thread
}

func (m loggedMeter) Reserve(ctx context.Context, worst Estimate) (Hold, error) {
	h, err := m.reserve(ctx, worst, m.thread)
	if err != nil {
		return nil, err
	}
	if h.waited && worst.Guessed && !h.admitted.Unpriced {
		if _, told := m.advised.LoadOrStore(worst.Model, true); !told {
			m.sink.Emit(&event.Notice{Text: "calls are waiting for room in the budget. " + noPrice(worst.Model)})
		}
	}
	if worst.Recorded {
		return func(used event.Usage) {
			used = m.charge(h, used)
			LogOnly(m.sink).Settle(used)
			m.settle(h, used)
		}, nil
	}
	call := m.logged.Add(1)
	hold := Hold(func(used event.Usage) {
		if used = m.charge(h, used); used == (event.Usage{}) {
			m.sink.Emit(&event.Released{Call: call})
		} else {
			used.Call = call
			m.sink.Emit(&used)
		}
		m.settle(h, used)
	})
	reserved := &event.Reserved{Call: call, Worst: h.admitted.Usage()}
	if h.admitted.Unpriced {
		reserved.IfPaidUSD = h.ifPaid()
	}
	m.sink.Emit(reserved)
	if err := m.sink.Sync(); err != nil {
		hold.Settle(event.Usage{})
		return nil, err
	}
	return hold, nil
}
