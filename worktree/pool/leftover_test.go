package pool_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"swarm/internal/disk"
	"swarm/internal/gittest"
	"swarm/worktree"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

// releasedNode is a manifest's node in the format of the first release.
type releasedNode struct {
	Stamp struct {
		Inode             uint64
		Size              int64
		Modified, Changed int64
		Mode              uint32
	}
	Children map[string]*releasedNode
}

func recordAsReleased(t *testing.T, path string) *releasedNode {
	var st unix.Stat_t
	Check(t, unix.Lstat(path, &st))
	n := &releasedNode{Children: map[string]*releasedNode{}}
	n.Stamp.Inode, n.Stamp.Size, n.Stamp.Mode = st.Ino, st.Size, uint32(st.Mode) //nolint:unconvert // 16 bits on macOS
	n.Stamp.Modified, n.Stamp.Changed = st.Mtim.Nano(), st.Ctim.Nano()
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		for _, entry := range Must(os.ReadDir(path)) {
			n.Children[entry.Name()] = recordAsReleased(t, path+"/"+entry.Name())
		}
	}
	return n
}

func TestASlotOfTheFirstReleaseIsSalvagedAndReused(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a", "link": "-> a", "pkg/code": "1", "pkg/golden.out": "2", "same/b": "b"})
	base := f.Commit(Files{".gitignore": "*.out\n"})
	want := f.Read()
	Job{Dir: f.Path, Pool: f.PoolDir, Lease: pool.Lease{Base: base}, Script: "true"}.Run(t)
	slot := gittest.Dir{T: t, Path: Must(filepath.Glob(f.PoolDir + "/*"))[0]}
	var old struct {
		Tree, Settings string
		Root           *releasedNode
	}
	Check(t, gob.NewDecoder(bytes.NewReader(Must(os.ReadFile(slot.Join("manifest.v1"))))).Decode(&old))
	old.Root = recordAsReleased(t, slot.Join("tree"))
	var manifest strings.Builder
	Check(t, gob.NewEncoder(&manifest).Encode(old))
	slot.Write(Files{"manifest.v1": manifest.String(),
		"lease": `{"Base":"` + base + `","Branch":"work","Overlay":"","Began":"2026-01-02T03:04:05Z","Tip":""}`})
	slot.Sh("cd tree; printf A > a; mv pkg lib")
	untouched := recordAsReleased(t, slot.Join("tree/same/b"))

	Equal(t, "salvaged", len(Must(f.Pool.Salvage(f.Ctx))), 1)
	// Only the manifest's stamps can tell that the ignored file was moved, not made.
	Equal(t, "work", f.Contents("work"), Files{".gitignore": "*.out\n", "a": "A", "link": "-> a", "lib/code": "1", "lib/golden.out": "2", "same/b": "b"})
	w, dir := f.Acquire(pool.Lease{Base: base})
	defer w.Release()
	Equal(t, "the next thread's files", dir.Read(), want)
	Equal(t, "a file that needed no reset", recordAsReleased(t, dir.Join("same/b")), untouched)
}

func TestThePoolOfARenamedRepositoryIsSalvagedAndCleaned(t *testing.T) {
	t.Parallel()
	old := SetUp(t, Files{"a": "a", "b": "b"})
	Job{Dir: old.Path, Pool: old.PoolDir, Lease: pool.Lease{Base: old.Head(), Branch: "work"},
		Script: "printf A > a; rm b; printf new > new"}.Run(t)
	moved := gittest.Dir{T: t, Path: gittest.Temp(t).Join("renamed")}
	Check(t, os.Rename(old.Path, moved.Path))

	f := OpenDir(moved, pool.Options{})
	formerKey := worktree.KeyOf(old.Join(".git"))
	Equal(t, "the former key, and whether it is the new one", []any{formerKey, formerKey == f.Repo.Key}, []any{old.Repo.Key, false})
	f.Pool = pool.New(f.Repo, filepath.Join(filepath.Dir(old.PoolDir), formerKey), pool.Options{})
	saved := Must(f.Pool.Salvage(f.Ctx))
	Equal(t, "salvaged", saved, []pool.Salvaged{{Branch: "work", Base: f.Head(), Commit: f.Git("rev-parse", "work")}})
	Equal(t, "work", f.Contents("work"), Files{"a": "A", "new": "new"})
	f.Thread(f.Head(), `test ! -e new -a -z "$(git status -s)"; git log`)
	Equal(t, "cleaned", Must(f.Pool.Clean(f.Ctx)), 1)
	Check(t, f.Pool.Close())
	Equal(t, "the former folder is left", disk.Exists(old.PoolDir), false)
}

func TestClosingLeavesFoldersThatAreNoPool(t *testing.T) {
	t.Parallel()
	cache := gittest.Temp(t)
	cache.Sh("mkdir -p repo.git/refs")
	f := SetUp(t, Files{"a": "a"}).WithPool(cache.Path, pool.Options{})
	f.Thread(f.Head(), "true")
	Check(t, f.Pool.Close())
	Equal(t, "an empty folder beside the pool", disk.Exists(cache.Join("repo.git/refs")), true)
}

func TestSalvageRemovesObjectsThatAPowerCutHasEmptied(t *testing.T) {
	t.Parallel()
	f := backend{t: t}.setUp(Files{"a": "a"})
	commit := f.Edit(f.Head(), Files{"a": "never synced"})
	file := f.Join(".git/objects/" + commit[:2] + "/" + commit[2:])
	Check(t, errors.Join(os.Remove(file), os.WriteFile(file, nil, 0o444)))
	Must(f.Pool.Salvage(f.Ctx))
	Equal(t, "git fsck", f.Git("fsck", "--no-dangling"), "")
}
