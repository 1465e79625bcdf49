package main

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// peer runs the commands with the git sequence of swarm-code 0.1.24: a new
// worktree for each thread, a merge in the checkout for each, and removal at
// the end. It returns the time taken and the most disk used.
func (r repo) peer(commands []string, jobs int) (took time.Duration, disk int64, err error) {
	place := func(i int) (branch, path string) { return fmt.Sprint("peer/", i), r.path(fmt.Sprint("peer/", i)) }
	started := time.Now()
	var oneAtATime sync.Mutex
	var threads errgroup.Group
	threads.SetLimit(jobs)
	for i, command := range commands {
		threads.Go(func() error {
			branch, path := place(i)
			oneAtATime.Lock()
			_, _ = r.git(r.dir, []string{"branch", "-D", branch}) // there is none
			_, err := r.git(r.dir, []string{"worktree", "add", "-b", branch, path, "HEAD"})
			oneAtATime.Unlock()
			if err != nil {
				return err
			}
			if _, err := r.output(path, "sh", "-c", command); err != nil {
				return err
			}
			add := []string{"add", "-A"}
			_, err = r.git(path,
				add, []string{"diff", "--cached"},
				add, []string{"diff", "--cached", "--stat"},
				add, []string{"diff", "--cached", "--name-only"},
				add, []string{"status", "--porcelain"}, []string{"commit", "-m", branch})
			return err
		})
	}
	if err := threads.Wait(); err != nil {
		return 0, 0, err
	}
	for i := range commands {
		branch, _ := place(i)
		if _, err := r.git(r.dir, []string{"merge", "--no-ff", "-m", branch, branch}); err != nil {
			return 0, 0, err
		}
	}
	took = time.Since(started)

	if disk, err = r.diskUsage(r.path("peer")); err != nil {
		return 0, 0, err
	}

	started = time.Now()
	for i := range commands {
		branch, path := place(i)
		if _, err := r.git(r.dir, []string{"worktree", "remove", "--force", path}, []string{"branch", "-D", branch}); err != nil {
			return 0, 0, err
		}
	}
	return took + time.Since(started), disk, nil
}

func (l *lab) diskUsage(dir string) (int64, error) {
	out, err := l.output("", "du", "-sk", dir)
	if err != nil {
		return 0, err
	}
	var blocks int64
	_, err = fmt.Sscan(out, &blocks)
	return blocks << 10, err
}
