package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"swarm/internal/input"
	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/protocol/event"
)

// keptContext is the size up to which a finished run keeps its copy of the context.
const keptContext = 32 << 20

// openContext returns the run's context, or nil if it has none. A path replaces it first.
func (a *app) openContext(ctx context.Context, at *attempt, path string) (*os.File, error) {
	if path != "" {
		src := input.Source{Path: a.input(path), Stdin: a.stdin, Secrets: at.grants.Has(policy.Secrets)}
		left, err := input.Store(ctx, src, at.log.Dir)
		if err != nil {
			return nil, err
		}
		tell := func(names []string, why string) {
			if len(names) > 0 {
				at.settings.Notices = append(at.settings.Notices, fmt.Sprintf("left %s out of the context: %s", text.List(names, 5), why))
			}
		}
		tell(left.Secret, "what may hold secrets needs --allow secrets")
		tell(left.Binary, "what is binary, or saved as UTF-16, is not text")
	} else if at.meta.ContextBytes == 0 {
		return nil, nil
	}
	file, err := os.Open(input.Path(at.log.Dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("run %s has finished, and no longer keeps its large context. Give it again with --context", at.log.ID)
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	at.meta.ContextBytes = info.Size()
	return file, nil
}

func (at *attempt) dropLargeContext(result *event.Result) error {
	if result.Status != event.Done || result.Next != "" || at.meta.ContextBytes <= keptContext {
		return nil
	}
	return os.RemoveAll(input.Path(at.log.Dir))
}
