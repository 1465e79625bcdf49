package orchestrator

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"swarm/internal/config"
	"swarm/orchestrator/state"
)

// settingsBefore returns, as they were at its start, the settings files that a run has rewritten
// in the checkout. Otherwise a thread could choose the verify command of the run's next attempt.
func (e *Engine) settingsBefore(ctx context.Context, run *state.Run) (map[string][]byte, error) {
	if e.Repo == nil || run.Origin == nil {
		return nil, nil
	}
	results := []string{run.Best.Commit}
	for _, landed := range run.Landed {
		results = append(results, landed.Result)
	}
	before := map[string][]byte{}
	for i, result := range results {
		if result == "" {
			continue
		}
		if has, err := e.Repo.Objects.Has(ctx, result); !has || err != nil {
			continue // the attempt says what is missing, if it needs it
		}
		files, err := e.Repo.Diffs.ChangedFiles(ctx, run.Origin.Base, result)
		for _, file := range files {
			if path.Base(file) != config.RepoFile {
				continue
			}
			written, _ := e.Repo.Objects.ReadFile(ctx, result, file) // either may be gone
			now, _ := os.ReadFile(filepath.Join(e.Repo.Root, file))
			if landed := i > 0; landed || bytes.Equal(written, now) {
				if before[file], err = e.Repo.Objects.ReadFile(ctx, run.Origin.Base, file); errors.Is(err, fs.ErrNotExist) {
					err = nil
				}
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return before, nil
}
