package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"swarm/internal/disk"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/reffile"
)

// unsynced holds the objects that Write has stored since the last Sync. Git syncs those that it writes, one by
// one. Doing that here would make a merge of a hundred branches wait for the disk some hundreds of times.
type unsynced struct {
	syncing sync.Mutex // so that no Sync returns while another is at work on its objects
	mu      sync.Mutex
	ids     []string
}

func (u *unsynced) add(ids ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ids = append(u.ids, ids...)
}

func (u *unsynced) take() (ids []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	ids, u.ids = u.ids, nil
	return ids
}

// Sync makes all that the store has written survive a power cut, and these other objects too, skipping any "".
func (s *Store) Sync(others ...string) error {
	s.unsynced.syncing.Lock()
	defer s.unsynced.syncing.Unlock()
	own := s.unsynced.take()
	var loose []string
	for _, id := range append(own, others...) {
		if id != "" {
			loose = append(loose, id[:2]+"/"+id[2:])
		}
	}
	if len(loose) == 0 {
		return nil
	}
	err := disk.Sync(filepath.Join(s.git.CommonDir, "objects"), loose...)
	if err != nil {
		s.unsynced.add(own...)
	}
	return err
}

// RemoveEmpty deletes the empty files that a power cut has left of objects which were not synced yet.
// Nothing can be read from them, and they make git gc and git fsck fail.
func (s *Store) RemoveEmpty() (err error) {
	dir := filepath.Join(s.git.CommonDir, "objects")
	names, _ := fs.Glob(os.DirFS(dir), "[0-9a-f][0-9a-f]/[0-9a-f]*") // the pattern is well formed
	for _, name := range names {
		if info, _ := os.Lstat(filepath.Join(dir, name)); info != nil && info.Size() == 0 {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}

// SetRefs moves refs as [gitcmd.Repo.SetRefs] does, once their objects are on disk.
func (s *Store) SetRefs(ctx context.Context, refs map[string]string) error {
	if err := s.Sync(); err != nil {
		return err
	}
	for ref, commit := range refs {
		if len(refs) == 1 && s.createRef(ctx, ref, commit) {
			return nil
		}
	}
	return s.git.SetRefs(ctx, refs)
}

// createRef makes a new ref of swarm's to a loose commit without starting git, and reports whether it could.
func (s *Store) createRef(ctx context.Context, ref, commit string) bool {
	own := strings.HasPrefix(ref, gitcmd.Heads+"swarm/") || strings.HasPrefix(ref, "refs/swarm/")
	if _, isCommit := s.roots.Load(commit); !own || !isCommit || s.git.Config.On("core.sharedrepository") {
		return false
	}
	if info, err := os.Stat(s.loosePath(commit)); err != nil || info.Size() == 0 {
		return false
	}
	_, committer, err := s.people(ctx)
	return err == nil && reffile.Dir(s.git.CommonDir).Create(ref, commit,
		fmt.Sprintf("%s %s %s\t%s", s.git.ZeroID(), commit, committer.at(time.Now()), gitcmd.ReflogMessage))
}
