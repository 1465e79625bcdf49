package orchestrator

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/filetree"
	"swarm/protocol/event"
)

// PlanTo says that a plan is to be written to path, and fails now if it could
// not be. With replace, it may take the place of what the file holds now.
func PlanTo(path string, replace bool) (*event.PlanOnly, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	to := &event.PlanOnly{Path: path}
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("cannot write the plan: %w", err)
		}
		return to, nil
	case err != nil:
		return nil, fmt.Errorf("cannot write the plan: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s exists and is not a plain file. Name another, or leave out -o to print the plan", path)
	case !replace:
		return nil, fmt.Errorf("%s already exists. Name another file, or add --force to replace it", path)
	}
	old, err := os.ReadFile(path)
	to.Replaces = digest(string(old))
	return to, err
}

// savePlan writes the answer to its file. If it cannot, the plan stays the answer, and so is printed.
func (r *Run) savePlan(to event.PlanOnly, end ending) ending {
	source := strings.TrimRight(*end.answer, "\n")
	if end.answer = &source; to.Path == "" {
		return end
	}
	if err := writePlan(to, source+"\n"); err != nil {
		end.err = fmt.Errorf("the plan was not saved, and is the run's answer instead: %w", err)
		return end
	}
	r.notice("wrote the plan. Read it, then run: swarm run %s", to.Path)
	return ending{err: end.err}
}

func writePlan(to event.PlanOnly, source string) error {
	folder, err := os.OpenRoot(filepath.Dir(to.Path))
	if err != nil {
		return err
	}
	defer folder.Close() //nolint:errcheck // it holds nothing unwritten
	name := filepath.Base(to.Path)
	switch old, err := folder.ReadFile(name); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case string(old) == source:
		return nil
	case digest(string(old)) != to.Replaces:
		return fmt.Errorf("%s has been written since the run began, and is left as it is", to.Path)
	}
	return filetree.Write(folder, name, strings.NewReader(source), 0)
}
