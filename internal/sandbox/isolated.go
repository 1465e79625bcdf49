package sandbox

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"swarm/internal/policy"
	"swarm/internal/text"
)

// Python takes the hook of relocate.go from PYTHONPATH, which -I and -E ignore and a tool may
// replace. With no boundary, its editable installs would then import the user's checkout. So such
// a Python gets a stand-in: a virtual environment with the same packages, which loads the hook by itself.

//go:embed python/describe.py
var describePython string

// editablePython is what describe.py prints.
type editablePython struct {
	Program, Version string
	Own              []string // the package folders of its virtual environment
	System           bool     // it also has those of the Python that it was made from
}

// addStandIns replaces the Python on PATH, and those whose environments the script names.
func (v *view) addStandIns(ctx context.Context) (err error) {
	if !v.relocates() {
		return nil
	}
	if python, missing := exec.LookPath("python3"); missing == nil {
		if v.standInBin, err = v.standInFor(ctx, python); err != nil {
			return err
		}
	}
	named := regexp.MustCompile(`(^|[\s;&|("'])((?:~|\$\{?\w+\}?)?(?:/[\w.+@-]+)*/bin)/(python[\d.]*|activate)\b`)
	for _, m := range named.FindAllStringSubmatch(v.command.Script, -1) {
		bin := os.ExpandEnv(strings.Replace(m[2], "~", "$HOME", 1))
		standIn, err := v.standInFor(ctx, bin+"/python3")
		if err != nil {
			return err
		}
		if _, err := os.Lstat(filepath.Join(standIn, m[3])); standIn != "" && err == nil {
			v.command.Script = strings.Replace(v.command.Script, m[0], m[1]+standIn+"/"+m[3], 1)
		}
	}
	return nil
}

// standInFor returns the bin folder of a Python's stand-in, or "" if it needs none.
func (v *view) standInFor(ctx context.Context, python string) (string, error) {
	if policy.Within(python, v.project.Checkout) { // the worktree has a copy
		return "", nil
	}
	describe, _ := v.box.done.LoadOrStore("describe "+python, sync.OnceValue(func() (p editablePython) {
		cmd := exec.CommandContext(context.WithoutCancel(ctx), python, "-I", "-c", describePython, v.project.Checkout)
		cmd.Dir = v.project.Checkout // where a version manager picks the user's version
		printed, _ := cmd.Output()   // what does not run imports nothing
		_ = json.Unmarshal(printed, &p)
		return p
	}))
	p := describe.(func() editablePython)()
	if p.Program == "" {
		return "", nil
	}
	// A short path needs no quotes in the script.
	dir := filepath.Join(v.box.shortTemp(v.scratch), fmt.Sprintf("python-%.4x", sha256.Sum256([]byte(python))))
	bin := filepath.Join(dir, "bin")
	if exists(bin) {
		return bin, nil
	}
	folders, _ := json.Marshal(append([]string{v.site}, p.Own...)) // strings can be encoded
	err := seed(dir, map[string]string{
		"pyvenv.cfg": fmt.Sprintf("home = %s\ninclude-system-site-packages = %v\n", filepath.Dir(p.Program), p.System),
		"lib/python" + p.Version + "/site-packages/swarm.pth": fmt.Sprintf(
			"import site, sys; sys.path.insert(0, %s[0]); list(map(site.addsitedir, %[1]s[1:]))\n", folders),
		"bin/activate": ". " + text.ShellWords(filepath.Dir(python)+"/activate") + "\nPATH=" + bin + ":$PATH\n",
	})
	for _, name := range []string{"python", "python3", "python" + p.Version} {
		link(bin, name, p.Program)
	}
	return bin, err
}
