package state

import (
	"swarm/internal/event"
	"swarm/internal/ui/text"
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
func (t Tone) Style() text.Style {
	switch t {
	case Active:
		return text.Cyan
	case Good:
		return text.Green
	case Warn:
		return text.Yellow
	case Bad:
		return text.Red
	default:
		return text.Faint
	}
}
