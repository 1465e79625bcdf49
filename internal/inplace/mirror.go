package inplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/internal/sandbox"
)

// maxMirrorBytes keeps a mirror from filling the disk.
const maxMirrorBytes = 8 << 30

// A mirror is a private worktree that commands see in place of the user's
// folder. Landlock cannot take .git or a secret out of a folder that it allows,
// so the mirror is a copy without them. Before each command it is brought up to
// date, and afterwards the command's changes are made in the user's folder.
//
// It is a plain copy and not a checkout, since a command must see uncommitted
// and ignored files too, and the folder may be no repository.
type mirror struct {
	dir  string
	skip []string
	// The stamps of the user's folder and of the mirror, when the two were last the same.
	userStamps, ownStamps stamps
}

type stamps map[string]filetree.Stamp

func (m *mirror) run(ctx context.Context, box *sandbox.Sandbox, user *os.Root, c sandbox.Command) (int, error) {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return -1, err
	}
	own, err := os.OpenRoot(m.dir)
	if err != nil {
		return -1, err
	}
	defer own.Close() //nolint:errcheck // it buffers nothing

	if err := m.refresh(ctx, user, own, c.Grants.Has(policy.Secrets)); err != nil {
		return -1, fmt.Errorf("copying the folder for a command: %w", err)
	}
	announce := c.BeforeWrite
	c.Dir, c.UserTree, c.BeforeWrite = m.dir, false, nil
	status, err := box.Run(ctx, c)
	for _, problem := range m.apply(own, user, announce) {
		fmt.Fprintln(c.Stderr, "swarm:", problem)
		status = cmp.Or(status, 1)
	}
	return status, err
}

// refresh makes the mirror the same as the user's folder.
func (m *mirror) refresh(ctx context.Context, user, own *os.Root, secrets bool) error {
	userStamps := m.scan(user)
	var size int64
	for name, stamp := range userStamps {
		size += stamp.Size
		if !secrets && stamp.IsFile() && policy.IsSecret(filepath.Join(filepath.Base(user.Name()), name)) {
			delete(userStamps, name)
		}
	}
	if size > maxMirrorBytes {
		return fmt.Errorf("it holds %d MB, and the limit is %d MB. With user namespaces no copy is needed: see swarm doctor", size>>20, maxMirrorBytes>>20)
	}
	for _, name := range changed(m.userStamps, userStamps) {
		if err := cmp.Or(ctx.Err(), copyEntry(user, own, name, userStamps[name], false)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	m.userStamps, m.ownStamps = userStamps, m.scan(own)
	return nil
}

// apply makes a command's changes in the user's folder, and returns those that it could not.
func (m *mirror) apply(own, user *os.Root, announce announcer) (problems []error) {
	ownStamps := m.scan(own)
	for _, name := range changed(m.ownStamps, ownStamps) {
		err := m.mayApply(own, user, name, ownStamps[name])
		if err == nil && announce != nil {
			announce(filepath.Join(user.Name(), name), false)
		}
		if err == nil {
			err = copyEntry(own, user, name, ownStamps[name], ownStamps[name].Inode == m.ownStamps[name].Inode)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the change to %s was not kept: %w", name, err))
			m.userStamps[name] = filetree.Stamp{Size: -1} // matches no file, so the next refresh resets the mirror's
		} else if ownStamps[name].Exists() {
			m.userStamps[name] = filetree.StampOf(user.Lstat(name))
		} else {
			delete(m.userStamps, name)
		}
	}
	return problems
}

// mayApply refuses a change to a file that the command was not shown, or that the user has edited since.
func (m *mirror) mayApply(own, user *os.Root, name string, wanted filetree.Stamp) error {
	if _, err := own.Lstat(name); errors.Is(err, fs.ErrPermission) {
		return err // the command made it unreadable, and did not delete it
	}
	if above := filetree.FileAbove(user, name); above != "" {
		return fmt.Errorf("%s is not a folder", above)
	}
	now, shown := filetree.StampOf(user.Lstat(name)), m.userStamps[name]
	if now != shown && (now.IsFile() || shown.IsFile() || now.Exists() && wanted.IsFile()) {
		return errors.New("the file is hidden from commands, or was edited meanwhile")
	}
	return nil
}

func (m *mirror) scan(root *os.Root) stamps {
	found := stamps{}
	_ = filetree.Walk(root, ".", filetree.Excludes{}, func(name string, d fs.DirEntry, _ bool) error { // Walk returns only the errors of this function
		if slices.Contains(m.skip, filepath.Join(root.Name(), name)) {
			return fs.SkipDir
		}
		if stamp := filetree.StampOf(d.Info()); stamp.IsFile() || d.IsDir() {
			found[name] = stamp
		}
		return nil
	})
	return found
}

// changed lists the names that differ: those that have gone, deepest first, and then the rest.
func changed(before, after stamps) (names []string) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(before))) {
		if !after[name].Exists() {
			names = append(names, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if after[name] != before[name] {
			names = append(names, name)
		}
	}
	return names
}

// copyEntry makes name in the root to the same as in from, where it has this stamp.
// edited says that a command wrote over the file, and did not replace it.
func copyEntry(from, to *os.Root, name string, stamp filetree.Stamp, edited bool) error {
	if there := filetree.StampOf(to.Lstat(name)); there.Exists() && (!stamp.Exists() || there.Mode.IsDir() != stamp.Mode.IsDir()) {
		// A folder that still holds something, such as a secret, stays.
		if err := to.Remove(name); err != nil && (stamp.Exists() || !there.Mode.IsDir()) {
			return err
		}
	}
	if !stamp.Exists() {
		return nil
	}
	if stamp.Mode.IsDir() {
		return to.MkdirAll(name, 0o777)
	}
	info, err := from.Lstat(name)
	if err != nil {
		return err
	}
	content, err := filetree.Content(from, name, stamp.Mode)
	if err != nil {
		return err
	}
	write := filetree.Write
	if edited {
		write = filetree.Rewrite
	}
	if err := errors.Join(write(to, name, content, stamp.Mode), content.Close()); err != nil || !stamp.Mode.IsRegular() {
		return err
	}
	return to.Chtimes(name, info.ModTime(), info.ModTime()) // build tools go by it
}
