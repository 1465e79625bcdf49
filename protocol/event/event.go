// Package event defines what a run's log holds.
//
// A run is one append-only sequence of events. Resume, --json, the terminal
// view, `swarm show` and the report all read that sequence and keep no state
// of their own. Each attempt at a run (the first, and every resume) opens with
// a Meta and closes with a Result.
//
// Logs outlive releases: add fields and types freely, but never rename one or
// change its meaning without a new Schema and a migration.
package event

import (
	"fmt"
	"slices"
	"time"

	"swarm/protocol"
)

// Schema is the version of the log's format and of --json.
const Schema = "swarm/1"

// Body is a pointer to one of this package's event structs.
type Body interface {
	Type() string
}

// Event is one line of the log.
type Event struct {
	Time time.Time
	// Thread is the ID of the thread that the event is about, or "".
	Thread string
	Body   Body
}

// Sink takes the events of one run or one thread, from any goroutine.
type Sink interface {
	// Emit appends an event. The caller must not change it afterwards.
	Emit(Body)
	// Sync returns once all events so far are on disk, or says why one is not.
	Sync() error
}

// LogOnly reports whether b is in the log for the sake of resume and undo alone, so that no view shows it.
func LogOnly(b Body) bool {
	switch b.(type) {
	case *AgentStep, *Reserved, *Released, *Landing, *QueryReplayed, *ShellFinished, *Mistake, *BatchCall, *RemoteQueued, *RemoteState, *RemoteEnded:
		return true
	}
	return false
}

type header struct {
	Type   string    `json:"type"`
	Time   time.Time `json:"time"`
	Thread string    `json:"thread,omitzero"`
}

// Line returns the event as one flat JSON object and a newline.
func (e Event) Line() ([]byte, error) {
	return protocol.MarshalLine(header{e.Body.Type(), e.Time.UTC(), e.Thread}, e.Body)
}

// Decoder turns lines back into events.
type Decoder struct {
	types protocol.Types[Body]
}

// NewDecoder returns a decoder that knows every type of event.
func NewDecoder() *Decoder {
	return &Decoder{protocol.TypesOf(allBodies()...)}
}

// Decode is the inverse of Line. For a type that a later release added, Body is nil.
func (d *Decoder) Decode(line []byte) (Event, error) {
	var h header
	if err := protocol.Unmarshal(line, &h); err != nil {
		return Event{}, err
	}
	body, ok := d.types.New(h.Type)
	if ok {
		if err := protocol.Unmarshal(line, body); err != nil {
			return Event{}, fmt.Errorf("%s: %w", h.Type, err)
		}
	}
	return Event{Time: h.Time, Thread: h.Thread, Body: body}, nil
}

func allBodies() []Body {
	return slices.Concat(runBodies(), threadBodies(), agentBodies(), execBodies(), policyBodies(), loopBodies(), remoteBodies(), []Body{&ShellFinished{}})
}
