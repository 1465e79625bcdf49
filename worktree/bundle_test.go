package worktree

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
)

func (f fixture) bundle(commit string, have ...string) *bytes.Buffer {
	f.T.Helper()
	var bundle bytes.Buffer
	check(f.T, f.repo.WriteBundle(f.ctx, &bundle, commit, have...))
	return &bundle
}

// worker returns an empty mirror with a pool.
func (f fixture) worker() fixture {
	dir := f.T.TempDir() + "/mirror"
	must(InitBare(f.ctx, dir, f.repo.Format))
	f.Path, f.repo = dir, must(InitBare(f.ctx, dir, f.repo.Format))
	return f.withPool(f.T.TempDir(), PoolOptions{})
}

func TestWorkTravelsInBundles(t *testing.T) {
	t.Parallel()
	for name, create := range kinds() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := open(create(t, files{"a": "a\n", "dir/b": "b\n"}), PoolOptions{})
			worker, base := f.worker(), f.Head()
			equal(t, "before", must(worker.repo.Has(f.ctx, base)), false)
			equal(t, "base", must(worker.repo.FetchBundle(f.ctx, f.bundle(base), "")), base)
			next := f.edit(base, files{"c": "c\n"})
			must(worker.repo.FetchBundle(f.ctx, f.bundle(next, base, strings.Repeat("1", len(base))), ""))

			done := worker.thread(next, "git log >/dev/null; cat c dir/b >> a")
			for _, commit := range []string{next, done.Commit} {
				equal(t, "returned", must(f.repo.FetchBundle(f.ctx, worker.bundle(commit, next), next)), commit)
			}
			equal(t, "files", f.contents(done.Commit), files{"a": "a\nc\nb\n", "c": "c\n", "dir/b": "b\n"})
			equal(t, "the mirror's fsck", worker.Git("fsck", "--no-dangling", done.Commit), "")
		})
	}
}

func TestBadBundlesAreRefused(t *testing.T) {
	t.Parallel()
	f := setUp(t, files{"a": "a"})
	worker, base := f.worker(), f.Head()
	must(worker.repo.FetchBundle(f.ctx, f.bundle(base), ""))
	first := worker.edit(base, files{"a": "b"})
	good := worker.bundle(first, base).Bytes()
	flipped := bytes.Clone(good)
	flipped[len(flipped)-30] ^= 1
	for name, bundle := range map[string][]byte{
		"empty":          nil,
		"not a bundle":   []byte("hello\n\n"),
		"cut short":      good[:len(good)-40],
		"damaged":        flipped,
		"unrelated":      worker.bundle(worker.store(files{"x": "x"})).Bytes(),
		"a .git in it":   worker.bundle(worker.store(files{".git/config": "x"}, base), base).Bytes(),
		"a missing base": worker.bundle(worker.edit(first, files{"c": "c"}), first).Bytes(),
		"missing parts":  bytes.Replace(worker.bundle(worker.edit(first, files{"d": "d"}), first).Bytes(), []byte("-"+first), []byte("-"+base), 1),
	} {
		if _, err := f.repo.FetchBundle(f.ctx, bytes.NewReader(bundle), base); !errors.Is(err, ErrBadBundle) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	f.Git("fsck", "--strict")
	file := t.TempDir() + "/bundle"
	check(t, os.WriteFile(file, good, 0o600))
	f.Git("bundle", "verify", file)
}
