package runlog

import "swarm/protocol/event"

// repeats keeps a resume from logging what an earlier attempt printed. It
// follows a log's events, takes such text out of those that are written, and
// puts it back in those that are read.
//
// A replayed thread's output is taken out too. It may be megabytes for each
// thread, so it is not kept here: the run's state, which has it, puts it back.
type repeats struct {
	streams map[string]*stream // of the plan, by name
	cells   map[cell]string
}

// stream is the latest text at each offset, over all attempts, and how far this attempt has come.
type stream struct {
	text []byte
	at   int
}

type cell struct {
	loop   string
	number int
}

func newRepeats() *repeats {
	return &repeats{streams: map[string]*stream{}, cells: map[cell]string{}}
}

// advance returns the text that earlier attempts printed where a stream's next n bytes go, and moves past them.
func (r *repeats) advance(name string, n int) (s *stream, earlier []byte) {
	if r.streams[name] == nil {
		r.streams[name] = &stream{}
	}
	s = r.streams[name]
	earlier = s.text[min(s.at, len(s.text)):min(s.at+n, len(s.text))]
	s.at += n
	return s, earlier
}

func (r *repeats) rewind() {
	for _, s := range r.streams {
		s.at = 0
	}
}

// shorten returns an event as it is to be written.
func (r *repeats) shorten(body event.Body) event.Body {
	switch b := body.(type) {
	case *event.Meta:
		r.rewind()
	case *event.Output:
		if _, earlier := r.advance(b.Stream, len(b.Text)); string(earlier) == b.Text {
			return &event.Output{Stream: b.Stream, Repeats: len(b.Text)}
		}
	case *event.CellFinished:
		earlier := r.cells[cell{b.Loop, b.Cell}]
		delete(r.cells, cell{b.Loop, b.Cell}) // a child loop may start over
		if earlier != "" && earlier == b.Output {
			short := *b
			short.Output, short.Repeats = "", true
			return &short
		}
	case *event.ThreadFinished:
		if b.Replayed {
			short := *b
			short.Output, short.Summary = "", ""
			return &short
		}
	}
	return body
}

// restore completes an event that has been read.
func (r *repeats) restore(body event.Body) {
	switch b := body.(type) {
	case *event.Meta:
		r.rewind()
	case *event.Output:
		s, earlier := r.advance(b.Stream, max(b.Repeats, len(b.Text)))
		if b.Repeats > 0 {
			b.Text, b.Repeats = string(earlier), 0
		} else {
			s.text = append(s.text, b.Text[copy(earlier, b.Text):]...)
		}
	case *event.CellFinished:
		if b.Repeats {
			b.Output, b.Repeats = r.cells[cell{b.Loop, b.Cell}], false
		}
		r.cells[cell{b.Loop, b.Cell}] = b.Output
	}
}
