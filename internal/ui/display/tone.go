package display

import (
	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// Tone is how a view colours a state.
type Tone string

// The tones.
const (
	Idle   Tone = "idle"
	Active Tone = "active"
	Good   Tone = "good"
	Warn   Tone = "warn"
	Bad    Tone = "bad"
)

// ToneOf is the tone of a run's status.
func ToneOf(s event.Status) Tone {
	switch s {
	case Running:
		return Active
	case event.Done:
		return Good
	case event.Errored, Killed:
		return Bad
	default:
		return Warn
	}
}

// Style is the tone on a terminal.
func (t Tone) Style() format.Style {
	switch t {
	case Active:
		return format.Cyan
	case Good:
		return format.Green
	case Warn:
		return format.Yellow
	case Bad:
		return format.Red
	default:
		return format.Faint
	}
}
