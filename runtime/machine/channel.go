package machine

import (
	"reflect"
	"slices"
	"time"
)

func carriesTimes(channel reflect.Value) bool {
	return channel.IsValid() && channel.Type().Elem() == reflect.TypeFor[time.Time]()
}

// Receive is the receive operator.
func (m *Machine) Receive(channel reflect.Value) (reflect.Value, bool) {
	if carriesTimes(channel) {
		m.Timers.listeners.Add(1)
		defer m.Timers.listeners.Add(-1)
	}
	return channel.Recv()
}

// Select is the select statement.
func (m *Machine) Select(cases []reflect.SelectCase) (chosen int, received reflect.Value, ok bool) {
	if slices.ContainsFunc(cases, func(c reflect.SelectCase) bool { return carriesTimes(c.Chan) }) {
		m.Timers.listeners.Add(1)
		defer m.Timers.listeners.Add(-1)
	}
	return reflect.Select(cases)
}
