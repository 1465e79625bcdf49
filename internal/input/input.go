// Package input turns --context into one file in a run's folder.
//
// The run gets a copy so that a resume reads the same bytes, and so that the
// runtime can map the file without its changing underneath. A file or standard
// input is copied byte for byte, unless a byte order mark says that it is text:
// then it becomes plain UTF-8. A folder becomes its text files in path order,
// each under a line "==> PATH <==".
package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/text"
	"swarm/worktree"
)

// Limit is the size of the largest context, in bytes.
const Limit = 1 << 30

var errTooLarge = errors.New("it is over the limit of 1 GB. Split it, or give a part of it")

// Source is where a context comes from.
type Source struct {
	Path  string // a file, a folder, or "-"
	Stdin io.Reader
	// Secrets lets a folder's secret-like files in.
	Secrets bool
}

// LeftOut are files of a folder that the user may expect in the context.
type LeftOut struct{ Secret, Binary []string }

// Path is where a run's context is kept.
func Path(runDir string) string { return filepath.Join(runDir, "context") }

// draftPattern names the files that become a context, or hold a child loop's.
const draftPattern = "context-*"

// RemoveDrafts removes the copies that a kill has cut short in a run's folder. No process may have the run.
func RemoveDrafts(runDir string) error {
	drafts, err := fs.Glob(os.DirFS(runDir), draftPattern)
	for _, name := range drafts {
		err = errors.Join(err, os.Remove(filepath.Join(runDir, name)))
	}
	return err
}

// Store copies the context into a run's folder, in place of any that is there.
// It returns the files of a folder that it left out. If ctx ends, it leaves nothing.
func Store(ctx context.Context, src Source, runDir string) (LeftOut, error) {
	out, err := os.CreateTemp(runDir, draftPattern)
	if err != nil {
		return LeftOut{}, fmt.Errorf("--context: %w", err)
	}
	// Reading a pipe cannot be interrupted. A copy that is given up ends with the process.
	var left LeftOut
	copied := make(chan error, 1)
	go func() {
		var err error
		left, err = write(ctx, out, src)
		copied <- err
	}()
	select {
	case err = <-copied:
		if err = errors.Join(err, out.Close()); err == nil {
			err = os.Rename(out.Name(), Path(runDir))
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return LeftOut{}, errors.Join(fmt.Errorf("--context %s: %w", src.Path, err), os.Remove(out.Name()))
	}
	return left, nil
}

func write(ctx context.Context, out *os.File, src Source) (left LeftOut, err error) {
	in := src.Stdin
	if src.Path != "-" {
		file, err := os.Open(src.Path)
		if err != nil {
			return left, errors.Unwrap(err)
		}
		defer file.Close() //nolint:errcheck // only read
		in = file
	}
	if file, ok := in.(*os.File); ok {
		switch info, err := file.Stat(); {
		case err != nil:
			return left, err
		case info.IsDir():
			return writeFolder(ctx, out, src)
		case info.Size() > Limit:
			return left, errTooLarge
		}
	}
	if n, err := io.Copy(out, io.LimitReader(text.Decoding(in), Limit+1)); err != nil || n <= Limit {
		return left, err
	}
	return left, errTooLarge
}

// writeFolder leaves out .git, ignored and binary files, and symbolic links.
func writeFolder(ctx context.Context, file *os.File, src Source) (left LeftOut, err error) {
	folder, err := os.OpenRoot(src.Path)
	if err != nil {
		return left, err
	}
	defer folder.Close()                    //nolint:errcheck // only read
	repo, _ := worktree.Open(ctx, src.Path) // nil outside a repository
	excludes, err := repo.Excludes(ctx, src.Path, "")
	if err != nil {
		return left, err
	}
	out, size := bufio.NewWriter(file), int64(0)
	err = filetree.Walk(folder, ".", excludes, func(name string, entry fs.DirEntry, ignored bool) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored || !entry.Type().IsRegular():
			return nil
		case !src.Secrets && policy.IsSecret(name):
			left.Secret = append(left.Secret, name)
			return nil
		}
		n, err := writeEntry(out, folder, name, Limit-size)
		if size += n; n == 0 {
			left.Binary = append(left.Binary, name)
		}
		return err
	})
	return left, errors.Join(err, out.Flush())
}

// writeEntry writes nothing for a binary file.
func writeEntry(out *bufio.Writer, folder *os.Root, name string, room int64) (int64, error) {
	f, err := folder.Open(name)
	if err != nil {
		return 0, err
	}
	defer f.Close() //nolint:errcheck // only read
	in := bufio.NewReaderSize(text.Decoding(f), 8000)
	// A short file is an EOF, and Copy meets any other error again.
	if start, _ := in.Peek(8000); text.IsBinary(start) {
		return 0, nil
	}
	header := strings.NewReader("==> " + name + " <==\n")
	n, err := io.Copy(out, io.LimitReader(io.MultiReader(header, in, strings.NewReader("\n")), room+1))
	if n > room {
		return n, errTooLarge
	}
	return n, err
}
