package sandbox

import (
	"errors"
	"fmt"
	"os"

	"swarm/internal/overlay"
	"swarm/internal/sandbox/helper"
)

// OverlayVariable, set to "off", gives each thread a full checkout.
const OverlayVariable = "SWARM_OVERLAY"

// Overlays returns the holder whose mounts a [Command] may have as its Dir and Git.Private,
// or says why there is none. The first call tries one out in dir, where the layers will be.
func (s *Sandbox) Overlays(dir string) (*overlay.Holder, error) {
	err := s.once("overlays", func() error {
		b, err := s.boundary()
		switch {
		case err != nil || b.level != Namespaces:
			return errors.New("they need the sandbox with Linux's user namespaces")
		case os.Getenv(OverlayVariable) == "off":
			return errors.New(OverlayVariable + " is off")
		}
		var holder *overlay.Holder
		if parent := s.options.Parent; parent != nil {
			holder, err = parent.Overlays(dir)
		} else {
			holder, err = s.startHolder(b, dir)
		}
		s.overlays.Store(holder)
		return err
	})
	return s.overlays.Load(), err
}

// renamesIn returns the overlay in which the command may rename folders, or nil.
func (c Command) renamesIn() *overlay.Mount {
	if c.ReadOnly || c.BeforeWrite != nil { // a filter has one listener
		return nil
	}
	return c.overlays.At(c.Dir)
}

// passMounts returns a copy of each of the spec's mounts that is the holder's, and
// tells the helper that it has them, from descriptor first on. The caller closes them.
func passMounts(spec *helper.Spec, holder *overlay.Holder, first int) (trees []*os.File, err error) {
	for i, wanted := range spec.Mounts {
		if m := holder.At(wanted.Source); m != nil {
			tree, err := m.Clone()
			if err != nil {
				return trees, fmt.Errorf("mounting the worktree: %w", err)
			}
			spec.Mounts[i].Tree, trees = uint64(first+len(trees)), append(trees, tree)
		}
	}
	return trees, nil
}
