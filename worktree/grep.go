package worktree

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Match is a line that Grep found.
type Match struct {
	Path string
	Line int    // from 1
	Text string // without its line end
}

// Grep returns the lines that match a Go regular expression, in the text files
// of a commit that match the globs, sorted by path and line.
func (r *Repo) Grep(ctx context.Context, commit, pattern string, globs []string) ([]Match, error) {
	search, err := newSearch(pattern)
	if err != nil {
		return nil, err
	}
	files, err := r.matching(ctx, commit, globs)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file change) bool { return file.to.mode == modeSymlink })

	// From about this many files on, starting git pays for itself.
	const bulk = 200
	read, workers := r.objects.readAll, 1
	if len(files) > bulk {
		read, workers = r.objects.stream, min(runtime.GOMAXPROCS(0), len(files)/bulk, 8)
		r.bulkReads.Lock() // one already uses every core
		defer r.bulkReads.Unlock()
	}
	found := make([][]Match, len(files))
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		var ids []string
		for i := worker; i < len(files); i += workers {
			ids = append(ids, files[i].to.id)
		}
		group.Go(func() error {
			search := search // each has its own scratch space
			return read(ctx, ids, func(n int, blob object) error {
				i := worker + n*workers
				found[i] = search.file(files[i].path, blob.data)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}
