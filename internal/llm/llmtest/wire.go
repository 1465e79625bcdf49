package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// An object is written as loose JSON on purpose: sharing the client's types would hide their mistakes.
type object map[string]any

func (o object) with(more object) object {
	out := maps.Clone(o)
	maps.Copy(out, more)
	return out
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

func writeReply(w http.ResponseWriter, req Request, reply Reply, whole object, events []object) {
	if !req.Stream && !reply.Cut {
		writeJSON(w, http.StatusOK, whole)
		return
	}
	if reply.Cut {
		events = events[:max(1, len(events)-2)]
	}
	w.Header().Set("Content-Type", "text/event-stream")
	name := ""
	for _, e := range events {
		data, _ := json.Marshal(e) // it holds only strings and numbers
		if name, _ = e["type"].(string); name != "" {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	if reply.Cut {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	if name == "" {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

// halves splits text, so that a client has to join the pieces of a stream.
func halves(s string) []string {
	runes := []rune(s)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func callID(req Request, i int) string { return fmt.Sprintf("call_%d_%d", req.N, i) }

func (u Usage) object(input, output string) object {
	o := object{
		input + "_tokens": u.Input, input + "_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": u.Written},
		output + "_tokens": u.Output, output + "_tokens_details": object{"reasoning_tokens": u.Reasoning},
		"total_tokens": u.Input + u.Output,
	}
	if u.Cost != 0 {
		o["cost"] = u.Cost
	}
	return o
}

func chatReply(req Request, reply Reply) (whole object, events []object) {
	head := object{"id": fmt.Sprint("chatcmpl-", req.N), "object": "chat.completion.chunk", "created": 1, "model": req.Model}
	delta := func(d object) {
		events = append(events, head.with(object{"choices": []object{{"index": 0, "delta": d}}}))
	}
	message, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	delta(object{"role": "assistant"})
	if reply.Thinking != "" {
		message["reasoning_content"] = reply.Thinking
		delta(object{"reasoning_content": reply.Thinking})
	}
	for _, piece := range halves(reply.Text) {
		delta(object{"content": piece})
	}
	var calls []object
	for i, c := range reply.Calls {
		call, args := object{"id": callID(req, i), "type": "function"}, halves(c.Arguments)
		calls = append(calls, call.with(object{"function": object{"name": c.Name, "arguments": c.Arguments}}))
		delta(object{"tool_calls": []object{call.with(object{"index": i, "function": object{"name": c.Name, "arguments": args[0]}})}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": args[1]}}}})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	choice, usage := object{"index": 0, "finish_reason": cmp.Or(reply.Finish, finish)}, reply.Usage.object("prompt", "completion")
	events = append(events,
		head.with(object{"choices": []object{choice.with(object{"delta": object{}})}}),
		head.with(object{"choices": []object{}, "usage": usage}))
	return head.with(object{"object": "chat.completion", "choices": []object{choice.with(object{"message": message})}, "usage": usage}), events
}

func responsesReply(req Request, reply Reply) (whole object, events []object) {
	head := object{"id": fmt.Sprint("resp_", req.N), "object": "response", "created_at": 1, "model": req.Model}
	events = []object{{"type": "response.created", "response": head.with(object{"status": "in_progress"})}}
	output := []object{}
	add := func(item, blank object, deltaType, text string) {
		item["id"] = fmt.Sprintf("item_%d_%d", req.N, len(output))
		at := object{"output_index": len(output)}
		events = append(events, at.with(object{"type": "response.output_item.added", "item": item.with(blank)}))
		for _, piece := range halves(text) {
			events = append(events, at.with(object{"type": deltaType, "item_id": item["id"], "content_index": 0, "summary_index": 0, "delta": piece}))
		}
		events = append(events, at.with(object{"type": "response.output_item.done", "item": item}))
		output = append(output, item)
	}
	if reply.Thinking != "" {
		add(object{"type": "reasoning", "encrypted_content": "sealed", "summary": []object{{"type": "summary_text", "text": reply.Thinking}}},
			object{"summary": []object{}}, "response.reasoning_summary_text.delta", reply.Thinking)
	}
	if reply.Text != "" {
		add(object{"type": "message", "role": "assistant", "status": "completed", "content": []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}},
			object{"content": []object{}}, "response.output_text.delta", reply.Text)
	}
	for i, c := range reply.Calls {
		add(object{"type": "function_call", "call_id": callID(req, i), "name": c.Name, "arguments": c.Arguments},
			object{"arguments": ""}, "response.function_call_arguments.delta", c.Arguments)
	}
	status := "completed"
	if reply.Finish == "length" {
		status, head["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	whole = head.with(object{"status": status, "output": output, "usage": reply.Usage.object("input", "output")})
	return whole, append(events, object{"type": "response." + status, "response": whole})
}
