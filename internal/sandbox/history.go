package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"swarm/internal/disk"
	"swarm/internal/filetree"
	"swarm/internal/policy"
	"swarm/worktree"
)

// A history is the part of a repository that commands see: its branches and tags,
// and a copy of the objects that those reach. The real object folder also holds
// stashes, and whatever was staged or committed by mistake and taken back.
//
// The copy is made by git pack-objects, and grows by a pack when there are new
// commits. The packs of the user's own refs are kept for later runs, for as long
// as everything in them is still reached.
type history struct {
	folder string // for the kept packs, and each run's objects

	mu      sync.Mutex
	objects string          // this run's; "" until it is made
	held    map[string]bool // the tips whose objects it holds
	refs    string          // as in a packed-refs file
	read    time.Time       // when the reading of refs began
	index   filetree.Stamp  // of the user's index, when its objects were last copied
	hidden  int             // how many paths were left out then
}

// snapshot is a history as one command sees it.
type snapshot struct {
	objects, refs string
	head          string // what a HEAD file holds; "" if the branch is unborn
}

// keptPack holds what Tips reach and the packs before it lack.
type keptPack struct {
	Names   []string
	Tips    []string
	Shallow string // where history was cut off when it was made
}

const (
	historyFolder, keptFolder, keptList = "history", "kept", "packs.json"

	maxKeptPacks = 16
	// stableDepth is how far back the first pack ends, so that amending a commit does not spoil it.
	stableDepth = 20
	// abandonedAfter is how long the objects of a killed run stay.
	abandonedAfter = 48 * time.Hour
)

// isUsers reports whether Dir is one of the repository's own git folders, and not a pooled worktree's.
func (g Git) isUsers() bool { return policy.Within(g.Dir, g.Common) }

// packer reads nothing that a command could have written.
func (g Git) packer() worktree.Packer {
	if g.isUsers() {
		return worktree.Packer{GitDir: g.Dir, CommonDir: g.Common}
	}
	return worktree.Packer{GitDir: g.Common, CommonDir: g.Common}
}

// update brings the history up to date. Unless fresh is set, the refs as they were last read will do.
// What the user has staged under the hidden paths is left out.
func (h *history) update(ctx context.Context, git Git, fresh bool, hidden []string) (snapshot, error) {
	asked := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	// Threads that start together share one reading.
	fresh = fresh && (git.isUsers() || !h.read.After(asked))
	head, _ := os.ReadFile(filepath.Join(git.Dir, "HEAD")) // git says so if it is missing
	commit := strings.TrimSpace(string(head))
	if now := time.Now(); h.objects != "" && os.Chtimes(h.objects, now, now) != nil {
		h.objects = "" // someone has emptied the cache
	}
	if !fresh && h.objects != "" && h.held[commit] {
		return snapshot{h.objects, h.refs, commit}, nil
	}

	reading := time.Now()
	refs, err := readRefs(ctx, git, commit)
	if err != nil {
		return snapshot{}, err
	}
	if h.objects == "" {
		if err := h.open(ctx, git, refs); err != nil {
			return snapshot{}, errors.Join(err, h.remove())
		}
	}
	pack := filepath.Join(h.objects, "pack")
	tips := slices.DeleteFunc(refs.all, func(tip string) bool { return h.held[tip] })
	if len(tips) > 0 {
		if _, err := git.packer().Pack(ctx, pack, tips, slices.Collect(maps.Keys(h.held))); err != nil {
			return snapshot{}, err
		}
	}
	for _, tip := range tips {
		h.held[tip] = true
	}
	h.refs, h.read = refs.packed, reading
	if index := filetree.StampOf(os.Stat(filepath.Join(git.Dir, "index"))); git.isUsers() && (index != h.index || len(hidden) < h.hidden) {
		var committed []string
		if refs.commit != "" {
			committed = []string{refs.commit + "^{tree}"}
		}
		if _, err := git.packer().PackIndex(ctx, pack, committed, hidden); err != nil {
			return snapshot{}, err
		}
		h.index, h.hidden = index, len(hidden)
	}
	// A partial clone fetches the files of old commits as they are needed. Those come from the remote.
	for _, marker := range existing(filepath.Join(git.Common, "objects", "pack"), "*.promisor") {
		err = errors.Join(err, linkPack(strings.TrimSuffix(marker.Path, ".promisor"), pack))
	}
	return snapshot{h.objects, h.refs, refs.head}, err
}

// refList is what a repository's refs name.
type refList struct {
	packed       string
	head, commit string
	users, all   []string // tips: those of the user's own refs, and also swarm's and HEAD's
}

// readRefs reads the refs through git, which alone knows a reftable. head is the content of the tree's HEAD file.
func readRefs(ctx context.Context, git Git, head string) (refList, error) {
	refs := refList{head: head, commit: head}
	if git.isUsers() {
		refs.head, refs.commit = "", ""
	}
	all, err := git.packer().Refs(ctx, refs.commit)
	var packed strings.Builder
	for _, ref := range all {
		packed.WriteString(ref.Tip + " " + ref.Name + "\n")
		if refs.all = append(refs.all, ref.Tip); !strings.HasPrefix(ref.Name, "refs/heads/swarm/") {
			refs.users = append(refs.users, ref.Tip)
		}
		if ref.CheckedOut && git.isUsers() {
			refs.head, refs.commit = "ref: "+ref.Name, ref.Tip
		}
	}
	if refs.commit == "" {
		detached := git.packer().Head(ctx)
		refs.head, refs.commit = detached, detached
	}
	if refs.packed = packed.String(); refs.commit != "" {
		refs.all = append(refs.all, refs.commit)
	}
	return refs, err
}

// open makes this run's object folder, from the kept packs.
func (h *history) open(ctx context.Context, git Git, refs refList) (err error) {
	h.held, h.index = map[string]bool{}, filetree.Stamp{}
	if h.folder == "" {
		if h.objects, err = os.MkdirTemp("", "swarm-"); err != nil {
			return err
		}
		return os.Mkdir(filepath.Join(h.objects, "pack"), 0o700)
	}
	kept := filepath.Join(h.folder, keptFolder)
	if err := os.MkdirAll(kept, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(h.folder, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // it holds no data
	for _, run := range existing(h.folder, "run-*") {
		if info, err := os.Stat(run.Path); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(run.Path) // the next run tries again
		}
	}
	packs, err := updateKept(ctx, git, kept, refs)
	if err != nil {
		return err
	}
	if h.objects, err = os.MkdirTemp(h.folder, "run-"); err != nil {
		return err
	}
	err = os.Mkdir(filepath.Join(h.objects, "pack"), 0o700)
	for _, pack := range packs {
		for _, name := range pack.Names {
			err = errors.Join(err, linkPack(filepath.Join(kept, "pack-"+name), filepath.Join(h.objects, "pack")))
		}
		for _, tip := range pack.Tips {
			h.held[tip] = true
		}
	}
	return err
}

// KeepCloned starts the history in an [Options.CacheDir] from a new clone's pack, which saves making a copy of it.
func KeepCloned(cacheDir, gitDir string, c *worktree.Cloned) error {
	if c.Pack == "" {
		return nil
	}
	kept := filepath.Join(cacheDir, historyFolder, keptFolder)
	if err := errors.Join(os.MkdirAll(kept, 0o700), linkPack(c.Pack, kept)); err != nil {
		return err
	}
	name := strings.TrimPrefix(filepath.Base(c.Pack), "pack-")
	return disk.WriteJSON(filepath.Join(kept, keptList), []keptPack{{[]string{name}, slices.Collect(maps.Values(c.Refs)), shallowOf(gitDir)}})
}

func shallowOf(gitDir string) string {
	shallow, _ := os.ReadFile(filepath.Join(gitDir, "shallow")) // most are not
	return string(shallow)
}

// updateKept drops the packs in dir that hold something which no ref reaches any more, and adds what is new.
func updateKept(ctx context.Context, git Git, dir string, refs refList) ([]keptPack, error) {
	var packs []keptPack
	list := filepath.Join(dir, keptList)
	if text, err := os.ReadFile(list); err != nil || json.Unmarshal(text, &packs) != nil {
		packs = nil
	}
	shallow := shallowOf(git.Common)
	if len(packs) >= maxKeptPacks {
		packs = packs[:1]
	}
	before := len(packs)
	for len(packs) > 0 && (packs[0].Shallow != shallow || !reaches(ctx, git, refs.all, tipsOf(packs))) {
		packs = packs[:len(packs)-1]
	}
	wanted := [][]string{refs.users}
	if len(packs) == 0 && refs.commit != "" {
		stable, err := git.packer().Oldest(ctx, refs.commit, stableDepth)
		if err != nil {
			return nil, err
		}
		wanted = [][]string{{stable}, refs.users}
	}
	changed := len(packs) != before
	for _, tips := range wanted {
		held := tipsOf(packs)
		if tips = without(tips, held); len(tips) == 0 {
			continue
		}
		names, err := git.packer().Pack(ctx, dir, tips, held)
		if err != nil {
			return nil, err
		}
		packs, changed = append(packs, keptPack{names, tips, shallow}), true
	}
	if !changed {
		return packs, nil
	}
	err := disk.WriteJSON(list, packs)
	for _, file := range existing(dir, "*pack[-_]*") {
		inFile := func(name string) bool { return strings.Contains(file.Path, name) }
		if err == nil && !slices.ContainsFunc(packs, func(p keptPack) bool { return slices.ContainsFunc(p.Names, inFile) }) {
			err = os.Remove(file.Path)
		}
	}
	return packs, err
}

func tipsOf(packs []keptPack) (tips []string) {
	for _, pack := range packs {
		tips = append(tips, pack.Tips...)
	}
	return tips
}

func without(tips, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(tips), func(tip string) bool {
		_, found := slices.BinarySearch(others, tip)
		return found
	})
}

// reaches reports whether all of wanted can be reached from tips.
func reaches(ctx context.Context, git Git, tips, wanted []string) bool {
	wanted = without(wanted, tips)
	return len(wanted) == 0 || git.packer().Reaches(ctx, tips, wanted)
}

// linkPack puts a pack, named without its ending, in dir.
func linkPack(pack, dir string) (err error) {
	for _, ending := range []string{".pack", ".idx"} {
		target := filepath.Join(dir, filepath.Base(pack)+ending)
		if !exists(target) && os.Link(pack+ending, target) != nil {
			err = errors.Join(err, filetree.CopyFile(pack+ending, target))
		}
	}
	return err
}

func (h *history) remove() error {
	objects := h.objects
	h.objects = ""
	return os.RemoveAll(objects)
}
