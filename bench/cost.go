package main

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"swarm/internal/llm/llmtest"
	"swarm/protocol/event"
)

// A billedRun is one kind of work for a model, on Go's net/http package.
type billedRun struct {
	work, model string
	args        []string
	steps       int
	target      float64
}

// dollars compares what a server bills by the providers' rules for caching with the price of the same tokens uncached.
func dollars(l *lab) (figures []figure, err error) {
	const claude, gpt = "anthropic/claude-opus-5", "openai/gpt-6-sol"
	threads := func(n string) []string { return []string{"run", l.plan("fanout"), "-j", n, "--", n} }
	for _, b := range []billedRun{
		{"A 40-step thread, Claude", claude, threads("1"), 40, 0.2},
		{"A 40-step thread, GPT", gpt, threads("1"), 40, 0.2},
		{"32 threads of 8 steps, Claude", claude, threads("32"), 8, 0},
		{"A 20-turn `do`, Claude", claude, []string{"do", "Read the package.", "--max-iterations", "20"}, 20, 0},
	} {
		bill, counted, err := b.run(l)
		if err != nil {
			return figures, fmt.Errorf("%s: %w", b.work, err)
		}
		input := figure{b.work + ": input", money(bill.Input), money(bill.Uncached), fmt.Sprintf("%.2fx", bill.Input/bill.Uncached), "none", true}
		if b.target > 0 {
			input.target, input.met = fmt.Sprintf("at most %gx", b.target), bill.Input <= b.target*bill.Uncached
		}
		total := bill.Input + bill.Output
		figures = append(figures, input, figure{
			"The same, swarm's figure against the whole bill", money(counted), money(total), fmt.Sprintf("%.3fx", counted/total), "within 2%", math.Abs(counted/total-1) <= 0.02,
		})
	}
	return figures, nil
}

func money(usd float64) string { return fmt.Sprintf("$%.2f", usd) }

// run returns the server's bill, and the cost that swarm reported.
func (b billedRun) run(l *lab) (llmtest.Bill, float64, error) {
	r, err := l.goRepo("src/net/http")
	if err != nil {
		return llmtest.Bill{}, 0, err
	}
	listing, err := r.git(r.dir, []string{"ls-files", "*.go"})
	if err != nil {
		return llmtest.Bill{}, 0, err
	}
	biller := &llmtest.Biller{Input: 5, Output: 25, CacheRead: 0.5, CacheWrite: 6.25}
	if strings.HasPrefix(b.model, "openai/") {
		biller = &llmtest.Biller{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5}
	}
	server := llmtest.Start(biller.Charge(reader(strings.Fields(listing), b.steps)))
	defer server.Close()

	cmd := l.swarm(r.dir, l.freshHome(), append([]string{b.args[0], "--json", "--model", b.model, "--budget", "200"}, b.args[1:]...)...)
	cmd.Env = append(cmd.Env, "ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY=none", "OPENAI_BASE_URL="+server.URL, "OPENAI_API_KEY=none")
	done, err := timed(cmd)
	if err != nil {
		return llmtest.Bill{}, 0, err
	}
	var result struct{ Usage event.Usage }
	if err := json.Unmarshal([]byte(done.stdout[strings.LastIndex(done.stdout, "\n")+1:]), &result); err != nil {
		return llmtest.Bill{}, 0, err
	}
	conversations := max(strings.Count(done.stdout, `"type":"thread.finished"`), 1)
	return biller.Bill(), result.Usage.CostUSD, agree(fmt.Sprint(len(server.Requests())), fmt.Sprint(b.steps*conversations))
}

// reader is a model that reads the start of another file at each step, as an agent or in a cell, and then ends.
func reader(files []string, steps int) llmtest.Handler {
	number := regexp.MustCompile(`You are reader (\d+)`)
	return func(req llmtest.Request) llmtest.Reply {
		first := 0
		if found := number.FindStringSubmatch(req.Text()); found != nil {
			first, _ = strconv.Atoi(found[1]) // it is digits
		}
		file := files[(first*steps+req.Turn)%len(files)]
		reply := llmtest.Reply{Thinking: strings.Repeat("Let me think about that. ", 30), Delay: 50 * time.Millisecond}
		switch planner := len(req.Tools) == 0; {
		case planner && req.Turn >= steps:
			reply.Text = "```go\nswarm.Final(\"Read.\")\n```"
		case planner:
			reply.Text = fmt.Sprintf("```go\nif text, err := swarm.ReadFile(%q); err == nil {\n\tfmt.Println(text[:min(len(text), 4000)])\n}\n```", file)
		case req.Turn >= steps:
			reply.Text = "Read."
		default:
			reply.Calls = []llmtest.Call{{Name: "read_file", Arguments: fmt.Sprintf(`{"path":%q,"limit":120}`, file)}}
		}
		return reply
	}
}
