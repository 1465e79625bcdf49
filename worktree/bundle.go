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

	"swarm/internal/disk"
	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
)

// A bundle is in git's own format. It names its commit as bundleTip, and each
// commit whose parents it lacks (as in a shallow clone) under bundleShallow.
const (
	bundleHeader  = "# v3 git bundle\n"
	bundleFormat  = "@object-format="
	bundleTip     = "refs/swarm/tip"
	bundleShallow = "refs/swarm/shallow/"
)

// Bundles carries commits between a run's repository and its workers'.
type Bundles struct {
	git     *gitcmd.Repo
	objects *Objects
	refs    *Refs
}

// ErrBadBundle means that a bundle is damaged, incomplete, or not what was asked for.
var ErrBadBundle = errors.New("bad bundle")

// WriteBundle writes a bundle of the commit and its history, less what the
// receiver has. From a partial clone, history that was never fetched is left out.
func (b *Bundles) WriteBundle(ctx context.Context, w io.Writer, commit string, have ...string) error {
	revisions := []string{commit}
	for _, known := range have {
		revisions = append(revisions, "^"+known)
	}
	out, err := b.git.Command("rev-list", "--boundary", "--ignore-missing", "--stdin").Feed(revisions, "\n").Text(ctx)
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
	shallow, err := b.shallowCommits()
	if err != nil {
		return err
	}
	isSent := pathset.Of(sent)
	shallow = slices.DeleteFunc(shallow, func(id string) bool { return !isSent[id] })
	revisions = []string{commit}
	switch {
	case len(sent) == 0:
		needed = []string{commit}
	case len(needed) == 0 && b.git.Config.PartialClone():
		shallow, revisions = []string{commit}, []string{"--shallow " + commit, commit}
	}

	header := bundleHeader + bundleFormat + b.git.Format + "\n"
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
	pack := b.git.Command("pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout").Feed(revisions, "\n")
	pack.Stdout = w
	return pack.Do(ctx)
}

func (b *Bundles) shallowCommits() ([]string, error) {
	content, err := os.ReadFile(filepath.Join(b.git.CommonDir, "shallow"))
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
func (b *Bundles) FetchBundle(ctx context.Context, bundle io.Reader, base string) (string, error) {
	if base == "" && b.git.Root != "" {
		return "", errors.New("a bundle for the user's repository needs a base to check it against")
	}
	in := bufio.NewReader(bundle)
	header, err := b.readBundleHeader(in)
	if err == nil {
		err = b.unbundle(ctx, in, header, base)
	}
	if errors.As(err, new(*gitcmd.Error)) && !strings.Contains(err.Error(), "No space left") {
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

func (b *Bundles) readBundleHeader(in *bufio.Reader) (header bundleContents, err error) {
	for first := true; ; first = false {
		raw, err := in.ReadSlice('\n')
		line := strings.TrimSuffix(string(raw), "\n")
		if err != nil || first != (string(raw) == bundleHeader) {
			return header, fmt.Errorf("%w: no header", ErrBadBundle)
		}
		if line == "" {
			break
		}
		if first || line == bundleFormat+b.git.Format {
			continue
		}
		id, name, _ := strings.Cut(strings.TrimPrefix(line, "-"), " ")
		switch _, err := hex.DecodeString(id); {
		case err != nil || len(id) != len(b.git.ZeroID()):
			return header, fmt.Errorf("%w: a %s repository cannot use %q", ErrBadBundle, b.git.Format, line)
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

func (b *Bundles) unbundle(ctx context.Context, pack io.Reader, header bundleContents, base string) error {
	for _, id := range header.needed {
		if known, err := b.objects.Has(ctx, id); err != nil || !known {
			return cmp.Or(err, fmt.Errorf("%w: it builds on %s, which is not here", ErrBadBundle, id))
		}
	}
	store := b.git.Command("index-pack", "--stdin", "--fix-thin")
	if base == "" {
		if err := b.markShallow(ctx, header.shallow); err != nil {
			return err
		}
	} else {
		if header.objects < 1000 { // a pack for each thread would slow every later read
			store = b.git.Command("unpack-objects", "-q")
		}
		store.Args = append(store.Args, "--strict")
	}
	store.Stdin = pack
	if err := store.Do(ctx); err != nil {
		return err
	}
	revisions := []string{header.tip + "^{commit}"}
	for _, id := range header.needed {
		revisions = append(revisions, "^"+id)
	}
	if base != "" {
		revisions = []string{revisions[0], "^" + base} // the header's list is the sender's, and is not trusted
	}
	if err := b.git.Command("rev-list", "--objects", "--quiet", "--stdin").Feed(revisions, "\n").Do(ctx); err != nil || base == "" {
		return err
	}
	if descends, err := b.refs.IsAncestor(ctx, base, header.tip); err != nil || !descends {
		return cmp.Or(err, fmt.Errorf("%w: %s does not descend from %s", ErrBadBundle, header.tip, base))
	}
	return nil
}

// markShallow tells git that these commits' parents are not here.
func (b *Bundles) markShallow(ctx context.Context, commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	return b.git.Exclusively(ctx, func() error {
		known, err := b.shallowCommits()
		if err != nil {
			return err
		}
		all := slices.Compact(slices.Sorted(slices.Values(append(known, commits...))))
		return disk.Replace(filepath.Join(b.git.CommonDir, "shallow"), []byte(strings.Join(all, "\n")+"\n"))
	})
}
