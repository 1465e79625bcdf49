package orchestrator

import (
	"context"

	"swarm/protocol"
)

// reading answers a call from the result as it is when the call arrives.
func (r *Run) reading(read func(ctx context.Context, commit string) protocol.Response) work {
	commit, err := r.head()
	if err != nil {
		return nil // the run is ending
	}
	return func(ctx context.Context) protocol.Response { return read(ctx, commit) }
}

func (r *Run) acceptFiles(m *protocol.FilesRequest) work {
	return r.reading(func(ctx context.Context, commit string) protocol.Response {
		files, err := r.Repo.Objects.Files(ctx, commit, m.Globs)
		return &protocol.FilesResult{Answer: failure(err), Files: files}
	})
}

func (r *Run) acceptRead(m *protocol.ReadRequest) work {
	return r.reading(func(ctx context.Context, commit string) protocol.Response {
		content, err := r.Repo.Objects.ReadFile(ctx, commit, m.Path)
		return &protocol.ReadResult{Answer: failure(err), Content: string(content)}
	})
}

func (r *Run) acceptGrep(m *protocol.GrepRequest) work {
	return r.reading(func(ctx context.Context, commit string) protocol.Response {
		found, err := r.Repo.Search.Grep(ctx, commit, m.Pattern, m.Globs)
		matches := make([]protocol.Match, len(found))
		for i, match := range found {
			matches[i] = protocol.Match(match)
		}
		return &protocol.GrepResult{Answer: failure(err), Matches: matches}
	})
}
