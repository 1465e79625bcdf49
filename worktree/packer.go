package worktree

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"swarm/internal/pathset"
	"swarm/worktree/internal/gitcmd"
	"swarm/worktree/internal/object"
	"swarm/worktree/internal/reffile"
)

// A Packer copies what a repository's refs reach into packs elsewhere. It needs no [Open].
type Packer struct {
	GitDir, CommonDir string
}

// A Ref is a branch, tag or note, by its full name.
type Ref struct {
	Name, Tip  string
	CheckedOut bool
}

func (p Packer) git(args ...string) gitcmd.Command {
	return gitcmd.Command{Dir: p.GitDir, Args: args, Env: []string{"GIT_DIR=" + p.GitDir}}
}

// dirtyStarts holds the snapshots of uncommitted files that runs have started from.
const dirtyStarts = "refs/swarm/base/"

// Refs lists the branches, tags, remote branches and notes, and so no stash. It leaves out the
// branches of a run that began from uncommitted files, unless head, which may be "", has those too.
func (p Packer) Refs(ctx context.Context, head string) (refs []Ref, err error) {
	all, err := p.listFolders(ctx, "refs/heads", "refs/tags", "refs/remotes", "refs/notes", path.Clean(dirtyStarts))
	if refs = slices.DeleteFunc(slices.Clone(all), func(ref Ref) bool { return strings.HasPrefix(ref.Name, dirtyStarts) }); len(refs) == len(all) || err != nil {
		return refs, err
	}
	query := []string{dirtyStarts}
	if head != "" {
		query = append(query, "--no-merged="+head)
	}
	starts, err := p.list(ctx, query...)
	if len(starts) == 0 {
		return refs, err
	}
	var others []string
	for _, ref := range starts {
		others = append(others, "--contains="+ref.Tip)
	}
	private, err := p.list(ctx, append(others, gitcmd.Heads+"swarm")...)
	return slices.DeleteFunc(refs, func(ref Ref) bool { return !ref.CheckedOut && slices.Contains(private, ref) }), err
}

func (p Packer) listFolders(ctx context.Context, folders ...string) (refs []Ref, err error) {
	dir := reffile.Dir(p.CommonDir)
	head, err := os.ReadFile(filepath.Join(p.GitDir, "HEAD"))
	branch, onBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: ")
	if _, plain := dir.Read(branch); err != nil || onBranch && !plain {
		return p.list(ctx, folders...)
	}
	tips, known := dir.List(folders...)
	if !known {
		return p.list(ctx, folders...)
	}
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		refs = append(refs, Ref{name, tips[name], name == branch})
	}
	return refs, nil
}

func (p Packer) list(ctx context.Context, args ...string) (refs []Ref, err error) {
	out, err := p.git(append([]string{"for-each-ref", "--format=%(HEAD)%(objectname) %(refname)"}, args...)...).Text(ctx)
	for line := range strings.Lines(out) {
		tip, name, _ := strings.Cut(strings.TrimSpace(line[1:]), " ")
		refs = append(refs, Ref{name, tip, line[0] == '*'})
	}
	return refs, err
}

// Head returns the commit that is checked out, or "" on an unborn branch.
func (p Packer) Head(ctx context.Context) string {
	commit, _ := p.git("rev-parse", "--quiet", "--verify", "HEAD").Text(ctx)
	return commit
}

// Oldest returns the first of the last n commits on a commit's line of first parents.
func (p Packer) Oldest(ctx context.Context, commit string, n int) (string, error) {
	out, err := p.git("rev-list", "--first-parent", "--reverse", "--max-count="+strconv.Itoa(n), commit, "--").Text(ctx)
	oldest, _, _ := strings.Cut(out, "\n")
	return oldest, err
}

// Reaches reports whether all of wanted can be reached from tips.
func (p Packer) Reaches(ctx context.Context, tips, wanted []string) bool {
	out, err := p.git("rev-list", "--objects", "--missing=allow-any", "--max-count=1", "--stdin").Feed(revisions(wanted, tips), "\n").Text(ctx)
	return err == nil && out == ""
}

// Pack writes what tips reach and held does not to dir, and returns the names of the packs.
func (p Packer) Pack(ctx context.Context, dir string, tips, held []string) ([]string, error) {
	return p.pack(ctx, dir, tips, held)
}

// PackIndex is Pack for what the index holds, except under the hidden paths.
func (p Packer) PackIndex(ctx context.Context, dir string, held, hidden []string) ([]string, error) {
	if len(hidden) > 0 {
		lines, err := p.git("ls-files", "--stage", "--full-name", "-z").List(ctx)
		if err != nil {
			return nil, err
		}
		isHidden := pathset.Of(hidden)
		for _, line := range lines {
			if info, name, _ := strings.Cut(line, "\t"); isHidden.Covers(name) && !strings.HasPrefix(info, object.ModeSubmodule) {
				held = append(held, strings.Fields(info)[1])
			}
		}
	}
	return p.pack(ctx, dir, nil, held, "--indexed-objects")
}

func (p Packer) pack(ctx context.Context, dir string, tips, held []string, more ...string) ([]string, error) {
	git := p.git(slices.Concat(
		[]string{"pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--compression=1", "--delta-base-offset", "--missing=allow-any"},
		more, []string{dir + "/pack"})...)
	// Git makes a pack in its own object folder and renames it, which fails across file systems.
	// So that folder is swarm's, and borrows from the repository's.
	borrowed := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(p.CommonDir) + `/objects"`
	git.Env = append(git.Env, "GIT_OBJECT_DIRECTORY="+dir+"/staging", "GIT_ALTERNATE_OBJECT_DIRECTORIES="+borrowed)
	if err := os.MkdirAll(dir+"/staging/pack", 0o700); err != nil {
		return nil, err
	}
	out, err := git.Feed(revisions(tips, held), "\n").Text(ctx)
	if err != nil && ctx.Err() == nil && len(tips) > 0 {
		out, err = git.Feed(tips, "\n").Text(ctx) // git gc may have removed a commit since it was copied
	}
	return strings.Fields(out), errors.Join(err, os.RemoveAll(dir+"/staging"))
}

func revisions(wanted, unwanted []string) []string {
	lines := slices.Clone(wanted)
	for _, tip := range unwanted {
		lines = append(lines, "^"+tip)
	}
	return lines
}
