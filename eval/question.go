package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// A question is about a log of support tickets, and its answer is a number.
type question struct {
	text, ask string
	answer    int
	// exact is set if a near answer is worth nothing.
	exact bool
}

// complaints are the things that a ticket may say, by topic. None names its topic.
func complaints() (topics []string, sentences [][]string) {
	return []string{"delivery", "payment", "a faulty product", "signing in"}, [][]string{
		{"I have waited %d days and the %s is still not here.", "After %d days the tracking page for my %s has not moved.",
			"The courier left parcel %d, my %s, with a stranger.", "You sent order %d, the %s, to my old address."},
		{"My card was charged %d times for one %s.", "I was promised %d percent off the %s and got none.",
			"The receipt shows %d euros more than the %s should cost.", "It is %d days since I returned the %s, and I have no money back."},
		{"After %d days the %s will not switch on.", "The courier was quick, but within %d days the %s split along its side.",
			"I paid in full, and %d parts of the %s were bent.", "For %d days now the %s has smelled of burning."},
		{"I tried my password %d times to look at the %s, in vain.", "For %d days the code that I need to see my %s order has not been accepted.",
			"Your site throws me out %d seconds after I open the %s page.", "I am locked out after %d tries, so I cannot review the %s."},
	}
}

// newQuestion returns a needle, which is one fact among look-alikes, or an
// aggregate, which depends on the meaning of lines all through the text.
func newQuestion(kind string, size int, seed uint64) question {
	const customers, oneCodeIn = 40, 200
	random := rand.New(rand.NewPCG(seed, uint64(size)))
	topics, sentences := complaints()
	things := []string{"kettle", "lamp", "drill", "heater", "blender", "radio", "fan"}
	customer, topic := random.IntN(customers), random.IntN(len(topics))
	needleAt, code := size/10+random.IntN(size*8/10+1), 1_000_000+random.IntN(9_000_000)

	var text strings.Builder
	count, hidden := 0, false
	for ticket := 1; text.Len() < size || !hidden; ticket++ {
		who, about := random.IntN(customers), random.IntN(len(topics))
		if who == customer && about == topic {
			count++
		}
		fmt.Fprintf(&text, "ticket %d, customer C%02d: ", ticket, who)
		fmt.Fprintf(&text, sentences[about][random.IntN(len(sentences[about]))], 2+random.IntN(28), things[random.IntN(len(things))])
		if !hidden && text.Len() >= needleAt {
			hidden = true
			fmt.Fprintf(&text, " By the way, my cello's case opens with %d.", code)
		} else if random.IntN(oneCodeIn) == 0 {
			fmt.Fprintf(&text, " By the way, my %s's case opens with %d.", things[random.IntN(len(things))], 1_000_000+random.IntN(9_000_000))
		}
		text.WriteByte('\n')
	}
	const form = " Answer with the number alone."
	if kind == "needle" {
		return question{text.String(), "One customer gives the code for the case of a musical instrument. What is it?" + form, code, true}
	}
	return question{text.String(), fmt.Sprintf("Each ticket is about one of: %s. How many tickets of customer C%02d are about %s?%s",
		strings.Join(topics, ", "), customer, topics[topic], form), count, false}
}

// score judges the last number in an answer. A count loses its relative error.
func (q question) score(answer string) float64 {
	numbers := regexp.MustCompile(`\b\d+\b`).FindAllString(strings.ReplaceAll(answer, ",", ""), -1)
	if numbers == nil {
		return 0
	}
	got, err := strconv.Atoi(numbers[len(numbers)-1])
	if err != nil || q.exact && got != q.answer {
		return 0
	}
	return max(0, 1-math.Abs(float64(got-q.answer))/float64(max(1, q.answer)))
}

func (l *lab) compareAnswers(ctx context.Context, q question, report func(row)) error {
	if err := writeFiles(l.dir, map[string]string{"text": q.text}); err != nil {
		return err
	}
	looped, err := l.loop(ctx, l.dir, "ask", q.ask, "--context", "text")
	if err != nil {
		return err
	}
	looped.score = q.score(looped.result.Answer)
	report(looped)

	direct, err := l.swarm(ctx, "one call", l.dir, "run", "direct.go", "--context", "text", "--sub-model", l.model, "--", q.ask)
	if err != nil {
		return err
	}
	direct.score = q.score(direct.result.Answer)
	report(direct)
	return nil
}
