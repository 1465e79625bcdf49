package thread

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"swarm/internal/config"
	"swarm/internal/pathset"
	"swarm/internal/text"
	"swarm/worktree"
)

// ErrStrayed is wrapped by the error of work that changes a file which it may not.
var ErrStrayed = errors.New("it changed")

// Bounds say which files a thread may change: those in its scope, if it has one, that are not protected.
type Bounds struct {
	Settings *config.Settings
	Scope    []string
	// Since is the commit from which changes are the thread's to answer for.
	Since string
}

func (b Bounds) none() bool { return len(b.Scope)+len(b.Settings.Protect) == 0 }

// Check returns an error that wraps ErrStrayed, and names the files, if git says that a commit is out of bounds.
func (b Bounds) Check(ctx context.Context, repo *worktree.Repo, commit string) error {
	if b.none() || commit == b.Since {
		return nil
	}
	changed, err := repo.Diffs.ChangedFiles(ctx, b.Since, commit)
	var protected, outside, faults []string
	for _, file := range changed {
		if b.Settings.Protects(file) {
			protected = append(protected, file)
		} else if !b.inScope(file) {
			outside = append(outside, file)
		}
	}
	const most = 20
	if len(protected) > 0 {
		faults = append(faults, text.List(protected, most)+", which the setting protect puts out of every thread's reach")
	}
	if len(outside) > 0 {
		faults = append(faults, fmt.Sprintf("%s, outside its scope (%s)", text.List(outside, most), text.List(b.Scope, most)))
	}
	if len(faults) == 0 {
		return err
	}
	return fmt.Errorf("%w %s", ErrStrayed, strings.Join(faults, ", and "))
}

// inScope takes each of the scope's entries as the name of a file or folder, such as "[id].tsx", and as a glob.
func (b Bounds) inScope(file string) bool {
	names := append(pathset.Parents(file), file, ".")
	return len(b.Scope) == 0 || slices.ContainsFunc(b.Scope, func(glob string) bool {
		pattern := path.Clean(glob)
		if strings.HasSuffix(glob, "/") {
			pattern = path.Join(glob, "*/**")
		}
		return slices.Contains(names, path.Clean(glob)) || doublestar.MatchUnvalidated(pattern, file)
	})
}

// keepInBounds checks what an agent has done so far.
func (r *running) keepInBounds(ctx context.Context) error {
	bounds := Bounds{Settings: &r.Settings, Scope: r.Task.Scope, Since: r.Since}
	if r.tree == nil || r.Task.ReadOnly || bounds.none() {
		return nil
	}
	committed, err := r.tree.Commit(ctx, r.Message)
	if err != nil {
		return err
	}
	return bounds.Check(ctx, r.Repo, committed.Commit)
}
