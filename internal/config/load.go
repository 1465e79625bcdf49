package config

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RepoFile is the name of a repository's settings, at its root.
const RepoFile = "swarm.toml"

// Sources are where settings come from.
type Sources struct {
	UserFile string // Dirs.Config
	RepoRoot string // "" outside a repository
	Getenv   func(string) string
	Flags    []string // from Given; later ones win, and grants add up
	// Instead holds what to read in place of a RepoFile, by its path from the root.
	Instead map[string][]byte
}

// repoFile is all that a repository may set.
type repoFile struct {
	Project
	Limits
	Budget *float64 `toml:"budget"` // nil if it sets none
}

// Load resolves the settings.
func Load(src Sources) (Settings, error) {
	s := Defaults()
	if err := readFile(os.Open, src.UserFile, &s); err != nil {
		return Settings{}, err
	}
	s.UserAgent = s.Agent

	folders := []string{"."}
	for _, flag := range src.Flags {
		if folder, ok := strings.CutPrefix(flag, "--"+folderFlag+"="); ok {
			folders = []string{".", folder}
		}
	}
	for _, folder := range folders {
		if err := s.readRepoFile(src, folder); err != nil {
			return Settings{}, err
		}
	}

	s.Model = cmp.Or(src.Getenv("SWARM_MODEL"), s.Model)

	granted := s.Allow
	flags := s.flagSet()
	if err := flags.Parse(src.Flags); err != nil {
		return Settings{}, err
	}
	s.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(granted, s.Allow))))
	if flags.Changed("agent") {
		s.UserAgent = s.Agent
	}
	s.SubModel, s.ThreadModel = cmp.Or(s.SubModel, s.Model), cmp.Or(s.ThreadModel, s.Model)
	return s, s.validate()
}

// readRepoFile applies the RepoFile in a folder of the repository, where its commands then run.
func (s *Settings) readRepoFile(src Sources, folder string) error {
	root, name := src.RepoRoot, filepath.Join(folder, RepoFile)
	if root == "" {
		return nil
	}
	open := func(string) (*os.File, error) { return os.OpenInRoot(root, name) } // follows no link out of it
	repo := repoFile{Project: s.Project, Limits: s.Limits}                      // what the file leaves out stays as it is
	const unset = "\x00"
	repo.Verify, repo.Setup, repo.Protect, repo.Regenerate = unset, unset, nil, nil
	if text, replaced := src.Instead[name]; replaced {
		s.Notices = append(s.Notices, fmt.Sprintf("the run has changed %s, so it goes on with that file as it was at its start. Flags still count", name))
		if err := decode(bytes.NewReader(text), name, &repo); err != nil {
			return err
		}
	} else if err := readFile(open, filepath.Join(root, name), &repo); err != nil {
		return err
	}
	place := func(command, otherwise string) string {
		if command == unset {
			return otherwise
		}
		return inFolder(folder, command)
	}
	repo.Verify, repo.Setup = place(repo.Verify, s.Verify), place(repo.Setup, s.Setup)
	repo.addFileRules(folder, s.Project)
	s.applyRepo(repo)
	return nil
}

func (s *Settings) applyRepo(repo repoFile) {
	s.Project = repo.Project
	if repo.Budget != nil {
		lower(s, "budget", &s.Budget, *repo.Budget)
	}
	lower(s, "jobs", &s.Jobs, repo.Jobs)
	lower(s, "llm_jobs", &s.LLMJobs, repo.LLMJobs)
	lower(s, "max_tokens", &s.MaxTokens, repo.MaxTokens)
	lower(s, "max_output_tokens", &s.MaxOutputTokens, repo.MaxOutputTokens)
	lower(s, "max_threads", &s.MaxThreads, repo.MaxThreads)
	lower(s, "max_steps", &s.MaxSteps, repo.MaxSteps)
	lower(s, "max_iterations", &s.MaxIterations, repo.MaxIterations)
	lower(s, "max_depth", &s.MaxDepth, repo.MaxDepth)
	lower(s, "plan_cpu", &s.PlanCPU.Duration, repo.PlanCPU.Duration)
	lower(s, "verify_timeout", &s.VerifyTimeout.Duration, repo.VerifyTimeout.Duration)
}

// lower applies a repository's value for a cap, unless that would raise it.
func lower[T cmp.Ordered](s *Settings, key string, limit *T, value T) {
	if value > *limit {
		s.Notices = append(s.Notices, fmt.Sprintf("%s cannot raise %s from %v to %v: only a flag or your own config file can", RepoFile, key, *limit, value))
		return
	}
	*limit = value
}
