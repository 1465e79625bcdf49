package budget

import (
	"context"

	"swarm/protocol/event"
)

// Logged returns a meter that emits an event.Usage to sink for each call that used anything.
func Logged(meter Meter, sink event.Sink) Meter { return loggedMeter{meter, sink} }

type loggedMeter struct {
	Meter
	sink event.Sink
}

func (m loggedMeter) Reserve(ctx context.Context, worst Estimate) (Hold, error) {
	h, err := m.Meter.Reserve(ctx, worst)
	if err != nil {
		return nil, err
	}
	return loggedHold{h, m.sink}, nil
}

type loggedHold struct {
	Hold
	sink event.Sink
}

func (h loggedHold) Settle(used event.Usage) {
	if used != (event.Usage{}) {
		h.sink.Emit(&used)
	}
	h.Hold.Settle(used)
}
