package runlog

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"swarm/protocol/event"
)

// Attempts print the same, other, less or more text, in pieces of any size. Reading gives back what each printed.
func TestRepeatedOutputReadsBackWhole(t *testing.T) {
	shortened := 0
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		words := func() string { return []string{"a", "a", "a", "aa", "b", "\xff"}[random.IntN(6)] }
		var printed, stored []event.Body
		read := func() (*repeats, []event.Body) {
			r, bodies := newRepeats(), []event.Body{}
			for _, body := range stored {
				copied := reflect.New(reflect.TypeOf(body).Elem())
				copied.Elem().Set(reflect.ValueOf(body).Elem())
				bodies = append(bodies, copied.Interface().(event.Body))
				r.restore(bodies[len(bodies)-1])
			}
			return r, bodies
		}
		for range 4 {
			attempt := []event.Body{&event.Meta{}}
			for range random.IntN(8) {
				attempt = append(attempt, []event.Body{
					&event.Output{Stream: "stdout", Text: words()},
					&event.Output{Stream: "stderr", Text: words()},
					&event.CellFinished{Cell: random.IntN(2), Output: words()},
				}[random.IntN(3)])
			}
			r, _ := read()
			for _, body := range attempt {
				short := r.shorten(body)
				if printed, stored = append(printed, body), append(stored, short); short != body {
					shortened++
				}
			}
		}
		if _, got := read(); !reflect.DeepEqual(got, printed) {
			t.Fatalf("seed %d: the log does not read back as it was written", seed)
		}
	}
	if shortened < 500 {
		t.Errorf("only %d repeats were left out", shortened)
	}
}
