package login

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
	"swarm/internal/filetree"
)

// A loan's folder, and what it holds. Only the home is the thread's to see.
const (
	loanPrefix = "loan-"
	homeName   = "home"
	recordName = "record.json"
	lockName   = "lock"
)

// Two locks lie beside the loans: one for writing a user's file, and one that keeps Recover from a loan that is being made.
const (
	writeLock = "write.lock"
	listLock  = "list.lock"
)

func (l *Loan) makeHome() error {
	list := flock.New(filepath.Join(l.keeper.Dir, listLock))
	if err := list.Lock(); err != nil {
		return err
	}
	defer list.Close() //nolint:errcheck // nothing was written
	dir, err := os.MkdirTemp(l.keeper.Dir, loanPrefix)
	if err != nil {
		return err
	}
	l.Home, l.lock = filepath.Join(dir, homeName), flock.New(filepath.Join(dir, lockName))
	return errors.Join(l.lock.Lock(), os.Mkdir(l.Home, 0o700), l.startGuard())
}

func (l *Loan) saveRecord() error {
	if l.Home == "" {
		return nil
	}
	return disk.WriteJSON(filepath.Join(filepath.Dir(l.Home), recordName), l.copies)
}

func (l *Loan) removeHome() error { return filetree.RemoveAll(filepath.Dir(l.Home)) }

// startGuard starts a shell that outlives this process. Its input ends without a
// line only if this process dies, and then it waits until the sandbox has ended the agent.
func (l *Loan) startGuard() error {
	if l.keeper.Guard == nil {
		return nil
	}
	guard := exec.Command("/bin/sh", append([]string{"-c", `read -r line || { sleep 1; exec "$@"; }`, "sh"}, l.keeper.Guard...)...)
	guard.Dir, guard.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	input, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	if err := guard.Start(); err != nil {
		return err
	}
	l.dismiss = func() {
		_, _ = input.Write([]byte("\n"))
		_ = guard.Wait() // it had nothing to do
	}
	return nil
}

// Recover closes the loans in dir whose process is gone.
func Recover(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil || !disk.Exists(filepath.Join(dir, listLock)) {
		return nil // nothing was ever lent
	}
	list := flock.New(filepath.Join(dir, listLock))
	if err := list.Lock(); err != nil {
		return err
	}
	defer list.Close() //nolint:errcheck // nothing was written
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), loanPrefix) {
			err = errors.Join(err, recoverLoan(dir, filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func recoverLoan(dir, folder string) error {
	l := &Loan{keeper: &Keeper{Dir: dir}, Home: filepath.Join(folder, homeName), lock: flock.New(filepath.Join(folder, lockName))}
	if locked, _ := l.lock.TryLock(); !locked { // it is in use, or has just been closed
		return nil
	}
	defer l.lock.Close() //nolint:errcheck // nothing was written
	copies, err := disk.ReadJSON[[]*copyOf](filepath.Join(folder, recordName))
	if err != nil {
		return err
	}
	if copies != nil {
		l.copies = *copies
	}
	for _, c := range l.copies {
		c.home, c.handled = l.Home, c.Base
		c.agree(c.Base)
	}
	if err := l.sync(); err != nil {
		return err
	}
	return l.removeHome()
}
