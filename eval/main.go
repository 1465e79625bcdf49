// Eval measures how well a real model does with swarm, beside what it does alone.
// It needs a key, and spends money.
//
//	go run ./eval --model provider/model
//	go run ./eval --model provider/model --sizes 1,40 --trials 3 needle
//
// Tasks are generated from a seed, so their answers are known and no model has
// seen them. Both sides of each comparison go through the swarm program, which
// counts their cost in the same way and sandboxes the code that they write.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"swarm/protocol/event"
)

type options struct {
	model, subModel string
	budget          float64
	megabytes       []float64
	packages        int
	trials          int
	tasks           []string
	// test prints a line that starts with "ok" for each package whose tests pass.
	test string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	o, err := parse(os.Args[1:])
	if err == nil {
		err = evaluate(ctx, o, os.Stdout)
	}
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func parse(args []string) (options, error) {
	o, all := options{test: "go test ./..."}, []string{"needle", "aggregate", "refactor"}
	flags := pflag.NewFlagSet("eval [needle] [aggregate] [refactor]", pflag.ContinueOnError)
	flags.StringVar(&o.model, "model", os.Getenv("SWARM_MODEL"), "the `model`, on both sides")
	flags.StringVar(&o.subModel, "sub-model", "", "the `model` for swarm's queries (default: --model)")
	flags.Float64Var(&o.budget, "budget", 0, "the most that each run may spend, in `USD` (default: swarm's)")
	flags.Float64SliceVar(&o.megabytes, "sizes", []float64{0.1, 1, 10, 40}, "the sizes of the texts, in `MB`")
	flags.IntVar(&o.packages, "packages", 12, "the packages in the refactor")
	flags.IntVar(&o.trials, "trials", 1, "how often to try each task, with another seed")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if o.tasks = flags.Args(); len(o.tasks) == 0 {
		o.tasks = all
	}
	switch {
	case o.model == "":
		return o, errors.New("name a model with --model provider/model, and set its key as for swarm")
	case slices.ContainsFunc(o.tasks, func(task string) bool { return !slices.Contains(all, task) }):
		return o, fmt.Errorf("the tasks are %s", strings.Join(all, ", "))
	case o.packages < 1 || o.trials < 1 || o.budget < 0 || slices.ContainsFunc(o.megabytes, func(mb float64) bool { return !(mb > 0 && mb <= 1000) }):
		return o, errors.New("--packages, --trials, --budget and --sizes must be above zero, and no size above 1000")
	}
	return o, nil
}

// A row is one method's try at one task.
type row struct {
	method string
	score  float64 // from 0 to 1
	result *event.Result
	took   time.Duration
}

// evaluate prints a Markdown table, each row as soon as it is known.
func evaluate(ctx context.Context, o options, out io.Writer) (err error) {
	l, err := newLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	fmt.Fprintf(out, "Model: %s\n\n| Task | Size | Seed | Method | Score | Cost | Tokens | Time | Ended |\n|---|---|---|---|---|---|---|---|---|\n", o.model)
	for _, task := range o.tasks {
		for seed := range uint64(o.trials) {
			printer := func(size string) func(row) {
				return func(r row) { fmt.Fprintf(out, "| %s | %s | %d | %s |\n", task, size, seed, r) }
			}
			if task == "refactor" {
				if err := l.compareRefactor(ctx, newProject(o.packages, seed), printer(fmt.Sprint(o.packages, " packages"))); err != nil {
					return err
				}
				continue
			}
			for _, mb := range o.megabytes {
				if err := l.compareAnswers(ctx, newQuestion(task, int(mb*1e6), seed), printer(fmt.Sprint(mb, " MB"))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r row) String() string {
	usage, cost, ended := r.result.Usage, "unknown", string(r.result.Status)
	if !usage.Unpriced {
		cost = fmt.Sprintf("$%.4f", usage.CostUSD)
	}
	if r.result.Error != "" {
		ended += fmt.Sprintf(": %.120s", strings.Join(strings.Fields(strings.ReplaceAll(r.result.Error, "|", " ")), " "))
	}
	return fmt.Sprintf("%s | %.2f | %s | %d | %.1f s | %s", r.method, r.score, cost, usage.InputTokens+usage.OutputTokens, r.took.Seconds(), ended)
}
