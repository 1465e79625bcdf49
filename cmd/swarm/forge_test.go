package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

const forgeToken = "dummy-token-for-the-forge"

// forgeRequest is a pull request as the scripts see it.
type forgeRequest struct {
	Number                           int
	State, Branch, Base, Title, Body string
	Draft                            bool
	Labels                           []string

	approved, failed bool
}

func (r *forgeRequest) label(names []string) {
	r.Labels = slices.Compact(slices.Sorted(slices.Values(append(r.Labels, names...))))
}

// testForge is what a script can ask of a forge. act does as a colleague would: close, approve, fail or merge.
type testForge interface {
	edit(number int, title, body string) error
	requests() ([]forgeRequest, error)
	act(what string, number int) error
}

// front stands before a forge, to make the next write of the API go wrong.
type front struct {
	testForge
	next   http.Handler
	folder string
	mishap atomic.Pointer[string]
	writes atomic.Int64
}

func (f *front) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	mishap := ""
	if req.Method != http.MethodGet && strings.HasPrefix(req.URL.Path, "/api/") {
		if f.writes.Add(1); f.mishap.Load() != nil {
			mishap = *f.mishap.Swap(nil)
		}
	}
	switch mishap {
	case "":
		f.next.ServeHTTP(w, req)
	case "limit":
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"message":"You have exceeded a secondary rate limit"}`, http.StatusForbidden)
	case "lose":
		f.next.ServeHTTP(httptest.NewRecorder(), req)
		http.Error(w, "{}", http.StatusBadGateway)
	case "hold":
		f.next.ServeHTTP(httptest.NewRecorder(), req)
		_ = os.WriteFile(filepath.Join(f.folder, "held"), []byte("held"), 0o644) // the script waits for it
		<-req.Context().Done()
	}
}

// TestPulls runs each script of testdata/pulls against each forge. $REMOTE is an empty repository on it, and $FORGE its kind.
func TestPulls(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "gitlab", "gitea"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var gitea *giteaServer
			if kind == "gitea" {
				gitea = startGitea(t)
			}
			commands := scriptCommands()
			commands["forge"] = forgeCommand
			testscript.Run(t, testscript.Params{Dir: "testdata/pulls", Cmds: commands, Setup: func(env *testscript.Env) error {
				vars, err := userEnv(env.WorkDir)
				if env.Vars = append(env.Vars, vars...); err != nil {
					return err
				}
				source, _ := filepath.Abs("../..")
				env.Setenv("SOURCE", source)
				return setUpForge(env, kind, gitea)
			}})
		})
	}
}

func setUpForge(env *testscript.Env, kind string, gitea *giteaServer) error {
	f := &front{folder: env.WorkDir}
	server := httptest.NewUnstartedServer(f)
	defer server.Start() // once f is whole
	env.Defer(server.Close)
	env.Values["forge"] = f
	env.Setenv("FORGE", kind)
	if gitea != nil {
		name, token := filepath.Base(env.WorkDir), gitea.tokens["author"]
		behind, _ := url.Parse(gitea.url)
		f.testForge, f.next = giteaRepo{gitea, "/repos/author/" + name}, httputil.NewSingleHostReverseProxy(behind)
		env.Setenv("REMOTE", fmt.Sprintf("http://author:%s@%s/author/%s.git", token, server.Listener.Addr(), name))
		env.Setenv("GITEA_TOKEN", token)
		env.Setenv("TOKEN", token)
		return gitea.call("author", "POST", "/user/repos", object{"name": name}, nil)
	}
	fake := &fakeForge{kind: kind, root: filepath.Join(env.WorkDir, "forge"), env: slices.Clone(env.Vars)}
	f.testForge, f.next = fake, fake.handler()
	env.Setenv("REMOTE", fmt.Sprintf("http://%s/acme/shop.git", server.Listener.Addr()))
	env.Setenv(map[string]string{"github": "GH_TOKEN", "gitlab": "GITLAB_TOKEN"}[kind], forgeToken)
	env.Setenv("TOKEN", forgeToken)
	return exec.Command("git", "init", "-q", "--bare", "-b", "main", filepath.Join(fake.root, "acme/shop.git")).Run()
}

// forge list | body N | writes prints what the forge has. forge limit | lose | hold spoils the next write. The rest are a colleague's acts.
func forgeCommand(ts *testscript.TestScript, _ bool, args []string) {
	f := ts.Value("forge").(*front)
	number, _ := strconv.Atoi(args[len(args)-1])
	switch args[0] {
	case "limit", "lose", "hold":
		f.mishap.Store(&args[0])
	case "ready": // Gitea takes a moment to see a repository's first push
		ts.Check(patiently(func() error { _, err := f.requests(); return err }))
	case "retitle", "annotate", "rewrite":
		all, err := f.requests()
		ts.Check(err)
		r := all[slices.IndexFunc(all, func(r forgeRequest) bool { return r.Number == number })]
		switch args[0] {
		case "retitle":
			r.Title = args[1]
		case "annotate": // as a browser sends it
			r.Body = strings.ReplaceAll(args[1]+"\n\n"+r.Body, "\n", "\r\n")
		default:
			r.Body = strings.Replace(r.Body, "## Task", args[1], 1)
		}
		ts.Check(f.edit(number, r.Title, r.Body))
	case "writes":
		fmt.Fprintln(ts.Stdout(), f.writes.Swap(0))
	case "list", "body":
		all, err := f.requests()
		ts.Check(err)
		fmt.Fprint(ts.Stdout(), "")
		for _, r := range all {
			if args[0] == "list" {
				fmt.Fprintf(ts.Stdout(), "%d %s %s>%s draft=%v %v %s\n", r.Number, r.State, r.Branch[strings.LastIndex(r.Branch, "/")+1:], r.Base, r.Draft, r.Labels, r.Title)
			} else if r.Number == number {
				fmt.Fprint(ts.Stdout(), r.Body)
			}
		}
	default:
		ts.Check(f.act(args[0], number))
	}
}
