package llm

import (
	"encoding/json"
	"slices"
	"strings"
)

// separateReasoning moves what a server left inside think tags from Content to Thinking.
//
// Text may also be about such tags. So when the request itself holds one, only a
// <think> block at the very start is taken, and a tag inside code never is.
func (m *Message) separateReasoning(request []Message) {
	if json.Valid([]byte(m.Content)) {
		return
	}
	for _, tags := range [][2]string{
		{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"}, {"<reasoning>", "</reasoning>"},
		{"<seed:think>", "</seed:think>"}, {"[THINK]", "[/THINK]"}, {"◁think▷", "◁/think▷"},
	} {
		opener, closer := tags[0], tags[1]
		if !strings.Contains(m.Content, opener) && !strings.Contains(m.Content, closer) {
			continue
		}
		mentioned := slices.ContainsFunc(request, func(q Message) bool {
			return !isReply(q) && (strings.Contains(q.Content, opener) || strings.Contains(q.Content, closer))
		})
		if mentioned && opener != "<think>" {
			continue
		}
		// A chat template may write the opening tag itself, so that the reply has only the closing one.
		if end := indexOfTag(m.Content, closer, true); end >= 0 && !mentioned && !strings.Contains(m.Content[:end], opener) {
			m.Content = opener + m.Content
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

// indexOfTag finds a tag that begins a line and is outside any code block. One that closes
// may also follow reasoning in its line, unless it is quoted or stands there as a word in a sentence.
func indexOfTag(text, tag string, closes bool) int {
	at, fenced := 0, false
	for line := range strings.Lines(text) {
		before, after, found := strings.Cut(line, tag)
		quoted := strings.Count(before, "`")%2 == 1 || strings.HasSuffix(before, `"`) && strings.HasPrefix(after, `"`)
		inSentence := strings.HasSuffix(before, " ") && (strings.TrimSpace(after) != "" || strings.TrimSpace(text[at+len(line):]) == "")
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced, quoted = !fenced, false
		}
		if found && !fenced && (strings.TrimSpace(before) == "" || closes && !quoted && !inSentence) {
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
