// Package publish delivers a result as pull requests.
//
// The run's change is made again on the tip of the forge's branch, so none of the user's unpushed commits go
// with it. Its files are shared out among parts that each pass verify there (split.go), and
// each part gets a branch and a request (requests.go).
//
// Publishing again changes only what differs. The log has every commit before it is pushed,
// so a commit that the log lacks is someone else's, and its branch is left alone.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/edits"
	"swarm/internal/failure"
	"swarm/internal/forge"
	"swarm/internal/patch"
	"swarm/internal/pathset"
	"swarm/internal/text"
	"swarm/orchestrator/internal/commits"
	"swarm/orchestrator/internal/deliver"
	"swarm/orchestrator/internal/recorder"
	"swarm/orchestrator/state"
	"swarm/protocol"
	"swarm/protocol/event"
	"swarm/worktree"
)

// diffBytes is the most of a part's diff that its request describes.
const diffBytes = 16 << 20

// Publisher is the session's deliverer for `swarm pr` and --pr.
type Publisher struct {
	Options  event.PullOptions
	Recorder *recorder.Recorder
	Verifier deliver.Verifier
	// Commits also gives the repository and the run's ID.
	Commits commits.Writer
	// Hide takes secrets out of a text.
	Hide func(string) string
	// TryToken is set if the start of the run may not have done so.
	TryToken bool
}

// job is one publishing.
type job struct {
	Publisher
	Target
	repo *worktree.Repo

	start  event.Origin
	result state.Merged
	before map[string]state.Pull
	last   *event.Published          // or nil
	found  map[string]*forge.Request // for those of before that have one
	tips   map[string]string         // of the forge's branches
	// onto is the tip of the base branch, and whole is that with all of the run's change.
	onto, whole string
}

// Deliver implements the session's deliverer.
func (p Publisher) Deliver(ctx context.Context, result state.Merged) (_ deliver.Receipt, err error) {
	j := &job{Publisher: p, repo: p.Commits.Repo, result: result}
	p.Recorder.View(func(run *state.Run) { j.start, j.before, j.last = *run.Origin, run.Pulls.All(), run.Pulls.Latest })
	if j.Target, err = Aim(ctx, j.repo, j.start.Branch, p.Options, p.Recorder.Notice); err != nil {
		return deliver.Receipt{}, err
	}
	if err := j.look(ctx); err != nil {
		return deliver.Receipt{}, err
	}
	parts, err := j.parts(ctx)
	if err != nil {
		return deliver.Receipt{}, err
	}
	requests := make([]request, len(parts))
	for i, branch := range j.branchesFor(parts) {
		if requests[i], err = j.prepare(ctx, parts[i], branch, len(parts)); err != nil {
			return deliver.Receipt{}, err
		}
		j.check(&requests[i])
	}
	held := "this was a dry run"
	if !p.Options.DryRun {
		held, err = "", j.send(ctx, requests)
	}
	if len(parts) == 0 {
		return deliver.Receipt{Held: fmt.Sprintf("the result has no change left for %s/%s", j.Remote, j.Base)}, err
	}
	return deliver.Receipt{Held: held, Pulls: pullsOf(requests)}, err
}

// Prefix begins the name of each of a run's branches on the forge.
func Prefix(run string) string { return deliver.BranchPrefix(run) + "pr" }

// look finds the base, and makes the run's change on it.
func (j *job) look(ctx context.Context) (err error) {
	if j.tips, err = j.FindBase(ctx, j.repo, Prefix(j.Commits.Run)+"*"); err != nil {
		return err
	}
	j.onto, j.whole = j.tips[j.Base], j.result.Commit
	if err := j.repo.Remotes.Fetch(ctx, j.Remote, j.Base, j.onto); err != nil {
		return err
	}
	if err := j.lookUp(ctx); err != nil {
		return err
	}
	since, err := j.sinceMerged(ctx)
	if err == nil && j.onto != since {
		j.whole, err = j.repo.Merger.Transplant(ctx, j.result.Commit, since, j.onto)
	}
	if conflict, ok := errors.AsType[*worktree.Conflict](err); ok {
		return j.refusal(ctx, "conflicts in "+text.List(conflict.Files, state.Names), "")
	} else if err != nil {
		return err
	}
	check, err := j.Verifier.Verify(ctx, j.whole)
	if err == nil && !check.OK {
		return j.refusal(ctx, fmt.Sprintf("fails verify (%s)", j.Verifier.Command()), failure.Excerpt(check.Output, 10))
	}
	j.whole = check.Commit
	return err
}

// sinceMerged returns the run's start with what merged requests have taken of its change. That
// is then the base's own business, even if it has been edited or reverted there since.
func (j *job) sinceMerged(ctx context.Context) (string, error) {
	since := j.start.Base
	for _, before := range slices.SortedFunc(maps.Values(j.before), func(a, b state.Pull) int { return a.Number - b.Number }) {
		if !j.isMerged(before.Branch) {
			continue
		}
		sent := before.To
		if has, err := j.repo.Objects.Has(ctx, sent); err != nil {
			return "", err
		} else if !has || before.From != j.start.Base { // after a rebase, a command may have made its edit a second time
			if same, err := j.repo.Diffs.SameIn(ctx, since, j.result.Commit, before.Files); !same && err == nil {
				j.Recorder.Notice("%s is merged, so what the result now changes in its files is left out: %s", before.URL, text.List(before.Files, 5))
			}
			sent = j.result.Commit
		}
		tree, err := j.repo.Merger.Pick(ctx, since, sent, before.Files)
		if err == nil {
			since, err = j.repo.Objects.Commit(ctx, tree, []string{since}, "What has been merged of run "+j.Commits.Run)
		}
		if err != nil {
			return "", err
		}
	}
	return since, nil
}

// refusal says why the result cannot go on the base, and what would help.
func (j *job) refusal(ctx context.Context, what, output string) error {
	pushed, err := j.repo.Refs.IsAncestor(ctx, j.start.Base, j.onto)
	if err != nil {
		return err
	}
	advice, cause := "", deliver.ErrResultFails
	if !pushed {
		advice, cause = ". The run began from work of yours that is not there, and that swarm does not publish. Push it, or name its branch with --base", nil
	} else if j.onto != j.start.Base {
		advice, cause = ". That branch has moved on. Pull it, and run: "+state.Next{Action: state.Rebase}.Command(j.Commits.Run), deliver.ErrDiverged
	}
	return errors.Join(deliver.Refusal(strings.TrimSpace(fmt.Sprintf("on %s/%s, the result %s%s\n%s", j.Remote, j.Base, what, advice, output))), cause)
}

func (j *job) parts(ctx context.Context) ([]part, error) {
	files, err := j.repo.Diffs.ChangedFiles(ctx, j.onto, j.whole)
	if len(files) == 0 {
		return nil, err
	}
	name := func(string) string { return "" }
	switch j.Options.Split {
	case "folders":
		name = byFolder(files)
	case "threads":
		j.Recorder.View(func(*state.Run) { name = byThread(j.result.Threads) })
	case "owners":
		rules, err := OwnersRules(ctx, j.repo, j.Site.Kind, j.onto)
		if err != nil {
			return nil, err
		}
		name = byOwners(forge.Owners(j.Site.Kind, rules, files))
	}
	// A file stays in the request that its reviewers know, whatever has become of the other files.
	fresh, kept := name, map[string]string{}
	if j.last != nil && j.last.Options.Split == j.Options.Split && j.last.Options.MaxFiles == j.Options.MaxFiles {
		for _, p := range j.last.Pulls {
			for _, file := range p.Files {
				kept[file] = p.Name
			}
		}
	}
	name = func(file string) string {
		if earlier, found := kept[file]; found {
			return earlier
		}
		return fresh(file)
	}
	former, err := j.repo.Diffs.Renames(ctx, j.onto, j.whole)
	if err != nil {
		return nil, err
	}
	return join(split(files, former, name, j.Options.MaxFiles), func(files []string) (bool, string, error) {
		commit, err := j.only(ctx, files)
		if err != nil {
			return false, "", err
		}
		check, err := j.Verifier.Verify(ctx, commit)
		return check.OK && check.Commit == commit, check.Output, err // or else it lacks files that verify regenerates
	})
}

// OwnersRules returns a commit's CODEOWNERS file.
func OwnersRules(ctx context.Context, repo *worktree.Repo, kind, commit string) (string, error) {
	for _, name := range forge.OwnersFiles(kind) {
		if rules, err := repo.Objects.ReadFile(ctx, commit, name); !errors.Is(err, fs.ErrNotExist) {
			return string(text.Decode(rules)), err
		}
	}
	return "", fmt.Errorf("--split owners needs one of %s on the base branch. Without it, use --split folders", strings.Join(forge.OwnersFiles(kind)[:3], ", "))
}

// only returns the base with some of the changed files.
func (j *job) only(ctx context.Context, files []string) (string, error) {
	tree, err := j.repo.Merger.Pick(ctx, j.onto, j.whole, files)
	if err != nil {
		return "", err
	}
	return j.repo.Objects.Commit(ctx, tree, []string{j.onto}, "A part of run "+j.Commits.Run)
}

// prepare makes a part's commits and the words of its request.
func (j *job) prepare(ctx context.Context, p part, branch string, parts int) (r request, err error) {
	r.Pull = event.Pull{Name: p.name, Branch: branch, Files: p.files, Joins: p.joins, From: j.start.Base, To: j.result.Commit}
	if before := j.before[branch]; p.joins == nil && slices.Equal(before.Files, p.files) {
		p.joins, r.Joins = before.Joins, before.Joins
	}
	final, err := j.only(ctx, p.files)
	if err != nil {
		return r, err
	}
	diff, _, err := j.repo.Diffs.Diff(ctx, j.onto, final, diffBytes)
	if err != nil {
		return r, err
	}
	told, held := facts{verify: j.Verifier.Command(), onto: j.onto, joins: p.joins, parts: parts}, pathset.Of(p.files)
	var authors []edits.Thread
	j.Recorder.View(func(run *state.Run) {
		told.meta, told.usage = run.Meta, run.Usage
		for _, t := range j.result.Threads {
			if slices.ContainsFunc(t.FilesChanged, func(file string) bool { return held[file] }) {
				told.threads, authors = append(told.threads, new(*t)), append(authors, edits.Thread{ID: t.ID, Files: t.FilesChanged, Hints: t.Task.Files})
			}
		}
	})
	told.review = edits.Of(patch.Parse(diff, j.Hide), authors)
	writer := j.Commits
	if undone := j.undoneBy(p); undone != nil && len(told.threads) == 0 {
		told.takesBack, writer.Settings.Message = undone.URL, "Revert \""+undone.Title+"\""
	}
	r.body = told.body(j.Hide)

	// A branch whose change is the same is not pushed again, since that would end its approvals.
	own, err := j.repo.Merger.Pick(ctx, j.start.Base, j.whole, p.files)
	set := j.Commits.Settings
	r.Change = protocol.Digest(j.Base, own, strings.Join(p.files, "\x00"), set.Message, fmt.Sprint(set.Squash, set.ByThread, set.Signoff))
	before := j.before[r.Branch]
	if r.Number, r.URL, r.Said = before.Number, before.URL, before.Said; err != nil {
		return r, err
	}
	if tip := j.tips[r.Branch]; tip != "" && before.Change == r.Change && (tip == before.Commit || before.Changes[tip] == "" && before.Said != "" && before.Problem == "") {
		r.Commit, r.Title = before.Commit, before.Title
		return r, nil
	}
	r.push = true
	r.Commit, r.Title, err = j.write(ctx, writer, p, final, told.threads, parts > 1)
	return r, err
}

// undoneBy returns a merged request that held all of a part's files, or nil.
func (j *job) undoneBy(p part) *event.Pull {
	for _, branch := range slices.Sorted(maps.Keys(j.before)) {
		before := j.before[branch].Pull
		if held := pathset.Of(before.Files); j.isMerged(branch) && !slices.ContainsFunc(p.files, func(file string) bool { return !held[file] }) {
			return &before
		}
	}
	return nil
}

// write makes the commits of a part, and its title. A whole result has those that would land.
func (j *job) write(ctx context.Context, w commits.Writer, p part, final string, threads []*state.Thread, oneOfSeveral bool) (commit, title string, err error) {
	merges := j.result.Merges
	if oneOfSeveral {
		ids := pathset.Of(state.IDs(threads))
		w.Settings.ByThread, merges = false, nil
		for _, m := range j.result.Merges {
			if m.Work = slices.DeleteFunc(slices.Clone(m.Work), func(w state.Work) bool { return !ids[w.ID] }); len(m.Work) > 0 {
				merges = append(merges, state.Merge{Message: m.Message, Work: m.Work})
			}
		}
	}
	if recorder.Read(j.Recorder, func(run *state.Run) bool { return run.Meta.Mode == event.ModeDo }) {
		merges = defused(merges)
	}
	if commit, err = w.Write(ctx, commits.Request{Onto: j.onto, Final: final, Merges: merges, Since: j.start.Base}); err != nil {
		return "", "", err
	}
	made, err := j.repo.Refs.Since(ctx, commit, j.onto)
	if err != nil {
		return "", "", err
	}
	title, _, _ = strings.Cut(made[0].Message, "\n")
	if w.Goal != "" && w.Settings.Message == "" {
		title = text.Title(w.Goal)
	} else if len(made) > 1 {
		title += ", and " + text.Count(len(made)-1, "more commit")
	}
	if oneOfSeveral {
		title = text.Line(title, forge.MaxTitle/2) + " (" + cmp.Or(p.name, "1") + ")"
	}
	return commit, text.Line(defuse(j.Hide(title)), forge.MaxTitle), nil
}

// branchesFor names each part's branch. A part keeps the one that has held the same files, and never gets a merged one.
func (j *job) branchesFor(parts []part) []string {
	branches, taken := make([]string, len(parts)), pathset.Set{}
	for _, branch := range slices.Sorted(maps.Keys(j.before)) {
		before := j.before[branch]
		i := slices.IndexFunc(parts, func(p part) bool { return slices.Equal(p.files, before.Files) })
		if j.isMerged(branch) {
			taken[branch] = true
		} else if i >= 0 && branches[i] == "" && !before.Withdrawn {
			branches[i], taken[branch] = branch, true
		}
	}
	for i, p := range parts {
		slug := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(p.name), "-"), "-")
		name := strings.TrimSuffix(Prefix(j.Commits.Run)+"-"+text.First(slug, 60), "-")
		for n, branch := 2, name; branches[i] == ""; n, branch = n+1, fmt.Sprint(name, "-v", n) {
			if !taken[branch] {
				branches[i], taken[branch] = branch, true
			}
		}
	}
	return branches
}

// defused returns merges whose messages, which a planner wrote, mention nobody and close no issue.
func defused(merges []state.Merge) []state.Merge {
	merges = slices.Clone(merges)
	for i := range merges {
		m := &merges[i]
		m.Message, m.Work = defuse(m.Message), slices.Clone(m.Work)
		for k := range m.Work {
			t := &m.Work[k].Task
			t.Name, t.Message, t.Command = defuse(t.Name), defuse(t.Message), defuse(t.Command)
		}
	}
	return merges
}
