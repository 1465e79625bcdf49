package worktree

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"swarm/worktree/internal/object"
)

// Search finds lines in the files of a commit.
type Search struct {
	objects   *object.Store
	bulkReads sync.Mutex
}

// Match is a line that Grep found.
type Match struct {
	Path string
	Line int    // from 1
	Text string // without its line end
}

// Grep returns the lines that match a Go regular expression, in the text files
// of a commit that match the globs, sorted by path and line.
func (s *Search) Grep(ctx context.Context, commit, pattern string, globs []string) ([]Match, error) {
	matcher, err := newMatcher(pattern)
	if err != nil {
		return nil, err
	}
	files, err := matching(ctx, s.objects, commit, globs)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file object.Change) bool { return file.To.Mode == object.ModeSymlink })

	// From about this many files on, starting git pays for itself.
	const bulk = 200
	read, workers := s.objects.ReadAll, 1
	if len(files) > bulk {
		read, workers = s.objects.Stream, min(runtime.GOMAXPROCS(0), len(files)/bulk, 8)
		s.bulkReads.Lock() // one already uses every core
		defer s.bulkReads.Unlock()
	}
	found := make([][]Match, len(files))
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		var ids []string
		for i := worker; i < len(files); i += workers {
			ids = append(ids, files[i].To.ID)
		}
		group.Go(func() error {
			matcher := matcher // each has its own scratch space
			return read(ctx, ids, func(n int, blob object.Object) error {
				i := worker + n*workers
				found[i] = matcher.file(files[i].Path, blob.Data)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}
