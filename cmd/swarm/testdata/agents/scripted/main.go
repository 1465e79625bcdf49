// Command scripted is an ACP agent that does what its task says, one line at a
// time. It shares no code with swarm's side of the protocol.
//
// A line "N> VERB ARGUMENT" belongs to the Nth prompt that the process gets,
// and "*>" to all of them. Whatever happens goes into its message.
//
//	write PATH      ask to edit PATH, and if allowed write it
//	ask COMMAND     ask to run COMMAND, and never run it
//	call JSON       ask about a tool call given whole
//	together A | B  ask about two commands at once
//	do COMMAND      run COMMAND without asking
//	always          offer no "once" from now on
//	session ID      go on as a subagent's session
//	cost USD        report the session's total cost
//	calls N SIZE    make N model calls of SIZE tokens, a tenth of them cached, each with a tool call that does not ask
//	reads N SIZE    make N tool calls that do not ask and give SIZE bytes each, and report no tokens
//	mode ID         report a change of mode
//	flood N         send N chunks of thought
//	fs              call the client's file system, which it does not offer
//	prompt          repeat the prompt
//	stop REASON     end the turn so; a rejection ends it as "cancelled"
//	error TEXT      fail the prompt
//	fail TEXT       fail as codex-acp does: in words, unless the client takes typed failures
//	crash, hang     a cancel ends the hang
//
// With the argument "options" it offers its modes as a config option, with "stuck" it
// also ignores the choice, and with "deaf" it ignores a cancel.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type object = map[string]any

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		ModeID string                  `json:"modeId"`
		Value  string                  `json:"value"`
		Prompt []struct{ Text string } `json:"prompt"`
		Client json.RawMessage         `json:"clientCapabilities"`
	} `json:"params"`
	Result struct {
		Outcome struct{ Outcome, OptionID string }
	} `json:"result"`
	Error struct{ Message string } `json:"error"`
}

type agent struct {
	mu      sync.Mutex
	waiting map[string]chan message
	calls   int

	script        []string
	turns         int
	session, mode string
	alwaysOnly    bool
	rejected      bool
	typedFailures bool
	cancelled     chan struct{}
	tokens        int
}

func main() {
	fmt.Println("a banner that is not JSON")
	a := &agent{waiting: map[string]chan message{}, session: "main", mode: "auto"}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var m message
		_ = json.Unmarshal(lines.Bytes(), &m)
		a.receive(m)
	}
}

func (a *agent) receive(m message) {
	reply := func(result object) { send(object{"id": m.ID, "result": result}) }
	switch m.Method {
	case "":
		a.mu.Lock()
		answer := a.waiting[string(m.ID)]
		a.mu.Unlock()
		if id := m.Result.Outcome.OptionID; id != "" {
			a.say("answer %s: %s", m.ID, id) // here, in the order of arrival
		}
		answer <- m
	case "initialize":
		if slices.Contains(os.Args, "broken") {
			fmt.Fprintln(os.Stderr, "cannot find module")
			os.Exit(3)
		}
		a.typedFailures = strings.Contains(string(m.Params.Client), `"sessionFailure"`)
		reply(object{"protocolVersion": 1})
	case "session/new":
		if slices.Contains(os.Args, "signed-out") {
			send(object{"id": m.ID, "error": object{"code": -32000, "message": "Authentication required"}})
			return
		}
		if slices.Contains(os.Args, "options") {
			reply(merged(a.options(), "sessionId", "main"))
			return
		}
		reply(object{"sessionId": "main", "modes": object{"currentModeId": a.mode,
			"availableModes": []object{{"id": "auto", "name": "auto"}, {"id": "default", "name": "default"}}}})
	case "session/set_mode":
		if m.Params.ModeID == "missing" {
			send(object{"id": m.ID, "error": object{"code": -32602, "message": "no such mode"}})
			return
		}
		a.mode = m.Params.ModeID
		reply(object{})
	case "session/set_config_option":
		if !slices.Contains(os.Args, "stuck") {
			a.mode = m.Params.Value
		}
		reply(a.options())
	case "session/cancel":
		if !slices.Contains(os.Args, "deaf") {
			a.say("heard the cancel")
			close(a.cancelled)
		}
	case "session/prompt":
		a.cancelled = make(chan struct{})
		go func() { send(merged(a.turn(m.Params.Prompt[0].Text), "id", m.ID)) }()
	}
}

func (a *agent) options() object {
	choice := func(id, category, value string, choices ...object) object {
		return object{"id": id, "name": id, "type": "select", "category": category, "currentValue": value, "options": choices}
	}
	return object{"configOptions": []object{
		choice("llm", "model", "priced", object{"value": "priced", "name": "p"}),
		choice("approval", "mode", a.mode, object{"value": "auto", "name": "a"}, object{"value": "default", "name": "d"}),
	}}
}

func (a *agent) isCancelled() bool {
	select {
	case <-a.cancelled:
		return true
	default:
		return false
	}
}

func merged(o object, key string, value any) object {
	o[key] = value
	return o
}

func send(o object) {
	line, _ := json.Marshal(merged(o, "jsonrpc", "2.0"))
	_, _ = os.Stdout.Write(append(line, '\n'))
}

func (a *agent) update(session, kind string, fields object) {
	send(object{"method": "session/update", "params": object{"sessionId": session, "update": merged(fields, "sessionUpdate", kind)}})
}

func (a *agent) say(format string, args ...any) {
	a.update("main", "agent_message_chunk", object{"content": object{"type": "text", "text": fmt.Sprintf(format, args...) + "\n"}})
}

func (a *agent) request(id, method string, params object) chan message {
	answer := make(chan message, 1)
	a.mu.Lock()
	a.waiting[strconv.Quote(id)] = answer
	a.mu.Unlock()
	send(object{"id": id, "method": method, "params": params})
	return answer
}

// ask announces a call and then asks about it by its id alone. The result waits for the answer.
func (a *agent) ask(call object) (allowed func() bool) {
	a.calls++
	id := fmt.Sprint("call", a.calls)
	if call["title"] == nil {
		call["title"] = "a tool"
	}
	a.update(a.session, "tool_call", merged(call, "toolCallId", id))
	options := []object{{"optionId": "always", "kind": "allow_always", "name": "a"}, {"optionId": "never", "kind": "reject_always", "name": "n"},
		{"optionId": "rejected", "kind": "reject_once", "name": "r"}, {"optionId": "once", "kind": "allow_once", "name": "o"}}
	if a.alwaysOnly {
		options = options[:3]
	}
	answer := a.request(id, "session/request_permission", object{"sessionId": a.session, "toolCall": object{"toolCallId": id}, "options": options})
	return func() bool {
		ok := (<-answer).Result.Outcome.OptionID == "once"
		a.rejected = a.rejected || !ok
		a.update(a.session, "tool_call_update", object{"toolCallId": id, "status": map[bool]string{true: "completed", false: "failed"}[ok]})
		return ok
	}
}

func command(text string) object {
	return object{"kind": "execute", "rawInput": object{"command": text}}
}

func (a *agent) turn(prompt string) object {
	if a.turns++; a.turns == 1 {
		a.script = strings.Split(prompt, "\n")
	}
	a.rejected, a.tokens = false, 0
	stop := "end_turn"
	for _, line := range a.script {
		when, step, _ := strings.Cut(line, "> ")
		if when != "*" && when != strconv.Itoa(a.turns) {
			continue
		}
		switch verb, arg, _ := strings.Cut(step, " "); verb {
		case "stop":
			stop = arg
		case "error":
			return object{"error": object{"code": -32603, "message": arg}}
		case "fail":
			if a.typedFailures {
				failure := object{"severity": "error", "category": "service", "title": arg}
				return object{"result": object{"stopReason": stop, "_meta": object{"jetbrains": object{"air": object{"sessionFailure": failure}}}}}
			}
			a.say("%s", arg)
		case "prompt":
			a.say("in mode %s, told: %s", a.mode, prompt)
		default:
			a.step(verb, arg)
		}
		if a.rejected || a.isCancelled() {
			stop = "cancelled"
			break
		}
	}
	usage := object{"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
	if a.tokens > 0 {
		usage = object{"inputTokens": a.tokens / 10 * 9, "cachedReadTokens": a.tokens / 10, "outputTokens": 0, "totalTokens": a.tokens}
	} else if a.tokens < 0 {
		usage = nil
	}
	return object{"result": object{"stopReason": stop, "usage": usage}}
}

func (a *agent) step(verb, arg string) {
	number, _ := strconv.ParseFloat(arg, 64)
	switch verb {
	case "write":
		if a.ask(object{"kind": "edit", "locations": []object{{"path": os.Getenv("PWD") + "/" + arg}}})() {
			_ = os.WriteFile(arg, []byte("written\n"), 0o644)
		}
	case "ask":
		a.ask(command(arg))()
	case "call":
		var call object
		_ = json.Unmarshal([]byte(arg), &call)
		a.ask(call)()
	case "together":
		one, other, _ := strings.Cut(arg, " | ")
		first, second := a.ask(command(one)), a.ask(command(other))
		first()
		second()
	case "do":
		output, _ := exec.Command("sh", "-c", arg).CombinedOutput()
		a.say("%s", output)
	case "always":
		a.alwaysOnly = true
	case "session":
		a.session = arg
	case "cost":
		a.update(a.session, "usage_update", object{"used": 1, "size": 2, "cost": object{"amount": number, "currency": "USD"}})
	case "calls":
		var n, size int
		_, _ = fmt.Sscan(arg, &n, &size)
		for i := 0; i < n && !a.isCancelled(); i++ {
			a.tokens += size
			a.update(a.session, "usage_update", object{"used": size, "size": size})
			a.update(a.session, "tool_call", object{"toolCallId": fmt.Sprint(a.turns, "-", i), "title": "looking", "status": "completed"})
			<-a.request("sync", "_wait", object{}) // answered in order, so swarm has seen the above
		}
	case "reads":
		var n, size int
		_, _ = fmt.Sscan(arg, &n, &size)
		for i := 0; i < n && !a.isCancelled(); i++ {
			a.tokens = -1
			a.update(a.session, "tool_call", object{"toolCallId": fmt.Sprint(a.turns, "-", i), "title": "looking", "status": "completed", "rawOutput": strings.Repeat("x", size)})
			<-a.request("sync", "_wait", object{})
		}
	case "mode":
		if a.mode = arg; slices.Contains(os.Args, "options") {
			a.update(a.session, "config_option_update", a.options())
			return
		}
		a.update(a.session, "current_mode_update", object{"currentModeId": arg})
	case "flood":
		for range int(number) {
			a.update(a.session, "agent_thought_chunk", object{"content": object{"type": "text", "text": "."}})
		}
	case "fs":
		a.say("fs: %s", (<-a.request("fs", "fs/write_text_file", object{"sessionId": a.session, "path": "/x", "content": ""})).Error.Message)
	case "crash":
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(9)
	case "hang":
		a.update(a.session, "tool_call", object{"toolCallId": "hang", "title": "hanging", "status": "in_progress"})
		select {
		case <-a.cancelled:
		case <-time.After(time.Hour):
		}
	}
}
