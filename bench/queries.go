package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"swarm/internal/llm/llmtest"
)

// ask runs a plan of n queries against a server that takes delay over each.
func (l *lab) ask(n, jobs int, delay time.Duration) (took time.Duration, connections int64, err error) {
	server := llmtest.Start(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "yes", Delay: delay} })
	defer server.Close()
	cmd := l.swarm(l.dir, l.freshHome(), "run", l.plan("queries"), "--model", "bench", "--llm-jobs", fmt.Sprint(jobs), "--", fmt.Sprint(n))
	cmd.Env = append(cmd.Env, "SWARM_BASE_URL="+server.URL, "SWARM_API_KEY=none")
	if err := l.priceAtNothing(); err != nil {
		return 0, 0, err
	}
	quiesce()
	done, err := timed(cmd)
	if err != nil {
		return 0, 0, err
	}
	asked := fmt.Sprint(len(server.Requests()))
	return done.took, int64(server.Connections()), errors.Join(agree(done.stdout, fmt.Sprint(n)), agree(done.stdout, asked))
}

// priceAtNothing prices the model "bench". With no price, most of the first wave would wait for a reply to show that the server is free.
func (l *lab) priceAtNothing() error {
	config := l.path(".config/swarm/config.toml")
	return errors.Join(os.MkdirAll(filepath.Dir(config), 0o700), os.WriteFile(config, []byte("[prices.bench]\ninput = 0\noutput = 0\n"), 0o600))
}

func slowQueries(l *lab) ([]figure, error) {
	took, err := median(3, func() (time.Duration, error) {
		took, _, err := l.ask(256, 256, time.Second)
		return took, err
	})
	if err != nil {
		return nil, err
	}
	return []figure{within("256 queries of 1 s at `--llm-jobs 256`", took, time.Second, span, 1.2)}, nil
}

func manyQueries(l *lab) ([]figure, error) {
	const jobs = 32
	few, fewConnections, err := l.ask(1000, jobs, 0)
	if err != nil {
		return nil, err
	}
	many, connections, err := l.ask(10_000, jobs, 0)
	if err != nil {
		return nil, err
	}
	return []figure{
		within("10,000 queries, against 1,000", many, few, span, 11),
		under("The same, connections opened at `--llm-jobs 32`", connections, fewConnections, count, 2*jobs),
	}, nil
}
