// Package format puts costs, times and colours into the forms that every view
// uses, and takes the secrets and the bulk out of events.
package format

import (
	"fmt"
	"time"

	"swarm/internal/text"
	"swarm/protocol/event"
)

// Duration writes d to two or three figures.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second && d%(100*time.Millisecond) != 0:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
}

// Dollars never rounds a cost down to nothing.
func Dollars(usd float64) string {
	switch {
	case usd == 0 || usd >= 0.01:
		return fmt.Sprintf("$%.2f", usd)
	case usd >= 0.0001:
		return fmt.Sprintf("$%.4f", usd)
	default:
		return "<$0.0001"
	}
}

// Cost is short, for a column: "$1.20", "~$1.20" for an estimate, or "unknown".
func Cost(u event.Usage) string {
	switch {
	case u.Unpriced:
		return "unknown"
	case u.Estimated:
		return "~" + Dollars(u.CostUSD)
	default:
		return Dollars(u.CostUSD)
	}
}

// Spend is the cost in full, with the tokens behind it.
func Spend(u event.Usage) string {
	if !Used(u) {
		return Dollars(0)
	}
	s := Cost(u)
	if u.Unpriced && u.CostUSD > 0 {
		s += ", at least " + Dollars(u.CostUSD)
	}
	if u.UncertainUSD >= 0.005 && !u.Unpriced {
		s += ", and up to " + Dollars(u.UncertainUSD) + " for calls whose bill never came"
	}
	s += " (" + text.Number(int(u.InputTokens)) + " tokens in, "
	if cached := Cached(u); cached != "" {
		s += cached + ", "
	}
	s += text.Number(int(u.OutputTokens)) + " out"
	if u.Estimated {
		s += "; estimated"
	}
	if u.Unpriced {
		s += "; a model has no known price"
	}
	return s + ")"
}

// Cached is the share of the input that came from the provider's cache, as "85% cached", or "" if none did.
func Cached(u event.Usage) string {
	if u.CachedTokens <= 0 || u.InputTokens <= 0 {
		return ""
	}
	return fmt.Sprintf("%d%% cached", 100*u.CachedTokens/u.InputTokens)
}

// Used reports whether u holds any call to a model.
func Used(u event.Usage) bool {
	return u.InputTokens > 0 || u.OutputTokens > 0 || u.CostUSD > 0 || u.Unpriced
}

// Commit shortens a commit's hash.
func Commit(hash string) string { return text.First(hash, 7) }
