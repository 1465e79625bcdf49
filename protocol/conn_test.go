package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
)

func receiveAll(t *testing.T, input string) []Message {
	t.Helper()
	conn := NewConn(strings.NewReader(input), io.Discard)
	var all []Message
	for {
		m, err := conn.Receive()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, m)
	}
}

func TestWireForm(t *testing.T) {
	for want, m := range map[string]Message{
		`{"type":"ready"}`: &Ready{},
		`{"type":"exec_done","stdout":"","stderr":"","has_final":false,"final_value":null}`:                   &ExecDone{},
		`{"type":"thread_request","id":"1","task":"t","context":"","agent_backend":"","model":"","files":[]}`: &ThreadRequest{Call: Call{"1"}, Task: Task{Prompt: "t"}},
		`{"type":"merge_request","id":"2"}`:          &MergeRequest{Call: Call{"2"}},
		`{"type":"set_context","value":"caf\udce9"}`: &SetContext{"caf\xe9"},
	} {
		var out bytes.Buffer
		if err := NewConn(nil, &out).Send(m); err != nil || out.String() != want+"\n" {
			t.Errorf("sent %q, %v; want %s", out.String(), err, want)
		}
	}
}

func TestReceiveSkipsWhatItDoesNotKnow(t *testing.T) {
	got := receiveAll(t, "\nnot json\n[1]\n{\"type\":\"new\"}\n{\"type\":\"exec\",\"code\":\"x\",\"new\":1}\r\n{\"type\":\"shutdown\"}")
	if want := []Message{&Exec{Code: "x"}, &Shutdown{}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestMistypedAnswerFailsItsCall(t *testing.T) {
	got := receiveAll(t, `{"type":"llm_result","result":7,"id":"4"}`)
	if r := got[0].(*LLMResult); r.ID != "4" || !strings.Contains(r.Error, "malformed llm_result") {
		t.Errorf("got %#v", r)
	}
}

func TestAnswersComeInAnyOrder(t *testing.T) {
	calls := NewPending(NewConn(nil, io.Discard))
	requests := []*LLMQuery{{}, {}, {}}
	var answers []<-chan Response
	for _, req := range requests {
		answer, err := calls.Start(req)
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, answer)
	}
	calls.Deliver(&LLMResult{Answer{ID: requests[1].ID}, "second"})
	calls.Deliver(&LLMResult{Answer{ID: requests[0].ID}, "first"})
	calls.Close()
	for i, want := range []string{"first", "second"} {
		if got := (<-answers[i]).(*LLMResult).Result; got != want {
			t.Errorf("call %d got %q", i, got)
		}
	}
	if r, ok := <-answers[2]; ok {
		t.Errorf("an unanswered call got %v", r)
	}
	if _, err := calls.Start(&LLMQuery{}); !errors.Is(err, ErrClosed) {
		t.Errorf("a call after Close: %v", err)
	}
}

func FuzzStringsKeepEveryByte(f *testing.F) {
	for _, s := range []string{"", "é😀\xff\"\\\n\x00", `\udc80`, "\xed\xb2\x80", "\U00010080\x80", "\ufeffa\r\n\ufffd", strings.Repeat("long", 1<<15)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var wire bytes.Buffer
		sent := &FilesResult{Answer{ID: s}, []string{s}}
		if err := NewConn(nil, &wire).Send(sent); err != nil {
			t.Fatal(err)
		}
		if !json.Valid(wire.Bytes()) {
			t.Fatalf("not JSON: %s", wire.Bytes())
		}
		if got := receiveAll(t, wire.String()); !reflect.DeepEqual(got, []Message{sent}) {
			t.Fatalf("sent %q, got %#v", s, got)
		}
	})
}

func TestEscapesOfOtherEncoders(t *testing.T) {
	got := receiveAll(t, `{"type":"exec","code":"\ud800\udc80\uD83D\uDE00\/\b\f\u00e9\uDCE9"}`)
	if want := "\U00010080😀/\b\fé\xe9"; got[0].(*Exec).Code != want {
		t.Errorf("got %q, want %q", got[0].(*Exec).Code, want)
	}
}

func TestDurationsMayHaveFractions(t *testing.T) {
	got := receiveAll(t, `{"type":"thread_result","id":"1","success":true,"files_changed":null,"duration_ms":1.25e2,"error":null}`)
	if want := (&ThreadResult{Answer: Answer{ID: "1"}, Success: true, DurationMS: 125}); !reflect.DeepEqual(got[0], want) {
		t.Errorf("got %#v", got[0])
	}
}

// Whatever bytes come, Receive reaches their end, does not lose the line after
// them, and yields only messages that can be sent on.
func FuzzReceive(f *testing.F) {
	for name := range messageTypes() {
		f.Add(`{"type":"` + name + `","id":"1","code":"\udc80\ud800\u0041","files":[""],"schema":{"a":[]},"duration_ms":1.5}`)
	}
	f.Add("\n\r\n{\n[]\nnull\n{\"type\":7}\n{\"type\":\"llm_result\",\"id\":\"1\",\"result\":{}}\n\xff")
	f.Fuzz(func(t *testing.T, input string) {
		got := receiveAll(t, input+"\n"+`{"type":"exec","code":"last"}`)
		if len(got) == 0 || !reflect.DeepEqual(got[len(got)-1], &Exec{Code: "last"}) {
			t.Fatalf("lost the last line: %#v", got)
		}
		for _, m := range got {
			var wire bytes.Buffer
			if err := NewConn(nil, &wire).Send(m); err != nil {
				t.Fatal(err)
			}
			if again := receiveAll(t, wire.String()); len(again) != 1 || again[0].Type() != m.Type() {
				t.Fatalf("%s came back as %#v", wire.Bytes(), again)
			}
		}
	})
}
