package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// roundTrip is added to each request, as for a forge that is across a network.
const roundTrip = 100 * time.Millisecond

// manyRepos makes one edit in each of many repositories, against a loop that clones, edits, commits and pushes.
func manyRepos(l *lab) (figures []figure, err error) {
	one, err := l.goRepo("src/go/ast")
	if err != nil {
		return nil, err
	}
	var times []time.Duration
	var memory int64
	for _, c := range []struct {
		n, rounds int
		delay     time.Duration
	}{{10, 15, 0}, {100, 3, 0}, {10, 3, roundTrip / 10}, {10, 1, roundTrip}, {100, 1, roundTrip}} {
		swarm, loop, peak, err := inRounds(c.rounds, l, one, "ast.go", c.n, c.delay)
		if err != nil {
			return nil, err
		}
		figures = append(figures, within(fmt.Sprintf("%d repositories, %s from their forge", c.n, span(c.delay)), swarm, loop, span, 1))
		times, memory = append(times, swarm), peak
	}
	figures = append(figures, within("100 repositories, against 10", times[4], times[3], span, 11))
	if memory > 0 {
		figures = append(figures, figure{"The same, peak memory of all processes", size(memory), "", "", "under 300 MB", memory < 300*megabyte})
	}
	large, err := l.goRepo("src/cmd")
	if err != nil {
		return nil, err
	}
	swarm, loop, _, err := inRounds(3, l, large, "go.mod", 10, 0)
	return append(figures, within("10 repositories of 4,000 files, 0 ms from their forge", swarm, loop, span, 1)), err
}

// inRounds returns the medians of editRepos, which runs the two sides in turn.
func inRounds(rounds int, l *lab, from repo, file string, n int, delay time.Duration) (swarm, loop time.Duration, memory int64, err error) {
	var ours, theirs []time.Duration
	for range rounds {
		if swarm, loop, memory, err = editRepos(l, from, file, n, delay); err != nil {
			return 0, 0, 0, err
		}
		ours, theirs = append(ours, swarm), append(theirs, loop)
	}
	return middle(ours), middle(theirs), memory, nil
}

func editRepos(l *lab, from repo, file string, n int, delay time.Duration) (swarm, loop time.Duration, memory int64, err error) {
	dir, repoEdit := l.freshHome(), "echo '// edited' >> "+file
	server := serveForge(l, dir, delay)
	defer server.Close()
	var urls []string
	for i := range n {
		if _, err := l.git(l.dir, []string{"clone", "-q", "--bare", from.dir, fmt.Sprintf("%s/acme/r%d.git", dir, i)}); err != nil {
			return 0, 0, 0, err
		}
		urls = append(urls, fmt.Sprintf("%s/acme/r%d.git", server.URL, i))
	}
	if err := os.WriteFile(filepath.Join(dir, "list"), []byte(strings.Join(urls, "\n")+"\n"), 0o644); err != nil {
		return 0, 0, 0, err
	}
	quiesce()
	cmd := l.swarm(dir, l.freshHome(), "run", l.plan("threads"), "--repos", "list", "--pr", "--forge", "gitlab", "--context", "-")
	cmd.Env, cmd.Stdin = append(cmd.Env, "GITLAB_TOKEN=dummy"), strings.NewReader(repoEdit)
	var watchers []func(int)
	if n >= 100 && delay > 0 { // watching takes a sixth of the machine, which only this row can spare
		watchers = append(watchers, func(pid int) { memory = max(memory, familyMemory(pid)) })
	}
	ours, err := timed(cmd, watchers...)
	if err != nil {
		return 0, 0, 0, err
	}
	quiesce()
	theirs, err := timed(l.command(dir, "sh", "-ec",
		`i=0; while read -r url; do i=$((i+1)); git clone -q "$url" c$i; (cd c$i; `+repoEdit+`; git commit -qam edit; git push -q origin HEAD:loop); done < list`))
	for i := 0; i < n && err == nil; i++ {
		trees, failed := l.git(fmt.Sprintf("%s/acme/r%d.git", dir, i), []string{"for-each-ref", "--format=%(tree)", "refs/heads/loop", "refs/heads/swarm"})
		first, second, _ := strings.Cut(strings.TrimSpace(trees), "\n")
		err = errors.Join(failed, agree(second, first))
	}
	return ours.took, theirs.took, memory, err
}

// serveForge serves the bare repositories in root, and as much of GitLab's API as opening a request takes.
func serveForge(l *lab, root string, delay time.Duration) *httptest.Server {
	git, _ := exec.LookPath("git") // it has been run
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: append([]string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}, l.env...)}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch time.Sleep(delay); {
		case !strings.HasPrefix(r.URL.Path, "/api/"):
			backend.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			fmt.Fprint(w, "[]")
		default:
			fmt.Fprint(w, `{"iid":1,"state":"opened","web_url":"https://forge.example/1"}`)
		}
	}))
}
