package object

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/index"

	"swarm/worktree/internal/gitcmd"
)

// Reversed returns the changes that undo the given ones.
func Reversed(changes []Change) []Change {
	reversed := make([]Change, len(changes))
	for i, c := range changes {
		reversed[i] = Change{c.Path, c.To, c.From}
	}
	return reversed
}

// Stage makes the changes in git's index, without looking at any file.
func (s *Store) Stage(ctx context.Context, git gitcmd.Command, changes []Change) error {
	var removed, set []string
	for _, c := range changes {
		if c.To.Absent() {
			removed = append(removed, "0 "+s.git.ZeroID()+"\t"+c.Path)
		} else {
			set = append(set, c.To.Mode+" "+c.To.ID+"\t"+c.Path)
		}
	}
	return git.With("update-index", "-z", "--index-info").Feed(append(removed, set...), "\x00").Do(ctx)
}

// HashFiles stores the files at the changes' paths as git would on `git add`,
// and returns their entries by path. git must have an empty index of its own.
// It is told what each path held before, which decides line ends and modes.
// A path that git refuses, such as ".GIT/config", is missing from the answer.
func (s *Store) HashFiles(ctx context.Context, git gitcmd.Command, files []Change) (map[string]Entry, error) {
	known := slices.DeleteFunc(slices.Clone(files), func(c Change) bool { return c.From.Absent() })
	args := []string{"update-index", "--add", "--remove", "--replace"}
	if len(known) <= 50 { // a few fit on the command line, which saves a process
		for _, c := range known {
			args = append(args, "--cacheinfo", c.From.Mode+","+c.From.ID+","+c.Path)
		}
	} else if err := s.Stage(ctx, git, Reversed(known)); err != nil {
		return nil, err
	}
	add := git.With(append(args, "-z", "--stdin")...)
	if len(files) > 10 {
		add = add.SyncingOnce()
	}
	if err := add.Feed(Paths(files), "\x00").Do(ctx); err != nil {
		return nil, err
	}
	return s.staged(ctx, git)
}

// staged returns the entries in git's index. What go-git cannot read goes to git.
func (s *Store) staged(ctx context.Context, git gitcmd.Command) (map[string]Entry, error) {
	entries := map[string]Entry{}
	var read index.Index
	if content, err := os.ReadFile(git.IndexFile()); err == nil && s.git.Format == "sha1" && index.NewDecoder(bytes.NewReader(content)).Decode(&read) == nil {
		for _, e := range read.Entries {
			entries[e.Name] = Entry{strconv.FormatUint(uint64(e.Mode), 8), e.Hash.String()}
		}
		return entries, nil
	}
	lines, err := git.With("ls-files", "--stage", "-z").List(ctx)
	for _, line := range lines {
		info, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(info)
		entries[name] = Entry{fields[0], fields[1]}
	}
	return entries, err
}

// BlobID returns the ID that a blob of these bytes has.
func (s *Store) BlobID(content []byte) string {
	return s.hash(append(fmt.Appendf(make([]byte, 0, len(content)+32), "blob %d\x00", len(content)), content...))
}
