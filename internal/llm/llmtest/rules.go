package llmtest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ParseRules turns a rules file into a Handler. The first rule that matches a
// request answers it; if none does, the answer is an HTTP 400.
//
//	# An agent that writes a file and then reports.
//	when match `Create (\w+)\.txt`
//	  call write_file {"path":"${1}.txt","content":"hello\n"}
//	then
//	  say Created it.
//
//	when "flaky" times 1
//	  error 500 try again
//
//	when
//	  | A reply of
//	  | several lines.
//
// "then" begins the reply to the conversation's next turn, and the last reply
// serves all later turns. A rule's conditions, which must all hold, are:
//
//	"TEXT"          some message holds TEXT, a Go string in either kind of quotes
//	not "TEXT"      none does
//	last "TEXT"     TEXT follows the assistant's last message
//	match "REGEXP"  the messages match; ${1} to ${9} in the reply are its groups
//	turn N          this is the conversation's Nth turn
//	model NAME      this model is asked
//	tools, no-tools tools are offered, or none are
//	after N         pass over the first N requests that match the rest
//	times N         answer at most N requests
//
// A reply is made of these lines, with file names relative to dir:
//
//	say TEXT, | TEXT      a line of the answer
//	think TEXT            reasoning
//	call NAME JSON        a tool call
//	usage IN OUT [CACHED [REASONING]]
//	cost USD              the cost that the provider reports
//	finish REASON         "length" for an answer that met the output cap
//	error STATUS MESSAGE  an HTTP error
//	quota                 the error of an account with no credit
//	header NAME VALUE
//	touch FILE            create FILE when the request arrives
//	hold FILE             answer only once FILE exists
//	delay DURATION
//	cut                   drop the connection before the reply's end
func ParseRules(source, dir string) (Handler, error) {
	s := &script{dir: dir}
	for i, line := range strings.Split(source, "\n") {
		if err := s.parseLine(strings.TrimLeft(line, " \t")); err != nil {
			return nil, fmt.Errorf("model rules, line %d: %w", i+1, err)
		}
	}
	return s.answer, nil
}

type script struct {
	dir   string
	mu    sync.Mutex
	rules []*rule
}

type rule struct {
	conditions   []func(Request) bool
	pattern      *regexp.Regexp
	after, times int
	seen         int
	turns        [][]string // the lines of each turn's reply
}

func (s *script) parseLine(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	switch {
	case line == "" || line[0] == '#':
		return nil
	case verb == "when":
		r := &rule{turns: [][]string{nil}}
		s.rules = append(s.rules, r)
		return r.parseConditions(rest)
	case len(s.rules) == 0:
		return errors.New(`a rule must begin with "when"`)
	}
	r := s.rules[len(s.rules)-1]
	if verb == "then" {
		r.turns = append(r.turns, nil)
		return nil
	}
	r.turns[len(r.turns)-1] = append(r.turns[len(r.turns)-1], line)
	return new(draft).apply(line, s.dir)
}

func (r *rule) parseConditions(rest string) error {
	for {
		word, quoted := nextWord(&rest)
		if word == "" {
			return nil
		}
		var arg string
		if quoted {
			word, arg = "text", word
		} else if word != "tools" && word != "no-tools" {
			arg, _ = nextWord(&rest)
		}
		if err := r.addCondition(word, arg); err != nil {
			return err
		}
	}
}

func (r *rule) addCondition(name, arg string) (err error) {
	holds := func(Request) bool { return true }
	switch name {
	case "text", "not":
		holds = func(q Request) bool { return strings.Contains(q.Text(), arg) == (name == "text") }
	case "last":
		holds = func(q Request) bool { return strings.Contains(q.Last, arg) }
	case "match":
		r.pattern, err = regexp.Compile(arg)
		holds = func(q Request) bool { return r.pattern.MatchString(q.Text()) }
	case "turn":
		var turn int
		turn, err = strconv.Atoi(arg)
		holds = func(q Request) bool { return q.Turn == turn }
	case "model":
		holds = func(q Request) bool { return q.Model == arg }
	case "tools", "no-tools":
		holds = func(q Request) bool { return (len(q.Tools) > 0) == (name == "tools") }
	case "after":
		r.after, err = strconv.Atoi(arg)
	case "times":
		r.times, err = strconv.Atoi(arg)
	default:
		err = fmt.Errorf("unknown condition %q", name)
	}
	r.conditions = append(r.conditions, holds)
	return err
}

// nextWord takes a word or a quoted string from the front of text.
func nextWord(text *string) (word string, quoted bool) {
	*text = strings.TrimSpace(*text)
	if prefix, err := strconv.QuotedPrefix(*text); err == nil {
		*text = (*text)[len(prefix):]
		word, _ = strconv.Unquote(prefix) // QuotedPrefix has checked it
		return word, true
	}
	word, *text, _ = strings.Cut(*text, " ")
	return word, false
}

func (s *script) answer(req Request) Reply {
	r := s.choose(req)
	if r == nil {
		return Reply{Status: http.StatusBadRequest, Text: fmt.Sprintf("llmtest: no rule matches turn %d: %.300q", req.Turn, req.Last)}
	}
	var groups []string
	if r.pattern != nil {
		for i, group := range r.pattern.FindStringSubmatch(req.Text()) {
			groups = append(groups, fmt.Sprintf("${%d}", i), group)
		}
	}
	expand := strings.NewReplacer(groups...)
	var d draft
	var err error
	for _, line := range r.turns[min(req.Turn, len(r.turns))-1] {
		err = errors.Join(err, d.apply(expand.Replace(line), s.dir))
	}
	for _, path := range d.touch {
		err = errors.Join(err, os.WriteFile(path, nil, 0o644))
	}
	if err != nil {
		return Reply{Status: http.StatusBadRequest, Text: "llmtest: " + err.Error()}
	}
	d.Text = strings.Join(d.lines, "\n")
	return d.Reply
}

func (s *script) choose(req Request) *rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rules {
		if slices.ContainsFunc(r.conditions, func(holds func(Request) bool) bool { return !holds(req) }) {
			continue
		}
		if r.seen++; r.seen > r.after && (r.times == 0 || r.seen <= r.after+r.times) {
			return r
		}
	}
	return nil
}

// A draft is a reply that is being built from its lines.
type draft struct {
	Reply
	lines []string
	touch []string
}

func (d *draft) apply(line, dir string) (err error) {
	verb, rest, _ := strings.Cut(line, " ")
	first, others, _ := strings.Cut(rest, " ")
	switch verb {
	case "say", "|":
		d.lines = append(d.lines, rest)
	case "think":
		d.Thinking += rest
	case "call":
		d.Calls = append(d.Calls, Call{first, others})
	case "usage":
		_, err = fmt.Sscan(rest+" 0 0", &d.Usage.Input, &d.Usage.Output, &d.Usage.Cached, &d.Usage.Reasoning)
	case "cost":
		d.Usage.Cost, err = strconv.ParseFloat(rest, 64)
	case "finish":
		d.Finish = rest
	case "error":
		d.Status, err = strconv.Atoi(first)
		d.lines = []string{others}
	case "quota":
		quota := QuotaReply()
		d.Status, d.Code, d.lines = quota.Status, quota.Code, []string{quota.Text}
	case "header":
		if d.Header == nil {
			d.Header = http.Header{}
		}
		d.Header.Set(first, others)
	case "touch":
		d.touch = append(d.touch, filepath.Join(dir, rest))
	case "hold":
		d.HoldFor = filepath.Join(dir, rest)
	case "delay":
		d.Delay, err = time.ParseDuration(rest)
	case "cut":
		d.Cut = true
	default:
		err = fmt.Errorf("unknown line %q", verb)
	}
	return err
}
