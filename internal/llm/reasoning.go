package llm

import (
	"encoding/json"
	"slices"
	"strings"
)

// separateReasoning moves what a server left inside think tags from Content to Thinking.
//
// Text may also be about such tags. So when the request itself holds one, only a
// <think> block at the very start is taken, or a </think> on a line of its own. A tag inside code never is.
func (m *Message) separateReasoning(request []Message) {
	if json.Valid([]byte(m.Content)) {
		return
	}
	for _, tags := range [][2]string{
		{"<think>", "</think>"}, {"<Think>", "</Think>"}, {"<THINK>", "</THINK>"},
		{"<thinking>", "</thinking>"}, {"<thought>", "</thought>"}, {"<reasoning>", "</reasoning>"},
		{"<seed:think>", "</seed:think>"}, {"<Thinking>", "</Thinking>"}, {"<|begin_of_thought|>", "<|end_of_thought|>"},
		{"<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"},
		{"[THINK]", "[/THINK]"}, {"◁think▷", "◁/think▷"},
	} {
		opener, closer := tags[0], tags[1]
		if !strings.Contains(m.Content, opener) && !strings.Contains(m.Content, closer) {
			continue
		}
		mentions := func(is func(text string) bool) bool {
			return slices.ContainsFunc(request, func(q Message) bool { return !isReply(q) && is(q.Content) })
		}
		mentioned := mentions(func(text string) bool { return strings.Contains(text, opener) || strings.Contains(text, closer) })
		if mentioned && !strings.EqualFold(opener, "<think>") {
			continue
		}
		m.Content = strings.TrimPrefix(m.Content, "\ufeff")
		// A chat template may write the opening tag itself, so that the reply has only the closing one.
		for {
			end := indexOfTag(m.Content, closer, true)
			if mentioned {
				end = -1
			}
			if lone := indexOfLine(m.Content, closer); end < 0 && lone >= 0 && !inWholeBlock(m.Content, lone) &&
				!mentions(func(text string) bool { return indexOfLine(text, closer) >= 0 }) {
				end = lone
			}
			if end < 0 || opens(m.Content[:end], opener) {
				break
			}
			m.Thinking, m.Content = m.Thinking+strings.TrimSpace(m.Content[:end]), strings.TrimLeft(m.Content[end+len(closer):], " \r\n")
		}
		for {
			start := indexOfTag(m.Content, opener, false)
			if start < 0 || mentioned && strings.TrimSpace(m.Content[:start]) != "" {
				break
			}
			reasoning, rest := m.Content[start+len(opener):], ""
			if end := indexOfCloser(reasoning, closer); end >= 0 {
				reasoning, rest = reasoning[:end], reasoning[end+len(closer):]
			}
			m.Thinking += strings.TrimSpace(reasoning)
			m.Content = strings.TrimLeft(m.Content[:start], " \r\n") + strings.TrimLeft(rest, " \r\n")
		}
	}
}

// opens reports whether text has an opening tag that is more than a quotation.
func opens(text, opener string) bool {
	return strings.Contains(strings.ReplaceAll(text, "`"+opener+"`", ""), opener)
}

// indexOfLine finds a tag that has a line to itself.
func indexOfLine(text, tag string) int {
	at := 0
	for line := range strings.Lines(text) {
		if strings.TrimRight(line, " \r\n") == tag {
			return at
		}
		at += len(line)
	}
	return -1
}

// inWholeBlock reports whether a place is in a code block, unless a block has broken off and so left the fences uneven.
func inWholeBlock(text string, at int) bool {
	return strings.Count(text[:at], "```")%2 == 1 && strings.Count(text, "```")%2 == 0
}

// indexOfTag finds a tag that begins a line or a sentence, and is outside any code block. One that closes
// may also follow reasoning in its line, unless it is quoted or stands there as a word in a sentence.
func indexOfTag(text, tag string, closes bool) int {
	at, fenced := 0, false
	for line := range strings.Lines(text) {
		before, after, found := strings.Cut(line, tag)
		quoted := strings.Count(before, "`")%2 == 1 && strings.Contains(after, "`") || strings.HasSuffix(before, `"`) && strings.HasPrefix(after, `"`)
		inSentence := strings.HasSuffix(before, " ") && (strings.TrimSpace(after) != "" || strings.TrimSpace(text[at+len(line):]) == "")
		last := strings.TrimSpace(before)
		afterSentence := strings.TrimRight(last, ".!?") != last && (closes || !strings.HasPrefix(after, " "))
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced, quoted = !fenced, false
		}
		if found && !fenced && (last == "" || !quoted && (afterSentence || closes && !inSentence)) {
			return at + len(before)
		}
		at += len(line)
	}
	return -1
}

// indexOfCloser finds the end of reasoning that has begun, which may break off inside a code block, or speak of its own tag.
func indexOfCloser(reasoning, closer string) int {
	if end := indexOfTag(reasoning, closer, true); end >= 0 {
		return end
	}
	return strings.Index(reasoning, closer)
}
