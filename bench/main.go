// Bench measures swarm's own overhead, and prints the table in docs/benchmarks.md.
//
//	go run ./bench              every row
//	go run ./bench merge grep   some rows
//
// It builds the swarm program and drives it as a user would, with the sandbox
// and the log on. Each figure stands beside a baseline from the same run, and
// counts only if both sides did the same work. A missed target is no failure;
// a wrong result is.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

// A row measures one kind of work.
type row struct {
	name    string
	measure func(*lab) ([]figure, error)
}

func rows() []row {
	return []row{
		{"overlap", overlap},
		{"fall-back", fallBack},
		{"threads-cmd", func(l *lab) ([]figure, error) { return threads(l, "src/cmd") }},
		{"threads-src", func(l *lab) ([]figure, error) { return threads(l, "src") }},
		{"merge", merge},
		{"scale", scale},
		{"repos", manyRepos},
		{"queries", slowQueries},
		{"many-queries", manyQueries},
		{"dollars", dollars},
		{"startup", startup},
		{"context", largeContext},
		{"words", words},
		{"grep", grep},
		{"go-cache", goCache},
		{"workers", workerScaling},
		{"takeover", takeover},
		{"worker-cost", workerCost},
		{"worker-queue", manyThreads},
	}
}

// A figure is one line of the table.
type figure struct {
	work, swarm, baseline, ratio, target string
	met                                  bool
}

// faster is a figure whose target is a multiple of the baseline's speed.
func faster(work string, swarm, baseline time.Duration, target float64) figure {
	ratio := float64(baseline) / float64(swarm)
	return figure{work, span(swarm), span(baseline), fmt.Sprintf("%.1fx the speed", ratio), fmt.Sprintf("at least %gx", target), ratio >= target}
}

// within is a figure whose target is a limit on swarm's share of the baseline.
func within[T ~int64](work string, swarm, baseline T, show func(T) string, target float64) figure {
	ratio := float64(swarm) / float64(baseline)
	return figure{work, show(swarm), show(baseline), fmt.Sprintf("%.2fx", ratio), fmt.Sprintf("at most %gx", target), ratio <= target}
}

// under is a figure whose target is a fixed limit.
func under[T ~int64](work string, swarm, baseline T, show func(T) string, limit T) figure {
	f := within(work, swarm, baseline, show, 0)
	f.target, f.met = "under "+show(limit), swarm < limit
	return f
}

func span(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	}
	if d >= 100*time.Second {
		return fmt.Sprintf("%.0f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

const megabyte = 1_000_000

func size(bytes int64) string { return fmt.Sprintf("%d MB", (bytes+megabyte/2)/megabyte) }
func count(n int64) string    { return fmt.Sprint(n) }

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var names []string
	for _, r := range rows() {
		names = append(names, r.name)
	}
	binary := flag.String("swarm", "", "measure this `program` instead of building one")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run ./bench [-swarm PROGRAM] [ROW...]\nrows: %s\n", strings.Join(names, " "))
	}
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no row %q; there are: %s", name, strings.Join(names, " "))
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l, err := newLab(ctx, *binary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()

	fmt.Printf("%s\n\n| Work | swarm | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|\n", l.machine())
	for _, r := range rows() {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), r.name) || ctx.Err() != nil {
			continue
		}
		figures, failure := r.measure(l)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, failure))
		}
		for _, f := range figures {
			met := map[bool]string{true: "yes", false: "**no**"}[f.met]
			fmt.Printf("| %s |\n", strings.Join([]string{f.work, f.swarm, f.baseline, f.ratio, f.target, met}, " | "))
		}
	}
	return err
}
