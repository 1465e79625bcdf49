package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// giteaServer is the real Gitea, with the users author and reviewer.
type giteaServer struct {
	url    string
	tokens map[string]string
}

func startGitea(t *testing.T) *giteaServer {
	program, err := exec.LookPath("gitea")
	if err != nil {
		t.Skip("needs gitea")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	me, _ := osuser.Current()
	dir, g := t.TempDir(), &giteaServer{url: "http://" + listener.Addr().String(), tokens: map[string]string{}}
	settings := fmt.Sprintf(`RUN_USER = %s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`, me.Username, listener.Addr().(*net.TCPAddr).Port, g.url)
	if err := cmp.Or(listener.Close(), os.WriteFile(filepath.Join(dir, "app.ini"), []byte(settings), 0o600)); err != nil {
		t.Fatal(err)
	}
	gitea := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--work-path", dir, "--config", filepath.Join(dir, "app.ini")}, args...)...)
		cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "USER=" + me.Username}
		return cmd
	}
	if out, err := gitea("migrate").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, name := range []string{"author", "reviewer"} {
		out, err := gitea("admin", "user", "create", "--admin", "--username", name, "--email", name+"@example.com", "--random-password",
			"--must-change-password=false", "--access-token").CombinedOutput()
		_, rest, found := strings.Cut(string(out), "Access token was successfully created... ")
		if !found {
			t.Fatalf("%v: %s", err, out)
		}
		g.tokens[name] = strings.Fields(rest)[0]
	}
	server := gitea("web")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	if err := patiently(func() error { return g.call("author", "GET", "/version", nil, nil) }); err != nil {
		t.Fatal(err)
	}
	return g
}

func patiently(try func() error) (err error) {
	for range 600 {
		if err = try(); err == nil {
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	return err
}

func (g *giteaServer) call(as, method, path string, body object, answer any) error {
	sent, _ := json.Marshal(body)
	req, _ := http.NewRequest(method, g.url+"/api/v1"+path, bytes.NewReader(sent))
	req.Header = http.Header{"Authorization": {"token " + g.tokens[as]}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	got, err := io.ReadAll(resp.Body)
	if err = cmp.Or(err, resp.Body.Close()); err != nil {
		return err
	} else if resp.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s %s", method, path, resp.Status, got)
	} else if answer == nil {
		return nil
	}
	return json.Unmarshal(got, answer)
}

// giteaRepo is one repository there, by its path in the API.
type giteaRepo struct {
	*giteaServer
	path string
}

type giteaPull struct {
	Number             int
	State, Title, Body string
	Merged, Draft      bool
	Head, Base         struct{ Label, Sha string }
	Labels             []struct{ Name string }
}

func (g giteaRepo) requests() (all []forgeRequest, _ error) {
	for page := 1; ; page++ {
		var pulls []giteaPull
		if err := g.call("author", "GET", fmt.Sprint(g.path, "/pulls?state=all&page=", page), nil, &pulls); err != nil || len(pulls) == 0 {
			slices.SortFunc(all, func(a, b forgeRequest) int { return a.Number - b.Number })
			return all, err
		}
		for _, p := range pulls {
			r := forgeRequest{Number: p.Number, State: p.State, Draft: p.Draft, Branch: p.Head.Label, Base: p.Base.Label, Title: strings.TrimPrefix(p.Title, "WIP: "), Body: p.Body}
			if p.Merged {
				r.State = "merged"
			}
			for _, l := range p.Labels {
				r.label([]string{l.Name})
			}
			all = append(all, r)
		}
	}
}

func (g giteaRepo) edit(number int, title, body string) error {
	return g.call("reviewer", "PATCH", fmt.Sprint(g.path, "/pulls/", number), object{"title": title, "body": body}, nil)
}

func (g giteaRepo) act(what string, number int) error {
	pull := fmt.Sprint(g.path, "/pulls/", number)
	switch what {
	case "close":
		return g.call("reviewer", "PATCH", pull, object{"state": "closed"}, nil)
	case "approve":
		return g.call("reviewer", "POST", pull+"/reviews", object{"event": "APPROVED"}, nil)
	case "merge": // it refuses until it has looked for conflicts
		return patiently(func() error { return g.call("reviewer", "POST", pull+"/merge", object{"Do": "squash"}, nil) })
	}
	var p giteaPull
	if err := g.call("reviewer", "GET", pull, nil, &p); err != nil {
		return err
	}
	return g.call("reviewer", "POST", g.path+"/statuses/"+p.Head.Sha, object{"state": "failure", "context": "ci"}, nil)
}
