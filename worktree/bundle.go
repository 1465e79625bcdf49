package worktree

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A bundle is in git's own format. It names its commit as bundleTip, and each
// commit whose parents it lacks (as in a shallow clone) under bundleShallow.
const (
	bundleHeader  = "# v3 git bundle\n"
	bundleFormat  = "@object-format="
	bundleTip     = "refs/swarm/tip"
	bundleShallow = "refs/swarm/shallow/"
)

// ErrBadBundle means that a bundle is damaged, incomplete, or not what was asked for.
var ErrBadBundle = errors.New("bad bundle")

// InitBare opens the bare repository in dir, making it if need be, for a worker
// to receive bundles in. format is the source's [Repo.Format].
func InitBare(ctx context.Context, dir, format string) (*Repo, error) {
	if format != "sha1" && format != "sha256" {
		return nil, fmt.Errorf("unknown object format %q", format)
	}
	if _, err := Version(ctx); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !exists(dir) {
		// Made aside and renamed, so that no process sees half of one.
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return nil, err
		}
		draft, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
		if err != nil {
			return nil, err
		}
		err = command{dir: draft}.with("init", "--quiet", "--bare", "--template=", "--object-format="+format).do(ctx)
		if err == nil {
			err = os.Rename(draft, dir)
		}
		if err := errors.Join(err, os.RemoveAll(draft)); err != nil && !exists(dir) {
			return nil, err
		}
	}
	return newRepo(format, "", dir, dir), nil
}

// WriteBundle writes a bundle of the commit and its history, less what the
// receiver has. From a partial clone, history that was never fetched is left out.
func (r *Repo) WriteBundle(ctx context.Context, w io.Writer, commit string, have ...string) error {
	c, err := r.settings(ctx)
	if err != nil {
		return err
	}
	revisions := []string{commit}
	for _, known := range have {
		revisions = append(revisions, "^"+known)
	}
	out, err := r.git("rev-list", "--boundary", "--ignore-missing", "--stdin").feed(revisions, "\n").text(ctx)
	if err != nil {
		return err
	}
	var sent, needed []string
	for id := range strings.FieldsSeq(out) {
		if boundary, ok := strings.CutPrefix(id, "-"); ok {
			needed = append(needed, boundary)
		} else {
			sent = append(sent, id)
		}
	}
	shallow, err := r.shallowCommits()
	if err != nil {
		return err
	}
	isSent := setOf(sent)
	shallow = slices.DeleteFunc(shallow, func(id string) bool { return !isSent[id] })
	revisions = []string{commit}
	switch {
	case len(sent) == 0:
		needed = []string{commit}
	case len(needed) == 0 && c.partialClone():
		shallow, revisions = []string{commit}, []string{"--shallow " + commit, commit}
	}

	header := bundleHeader + bundleFormat + r.Format + "\n"
	for _, id := range needed {
		header += "-" + id + " \n"
		revisions = append(revisions, "^"+id)
	}
	for _, id := range shallow {
		header += id + " " + bundleShallow + id + "\n"
	}
	if _, err := io.WriteString(w, header+commit+" "+bundleTip+"\n\n"); err != nil {
		return err
	}
	pack := r.git("pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout").feed(revisions, "\n")
	pack.stdout = w
	return pack.do(ctx)
}

func (r *Repo) shallowCommits() ([]string, error) {
	content, err := os.ReadFile(filepath.Join(r.CommonDir, "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(content)), err
}

// FetchBundle stores a bundle's objects and returns its commit. It moves no branch.
//
// With a base, the bundle is not trusted: every object must be well formed,
// none may be missing, and the commit must descend from base. Without one it is
// a run's own history, which only a repository from [InitBare] accepts.
// A bundle that fails is an [ErrBadBundle].
func (r *Repo) FetchBundle(ctx context.Context, bundle io.Reader, base string) (string, error) {
	if base == "" && r.Root != "" {
		return "", errors.New("a bundle for the user's repository needs a base to check it against")
	}
	in := bufio.NewReader(bundle)
	header, err := r.readBundleHeader(in)
	if err == nil {
		err = r.unbundle(ctx, in, header, base)
	}
	if failure := new(*GitError); errors.As(err, failure) && !strings.Contains(err.Error(), "No space left") {
		err = fmt.Errorf("%w: %w", ErrBadBundle, err)
	}
	if err != nil {
		return "", err
	}
	return header.tip, nil
}

type bundleContents struct {
	tip             string
	needed, shallow []string
	objects         uint32
}

func (r *Repo) readBundleHeader(in *bufio.Reader) (header bundleContents, err error) {
	for first := true; ; first = false {
		raw, err := in.ReadSlice('\n')
		line := strings.TrimSuffix(string(raw), "\n")
		if err != nil || first != (string(raw) == bundleHeader) {
			return header, fmt.Errorf("%w: no header", ErrBadBundle)
		}
		if line == "" {
			break
		}
		if first || line == bundleFormat+r.Format {
			continue
		}
		id, name, _ := strings.Cut(strings.TrimPrefix(line, "-"), " ")
		switch _, err := hex.DecodeString(id); {
		case err != nil || len(id) != len(r.zeroID()):
			return header, fmt.Errorf("%w: a %s repository cannot use %q", ErrBadBundle, r.Format, line)
		case line[0] == '-':
			header.needed = append(header.needed, id)
		case name == bundleTip:
			header.tip = id
		case strings.HasPrefix(name, bundleShallow):
			header.shallow = append(header.shallow, id)
		}
	}
	start, err := in.Peek(12) // "PACK", a version and a count
	if err != nil || header.tip == "" {
		return header, fmt.Errorf("%w: no commit", ErrBadBundle)
	}
	header.objects = binary.BigEndian.Uint32(start[8:])
	return header, nil
}

func (r *Repo) unbundle(ctx context.Context, pack io.Reader, header bundleContents, base string) error {
	for _, id := range header.needed {
		if known, err := r.Has(ctx, id); err != nil || !known {
			return cmp.Or(err, fmt.Errorf("%w: it builds on %s, which is not here", ErrBadBundle, id))
		}
	}
	store := r.git("index-pack", "--stdin", "--fix-thin")
	if base == "" {
		if err := r.markShallow(ctx, header.shallow); err != nil {
			return err
		}
	} else {
		if header.objects < 1000 { // a pack for each thread would slow every later read
			store = r.git("unpack-objects", "-q")
		}
		store.args = append(store.args, "--strict")
	}
	store.stdin = pack
	if err := store.do(ctx); err != nil {
		return err
	}
	revisions := []string{header.tip + "^{commit}"}
	for _, id := range header.needed {
		revisions = append(revisions, "^"+id)
	}
	if base != "" {
		revisions = []string{revisions[0], "^" + base} // the sender's word on what we have is not proof
	}
	if err := r.git("rev-list", "--objects", "--quiet", "--stdin").feed(revisions, "\n").do(ctx); err != nil || base == "" {
		return err
	}
	if descends, err := r.IsAncestor(ctx, base, header.tip); err != nil || !descends {
		return cmp.Or(err, fmt.Errorf("%w: %s does not descend from %s", ErrBadBundle, header.tip, base))
	}
	return nil
}

// markShallow tells git that these commits' parents are not here.
func (r *Repo) markShallow(ctx context.Context, commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return r.exclusively(ctx, func() error {
		known, err := r.shallowCommits()
		if err != nil {
			return err
		}
		all := slices.Compact(slices.Sorted(slices.Values(append(known, commits...))))
		return replaceFile(filepath.Join(r.CommonDir, "shallow"), []byte(strings.Join(all, "\n")+"\n"))
	})
}
