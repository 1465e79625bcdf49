package format

import (
	"fmt"
	"reflect"
	"unicode/utf8"

	"swarm/internal/failure"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// SecretRoom is the length of the longest secret, a private key. So much past
// a cut is redacted too, so that the cut leaves no half of one to be seen.
const SecretRoom = 8 << 10

// Scrubber copies events without their secrets and their bulk.
type Scrubber struct {
	Redact func(string) string
	// Limit is the most characters in one string, the mark of a cut included. Zero is no limit.
	Limit int
	// KeepEnd cuts the middle, since a command says at its end why it failed.
	KeepEnd bool
}

// String redacts and then clips s.
func (c Scrubber) String(s string) (_ string, clipped bool) {
	if c.Limit == 0 {
		return c.Redact(s), false
	}
	start := text.First(s, c.Limit+SecretRoom)
	safe := c.Redact(start)
	if len(start) == len(s) && utf8.RuneCountInString(safe) <= c.Limit {
		return safe, false
	}
	mark := fmt.Sprintf("… [clipped: all %s characters are in the run's log]", text.Number(utf8.RuneCountInString(s)))
	room := max(0, c.Limit-utf8.RuneCountInString(mark))
	if !c.KeepEnd {
		return text.First(safe, room) + mark, true
	}
	return text.First(safe, room/2-1) + mark + "\n" + text.Last(c.Redact(text.Last(s, c.Limit+SecretRoom)), room/2), true
}

// Body returns a copy of b in which every string, however deep, has been through String.
// A failed verify's long output is first reduced to its errors, which any other cut could remove.
func (c Scrubber) Body(b event.Body) (_ event.Body, clipped bool) {
	if v, ok := b.(*event.VerifyFinished); ok && !v.OK && c.Limit > 0 && len(v.Output) > c.Limit {
		const charactersInLine = 100
		short := *v
		short.Output, b, clipped = failure.Excerpt(c.Redact(v.Output), c.Limit/charactersInLine), &short, true
	}
	return c.value(reflect.ValueOf(b), &clipped).Interface().(event.Body), clipped
}

func (c Scrubber) value(v reflect.Value, clipped *bool) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	out.Set(v)
	if v.IsZero() {
		return out
	}
	switch v.Kind() {
	case reflect.String:
		s, cut := c.String(v.String())
		out.SetString(s)
		*clipped = *clipped || cut
	case reflect.Pointer:
		out.Set(reflect.New(v.Type().Elem()))
		out.Elem().Set(c.value(v.Elem(), clipped))
	case reflect.Struct:
		for i := range v.NumField() {
			if out.Field(i).CanSet() {
				out.Field(i).Set(c.value(v.Field(i), clipped))
			}
		}
	case reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(c.value(v.Index(i), clipped))
		}
	case reflect.Map:
		out.Set(reflect.MakeMapWithSize(v.Type(), v.Len()))
		for key, item := range v.Seq2() {
			out.SetMapIndex(key, c.value(item, clipped))
		}
	}
	return out
}
