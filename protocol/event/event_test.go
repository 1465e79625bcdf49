package event

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestEveryTypeSurvivesTheLog(t *testing.T) {
	decoder, seen := NewDecoder(), map[string]bool{}
	for _, body := range allBodies() {
		if seen[body.Type()] {
			t.Errorf("two events are called %q", body.Type())
		}
		seen[body.Type()] = true
		for field := range reflect.TypeOf(body).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "type" || name == "time" || name == "thread" {
				t.Errorf("%s has a field %q, which every event has already", body.Type(), name)
			}
		}
		line, err := Event{Time: time.Unix(1, 0), Thread: "t1", Body: body}.Line()
		if err != nil {
			t.Fatal(err)
		}
		got, err := decoder.Decode(line)
		if err != nil || got.Thread != "t1" || got.Time.Unix() != 1 || reflect.TypeOf(got.Body) != reflect.TypeOf(body) {
			t.Errorf("%s came back as %#v, %v", line, got, err)
		}
	}
}

func TestUnknownCostIsNull(t *testing.T) {
	for want, usage := range map[string]Total{
		`"cost_usd":null`: {InputTokens: 3, CostUSD: 0.5, Unpriced: true},
		`"cost_usd":0.25`: {InputTokens: 3, CostUSD: 0.25},
	} {
		line, err := Event{Body: &Result{Usage: usage}}.Line()
		if err != nil || !strings.Contains(string(line), want) {
			t.Errorf("%s, %v; want %s", line, err, want)
		}
		if got, err := NewDecoder().Decode(line); err != nil || got.Body.(*Result).Usage != usage {
			t.Errorf("%s came back as %#v, %v", line, got.Body, err)
		}
	}
}
