package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"swarm/internal/filetree"
	"swarm/orchestrator/state"
	"swarm/protocol"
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
	to.Replaces = protocol.Digest(string(old))
	return to, err
}

// savePlan writes the answer to its file. If it cannot, the plan stays the answer, and so is printed.
func (l *loop) savePlan(end state.Ending) state.Ending {
	source := strings.TrimRight(*end.Answer, "\n")
	end.Answer = &source
	if l.planOnly.Path == "" {
		return end
	}
	if err := writePlan(*l.planOnly, source+"\n"); err != nil {
		end.Err = fmt.Errorf("the plan was not saved, and is the run's answer instead: %w", err)
		return end
	}
	l.Recorder.Notice("wrote the plan. Read it, then run: swarm run %s", l.planOnly.Path)
	end.Answer = nil
	return end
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
	case protocol.Digest(string(old)) != to.Replaces:
		return fmt.Errorf("%s has been written since the run began, and is left as it is", to.Path)
	}
	return filetree.Write(folder, name, strings.NewReader(source), 0)
}
