package worktree_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"swarm/worktree"
	. "swarm/worktree/internal/repotest"
	"swarm/worktree/pool"
)

func bundleOf(f Fixture, commit string, have ...string) *bytes.Buffer {
	f.T.Helper()
	var bundle bytes.Buffer
	Check(f.T, f.Repo.Bundles.WriteBundle(f.Ctx, &bundle, commit, have...))
	return &bundle
}

// workerFor returns an empty mirror with a pool.
func workerFor(f Fixture) Fixture {
	dir := f.T.TempDir() + "/mirror"
	Must(worktree.InitBare(f.Ctx, dir, f.Repo.Format))
	f.Path, f.Repo = dir, Must(worktree.InitBare(f.Ctx, dir, f.Repo.Format))
	return f.WithPool(f.T.TempDir(), pool.Options{})
}

func TestWorkTravelsInBundles(t *testing.T) {
	t.Parallel()
	for name, create := range Kinds() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := OpenDir(create(t, Files{"a": "a\n", "dir/b": "b\n"}), pool.Options{})
			worker, base := workerFor(f), f.Head()
			Equal(t, "before", Must(worker.Repo.Objects.Has(f.Ctx, base)), false)
			Equal(t, "base", Must(worker.Repo.Bundles.FetchBundle(f.Ctx, bundleOf(f, base), "")), base)
			next := f.Edit(base, Files{"c": "c\n"})
			Must(worker.Repo.Bundles.FetchBundle(f.Ctx, bundleOf(f, next, base, strings.Repeat("1", len(base))), ""))

			done := worker.Thread(next, "git log >/dev/null; cat c dir/b >> a")
			for _, commit := range []string{next, done.Commit} {
				Equal(t, "returned", Must(f.Repo.Bundles.FetchBundle(f.Ctx, bundleOf(worker, commit, next), next)), commit)
			}
			Equal(t, "files", f.Contents(done.Commit), Files{"a": "a\nc\nb\n", "c": "c\n", "dir/b": "b\n"})
			Equal(t, "the mirror's fsck", worker.Git("fsck", "--no-dangling", done.Commit), "")
		})
	}
}

func TestBadBundlesAreRefused(t *testing.T) {
	t.Parallel()
	f := SetUp(t, Files{"a": "a"})
	worker, base := workerFor(f), f.Head()
	Must(worker.Repo.Bundles.FetchBundle(f.Ctx, bundleOf(f, base), ""))
	first := worker.Edit(base, Files{"a": "b"})
	good := bundleOf(worker, first, base).Bytes()
	flipped := bytes.Clone(good)
	flipped[len(flipped)-30] ^= 1
	for name, bundle := range map[string][]byte{
		"empty":          nil,
		"not a bundle":   []byte("hello\n\n"),
		"cut short":      good[:len(good)-40],
		"damaged":        flipped,
		"unrelated":      bundleOf(worker, worker.Store(Files{"x": "x"})).Bytes(),
		"a .git in it":   bundleOf(worker, worker.Store(Files{".git/config": "x"}, base), base).Bytes(),
		"a missing base": bundleOf(worker, worker.Edit(first, Files{"c": "c"}), first).Bytes(),
		"missing parts":  bytes.Replace(bundleOf(worker, worker.Edit(first, Files{"d": "d"}), first).Bytes(), []byte("-"+first), []byte("-"+base), 1),
	} {
		if _, err := f.Repo.Bundles.FetchBundle(f.Ctx, bytes.NewReader(bundle), base); !errors.Is(err, worktree.ErrBadBundle) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	f.Git("fsck", "--strict")
	file := t.TempDir() + "/bundle"
	Check(t, os.WriteFile(file, good, 0o600))
	f.Git("bundle", "verify", file)
}
