package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

var cuts = flag.Int("cuts", 6, "how many seeded moments TestPowerCutAndResume tries")

// ext4Shutdown with noFlush stops a file system at once, and drops all that is only in memory.
const ext4Shutdown, noFlush = 0x8004587d, 2

// The user's repository and swarm's folder are on an ext4 image of the test's own.
func TestPowerCutAndResume(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can mount an image")
	}
	breakAndResume(t, *cuts, func(t *testing.T) (string, func(*user, func())) {
		dir := t.TempDir()
		sh := func(script string) error {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); err != nil {
				return errors.Join(err, errors.New(string(out)))
			}
			return nil
		}
		if err := sh("truncate -s 256M before; mkfs.ext4 -q -b 4096 before; mkdir disk; mount -o loop before disk"); err != nil {
			t.Skipf("cannot mount an image: %v", err)
		}
		t.Cleanup(func() {
			if err := sh("umount -l disk"); err != nil {
				t.Error(err)
			}
		})
		return dir + "/disk", func(u *user, runAndKill func()) {
			u.must(sh("sync -f disk"))
			runAndKill()
			// Syncing one file stores every other's name and not its content, which is the worst moment for a cut.
			u.must(sh("echo > disk/other; sync disk/other"))
			disk, err := os.Open(dir + "/disk/other")
			u.must(err)
			u.must(errors.Join(unix.IoctlSetPointerInt(int(disk.Fd()), ext4Shutdown, noFlush), disk.Close()))
			// Another test's sandbox may hold the old mount, so a copy takes its place.
			u.must(sh(`cp --sparse=always before after; umount -l disk; mount -o loop after disk
				find disk/.swarm -name lease -exec sed -i 's/"Boot":"/&earlier/' {} +`))
		}
	})
}
