package login

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
)

// maxSize bounds what is read of a file. No login comes near it.
const maxSize = 1 << 20

// A copyOf is what a thread has of one of the user's files.
//
// A state file that holds no token may be a log or a lock, which threads must
// share. The thread gets a link to it, and has a copy only once it replaces the link.
type copyOf struct {
	File
	// Base is the user's file as the copy last agreed with it.
	Base []byte `json:"base"`

	home    string // "" if the agent works on the user's file
	linked  bool
	handled []byte          // the copy as it was last written or taken
	held    map[string]bool // every token that Base has had
}

// A change is what a sync found.
type change int

const (
	unchanged change = iota
	sameLogin        // the file changed, and its tokens did not
	ours             // the thread replaced the content
	theirs           // someone else did
	anyones          // the file is shared, so nothing says who did
)

func newCopy(file File, home string) (*copyOf, error) {
	content, _, err := readSmall(os.OpenFile(file.Path, readFlags, 0))
	c := &copyOf{File: file, home: home}
	c.agree(content)
	switch {
	case !c.private():
		return c, nil
	case c.TokensOnly && err != nil:
		return nil, fmt.Errorf("%s: %w", c.Path, err)
	case c.TokensOnly || hasTokens(content):
		return c, c.give(content)
	}
	c.linked = true
	slot := filepath.Join(home, c.InHome) // nothing has run in home yet
	target, err := filepath.Rel(filepath.Dir(c.InHome), c.LinkTarget())
	return c, errors.Join(err, os.MkdirAll(filepath.Dir(slot), 0o700), os.Symlink(target, slot))
}

func (c *copyOf) private() bool { return c.home != "" && c.InHome != "" && !c.linked }

func (c *copyOf) mayBeLogin() bool {
	return hasTokens(c.Base) || len(c.Base) > 0 && parse(c.Base) == nil
}

func (c *copyOf) agree(content []byte) {
	if c.Base = content; c.held == nil {
		c.held = map[string]bool{}
	}
	for _, token := range parse(content).tokens() {
		c.held[token] = true
	}
}

// sync takes the thread's change to the user's file, and then another's change to the copy.
func (c *copyOf) sync(writeLock string) (change, error) {
	mine, written, err := c.read()
	changed := err == nil && len(mine) > 0 && !bytes.Equal(mine, c.handled)
	if changed {
		lock := flock.New(writeLock)
		if err := lock.Lock(); err != nil {
			return unchanged, err
		}
		defer lock.Close() //nolint:errcheck // nothing was written
	}
	users, usersWritten, err := readSmall(os.OpenFile(c.Path, readFlags, 0))
	switch {
	case !changed && (err != nil || bytes.Equal(users, c.Base)), errors.Is(err, fs.ErrNotExist), errors.Is(err, errNoLogin):
		return unchanged, nil // a user who has signed out stays so
	case err != nil:
		return unchanged, err
	case hasTokens(c.Base) && parse(users) == nil: // it is being written in place
		if changed {
			err = errors.New("it holds no JSON object")
		}
		return unchanged, err
	}

	merged := users
	if changed {
		if merged = c.merge(users, mine, written.After(usersWritten)); !bytes.Equal(merged, users) {
			if err := c.save(merged); err != nil {
				return unchanged, err
			}
		}
		c.handled, c.linked = mine, false
	}
	found := ours
	switch {
	case bytes.Equal(merged, c.Base), blanks(c.Base, merged): // the loser of a race may blank its tokens, which must not reach the winner
		return unchanged, nil
	case !c.private():
		found = anyones
	case !bytes.Equal(users, c.Base) && !bytes.Equal(merged, c.handled):
		if found = theirs; c.give(merged) != nil {
			return unchanged, nil // the thread has put something in the way
		}
	}
	if bytes.HasPrefix(merged, c.Base) || hasTokens(c.Base) && maps.Equal(parse(merged).tokens(), parse(c.Base).tokens()) {
		found = sameLogin
	}
	c.agree(merged)
	return found, nil
}

// merge returns what the user's file should hold, now that the thread has changed its copy to mine.
func (c *copyOf) merge(users, mine []byte, mineIsNewer bool) []byte {
	alone := bytes.Equal(users, c.Base)
	switch {
	case hasTokens(c.Base):
		if o := parse(mine); !c.TokensOnly && alone && o.keepsTokensOf(parse(users), c.held) {
			return mine
		}
		return mergeTokens(c.Base, users, mine, c.held)
	case c.TokensOnly && (!isBareToken(users) || !isBareToken(mine)):
		return users
	case alone || mineIsNewer:
		return mine
	}
	return users
}

// read returns the copy, if it is a plain file in the home. The thread may have made it anything.
func (c *copyOf) read() ([]byte, time.Time, error) {
	home, err := os.OpenRoot(c.home)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer home.Close() //nolint:errcheck // nothing was written
	if info, err := home.Lstat(c.InHome); err != nil || !info.Mode().IsRegular() {
		return nil, time.Time{}, errNoLogin
	}
	return readSmall(home.OpenFile(c.InHome, readFlags, 0))
}

// give replaces the copy.
func (c *copyOf) give(content []byte) error {
	home, err := os.OpenRoot(c.home)
	if err != nil {
		return err
	}
	defer home.Close() //nolint:errcheck // the file is closed apart
	if err := home.MkdirAll(filepath.Dir(c.InHome), 0o700); err != nil {
		return err
	}
	if err := replace(home, c.InHome, content, 0o600); err != nil {
		return err
	}
	c.handled = content
	return nil
}

// save writes the user's file, through any link, and keeps its mode.
func (c *copyOf) save(content []byte) error {
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close() //nolint:errcheck // the file is closed apart
	// Other threads hold a shared file by its inode, and nothing can be renamed over one that is mounted into a container.
	if !c.TokensOnly && !hasTokens(c.Base) || replace(folder, filepath.Base(path), content, info.Mode().Perm()) != nil {
		if err := os.WriteFile(path, content, 0); err != nil {
			return err
		}
	}
	return disk.Sync(filepath.Dir(path), filepath.Base(path))
}

// replace writes a file so that a reader, or a power cut, finds the old content or the new.
func replace(root *os.Root, name string, content []byte, mode fs.FileMode) error {
	temporary := name + "." + rand.Text()
	f, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}

// readFlags keep a pipe from blocking the open.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

var errNoLogin = errors.New("it is not a plain file of under 1 MB")

// readSmall reads and closes a file that has just been opened, and says when it was written.
func readSmall(f *os.File, err error) ([]byte, time.Time, error) {
	if err != nil {
		return nil, time.Time{}, err
	}
	defer f.Close() //nolint:errcheck // nothing was written
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, time.Time{}, errNoLogin
	}
	content, err := io.ReadAll(io.LimitReader(f, maxSize))
	return content, info.ModTime(), err
}
