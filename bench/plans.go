package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// python returns the interpreter itself, not a version manager's wrapper around it.
func (l *lab) python() (string, error) {
	cmd := l.command("", "python3", "-c", "import sys; print(sys.executable)")
	cmd.Env = os.Environ()
	done, err := timed(cmd)
	if err != nil {
		return "", fmt.Errorf("the baseline needs python3: %w", err)
	}
	return done.stdout, nil
}

// startup times a plan that reads one file of a repository, and a new runtime's first cell.
// The baseline for both is starting CPython on an empty program.
func startup(l *lab) ([]figure, error) {
	r, err := l.goRepo("src/cmd")
	if err != nil {
		return nil, err
	}
	python, err := l.python()
	if err != nil {
		return nil, err
	}
	baseline, err := median(21, func() (time.Duration, error) {
		done, err := timed(l.command("", python, "-c", "pass"))
		return done.took, err
	})
	if err != nil {
		return nil, err
	}
	home := l.freshHome()
	run, err := median(21, func() (time.Duration, error) {
		done, err := timed(l.swarm(r.dir, home, "run", l.plan("read")))
		return done.took, err
	})
	if err != nil {
		return nil, err
	}
	cell, err := median(21, l.firstCell)
	return []figure{
		under("`swarm run` of a plan that reads one file", run, baseline, span, 50*time.Millisecond),
		under("One cell, the first of a new runtime", cell, baseline, span, 20*time.Millisecond),
	}, err
}

func (l *lab) firstCell() (took time.Duration, err error) {
	cmd := l.swarm(l.dir, l.freshHome(), "runtime")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, in.Close(), cmd.Wait()) }()
	replies := bufio.NewReader(out)
	if _, err := replies.ReadString('\n'); err != nil { // "ready"
		return 0, err
	}
	started := time.Now()
	if _, err := io.WriteString(in, `{"type":"exec","code":"x := 6 * 7\nfmt.Println(x)"}`+"\n"); err != nil {
		return 0, err
	}
	reply, err := replies.ReadString('\n')
	if err == nil && !strings.Contains(reply, `"42\n"`) {
		err = fmt.Errorf("the cell's answer is %s", reply)
	}
	return time.Since(started), err
}

// text writes a file of the given size from the ASCII lines of Go's source.
func (l *lab) text(bytes int) (string, error) {
	var source []byte
	err := filepath.WalkDir(filepath.Join(l.goroot, "src")+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		content, _ := os.ReadFile(path) // a few folders are named like files
		if !slices.ContainsFunc(content, func(c byte) bool { return c > '~' || c < ' ' && c != '\n' && c != '\t' }) {
			source = append(source, content...)
		}
		if len(source) >= 40*megabyte {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	path := l.path(fmt.Sprint("text-", bytes))
	defer quiesce()
	return path, os.WriteFile(path, slices.Repeat(source, bytes/len(source)+1)[:bytes], 0o600)
}

// largeContext times how soon a plan has 400 MB in hand, against reading the file.
func largeContext(l *lab) ([]figure, error) {
	const bytes = 400 * megabyte
	path, err := l.text(bytes)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	baseline := time.Since(started)
	want := fmt.Sprint(strings.Count(string(content), "\n"))

	var peak int64
	done, err := timed(l.swarm(l.dir, l.freshHome(), "run", l.plan("context"), "--context", path),
		func(pid int) { peak = max(peak, familyMemory(pid)) })
	if err != nil {
		return nil, err
	}
	var ready int64
	var lines string
	_, err = fmt.Sscan(done.stdout, &ready, &lines)
	if err := errors.Join(err, agree(lines, want), os.Remove(path)); err != nil {
		return nil, err
	}
	figures := []figure{under("A 400 MB context, until the plan has it", time.Unix(0, ready).Sub(done.started), baseline, span, 2*time.Second)}
	if peak > 0 {
		figures = append(figures, within("The same, peak memory of all processes", peak, bytes, size, 1.5))
	}
	return figures, nil
}

// words times a whole run that scans 40 MB and counts each word, against CPython.
func words(l *lab) ([]figure, error) {
	python, err := l.python()
	if err != nil {
		return nil, err
	}
	path, err := l.text(40 * megabyte)
	if err != nil {
		return nil, err
	}
	var got, want finished
	took, err := median(3, func() (_ time.Duration, err error) {
		got, err = timed(l.swarm(l.dir, l.freshHome(), "run", l.plan("words"), "--context", path))
		return got.took, err
	})
	if err != nil {
		return nil, err
	}
	baseline, err := median(3, func() (_ time.Duration, err error) {
		want, err = timed(l.command("", python, l.path("plans/words.py"), path))
		return want.took, err
	})
	if err := errors.Join(err, agree(got.stdout, want.stdout)); err != nil {
		return nil, err
	}
	return []figure{within("Counting the words of 40 MB, line by line", took, baseline, span, 3)}, nil
}
