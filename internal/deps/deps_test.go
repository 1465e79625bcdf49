package deps

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"swarm/internal/disk"
	"swarm/internal/gittest"
)

func TestWhatAnEditableInstallHasBuiltIsCopiedUntilItsSourceChanges(t *testing.T) {
	t.Setenv("VIRTUAL_ENV", "")
	tracked := gittest.Files{"pyproject.toml": "[project]", "src/p/__init__.py": "", "src/p/fast.c": "1"}
	checkout, tree := gittest.Temp(t), gittest.Temp(t)
	checkout.Write(tracked)
	tree.Write(tracked)
	wanted := []string{"src/p/fast.so", "src/p/_version.py", ".venv/pyvenv.cfg", ".venv/lib/site-packages/q/credentials.json"}
	for _, name := range append(wanted, ".venv/.env") {
		checkout.Write(gittest.Files{name: "x"})
	}
	s := Find(checkout.Path, []string{"pyproject.toml"})
	if err := s.Copy(t.Context(), tree.Path); err != nil {
		t.Fatal(err)
	}
	has := func(name string) bool { return disk.Exists(filepath.Join(tree.Path, name)) }
	if missing := slices.DeleteFunc(wanted, has); len(missing) > 0 || has(".venv/.env") {
		t.Errorf("missing %v; .env: %v", missing, has(".venv/.env"))
	}
	for _, source := range []string{"1", "2"} {
		if err := os.WriteFile(filepath.Join(tree.Path, "src/p/fast.c"), []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
		again, err := s.Reinstall(tree.Path, []string{"pyproject.toml", "src/p/fast.c"})
		if stale := source == "2"; err != nil || has("src/p/fast.so") == stale || (again.Install != "") != stale {
			t.Errorf("with the source %s: %+v, %v", source, again, err)
		}
	}
}
