// Package gittest makes real git repositories for tests, and looks into them
// with the git program, so that a test does not check the code by itself.
package gittest

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Isolate hides this machine's git settings from the process. Call it in TestMain.
func Isolate() {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "GIT_") || name == "EMAIL" {
			_ = os.Unsetenv(name) // fails only for a malformed name
		}
	}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"XDG_CONFIG_HOME": filepath.Join(os.TempDir(), "no-such-config"), "GIT_CEILING_DIRECTORIES": os.TempDir(),
	} {
		_ = os.Setenv(name, value) // as above
	}
}

// Files maps paths to contents. To Write, [Gone] removes a path, and
// "-> TARGET" makes a symbolic link. A content that starts with "#!" is executable.
type Files map[string]string

// Gone stands for no file.
const Gone = "\x00gone"

// Dir is a folder, usually a checkout.
type Dir struct {
	T    testing.TB
	Path string
}

// New makes a repository on branch main. With files, they are its first commit.
func New(t testing.TB, files Files, initFlags ...string) Dir {
	t.Helper()
	d := Temp(t)
	d.Git(append([]string{"init", "-q", "--template=", "--initial-branch=main"}, initFlags...)...)
	if files != nil {
		d.Commit(files)
	}
	return d
}

// Temp returns an empty folder.
func Temp(t testing.TB) Dir {
	t.Helper()
	path, err := filepath.EvalSymlinks(t.TempDir())
	d := Dir{t, path}
	d.check(err)
	return d
}

// Clone makes a copy through git's transport, so that --depth and --filter apply.
func (d Dir) Clone(flags ...string) Dir {
	d.T.Helper()
	d.Git("config", "uploadpack.allowFilter", "true")
	clone := Temp(d.T)
	clone.Git(append([]string{"clone", "-q", "--template=", "file://" + d.Path, "."}, flags...)...)
	return clone
}

// Join returns a path in the folder.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// Try runs git and returns its output, less the last line end.
func (d Dir) Try(args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com",
		"-c", "protocol.file.allow=always", "-c", "core.quotePath=false"}, args...)...)
	cmd.Dir = d.Path
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		out = append(out, stderr.Bytes()...)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Git is Try that ends the test on failure.
func (d Dir) Git(args ...string) string {
	d.T.Helper()
	out, err := d.Try(args...)
	if err != nil {
		d.T.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

// Sh runs a shell script in the folder.
func (d Dir) Sh(script string) {
	d.T.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = d.Path
	if out, err := cmd.CombinedOutput(); err != nil {
		d.T.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// Write changes files on disk.
func (d Dir) Write(files Files) {
	d.T.Helper()
	for name, content := range files {
		if content == Gone {
			d.check(os.RemoveAll(d.Join(name)))
		}
	}
	for name, content := range files {
		if content == Gone {
			continue
		}
		path := d.Join(name)
		d.check(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			d.check(os.RemoveAll(path))
			d.check(os.Symlink(target, path))
			continue
		}
		d.check(os.WriteFile(path, []byte(content), 0o644))
		if strings.HasPrefix(content, "#!") {
			d.check(os.Chmod(path, 0o755))
		}
	}
}

// Commit writes the files, commits everything, and returns the commit.
func (d Dir) Commit(files Files) string {
	d.T.Helper()
	d.Write(files)
	d.Git("add", "-A")
	d.Git("commit", "-q", "--allow-empty", "-m", "test")
	return d.Head()
}

// Head returns the commit that is checked out.
func (d Dir) Head() string {
	d.T.Helper()
	return d.Git("rev-parse", "HEAD")
}

// Status returns `git status --porcelain`.
func (d Dir) Status() string {
	d.T.Helper()
	return d.Git("status", "--porcelain", "--untracked-files=all")
}

// Read returns all that is on disk but the top .git, in the form that Write
// takes. An empty folder is "NAME/", and a special file's content is its type.
func (d Dir) Read() Files {
	d.T.Helper()
	files := Files{}
	d.check(fs.WalkDir(os.DirFS(d.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case name == ".git" && entry.IsDir():
			return fs.SkipDir
		case name == ".git":
		case entry.IsDir():
			if inside, _ := os.ReadDir(d.Join(name)); len(inside) == 0 {
				files[name+"/"] = ""
			}
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(d.Join(name))
			files[name] = "-> " + target
			return err
		case entry.Type().IsRegular():
			content, err := os.ReadFile(d.Join(name))
			files[name] = string(content)
			return err
		default:
			files[name] = entry.Type().String()
		}
		return nil
	}))
	return files
}

func (d Dir) check(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}
