package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// fakeForge is GitHub or GitLab, as their manuals describe them, in front of a real git server. Its one repository is acme/shop.
type fakeForge struct {
	kind, root string
	env        []string

	mu  sync.Mutex
	all []*forgeRequest
}

func (f *fakeForge) git(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = filepath.Join(f.root, "acme/shop.git"), f.env
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (f *fakeForge) requests() (all []forgeRequest, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.all {
		all = append(all, *r)
	}
	return all, nil
}

func (f *fakeForge) edit(number int, title, body string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.all[number-1].Title, f.all[number-1].Body = title, body
	return nil
}

func (f *fakeForge) act(what string, number int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch r := f.all[number-1]; what {
	case "close":
		r.State = "closed"
	case "approve":
		r.approved = true
	case "fail":
		r.failed = true
	case "merge":
		r.State = "merged"
		tree, _ := f.git("merge-tree", "--write-tree", r.Base, r.Branch)
		commit, _ := f.git("commit-tree", tree, "-p", r.Base, "-m", r.Title)
		_, err := f.git("update-ref", "refs/heads/"+r.Base, commit)
		return err
	}
	return nil
}

// change is the body of a write to either forge.
type change struct {
	Title                   string
	Head, Base, Body, State string
	Draft                   bool
	Source                  string `json:"source_branch"`
	Target                  string `json:"target_branch"`
	Description             string
	StateEvent              string `json:"state_event"`
	AddLabels               string `json:"add_labels"`
}

type object = map[string]any

func (f *fakeForge) show(r *forgeRequest) object {
	sha, _ := f.git("rev-parse", r.Branch)
	if f.kind == "github" {
		return object{
			"number": r.Number, "html_url": fmt.Sprint("https://forge.example/pull/", r.Number), "state": strings.Replace(r.State, "merged", "closed", 1),
			"merged": r.State == "merged", "draft": r.Draft, "head": object{"ref": r.Branch, "sha": sha}, "title": r.Title, "body": r.Body,
		}
	}
	shown := object{
		"iid": r.Number, "web_url": fmt.Sprint("https://forge.example/-/merge_requests/", r.Number), "state": strings.Replace(r.State, "open", "opened", 1),
		"draft": r.Draft, "source_branch": r.Branch, "sha": sha, "title": r.Title, "description": r.Body,
	}
	if r.Draft {
		shown["title"] = "Draft: " + r.Title
	}
	if r.failed {
		shown["head_pipeline"] = object{"status": "failed"}
	}
	return shown
}

func (f *fakeForge) handler() http.Handler {
	mux := http.NewServeMux()
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: append([]string{"GIT_PROJECT_ROOT=" + f.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=u"}, f.env...)}
	mux.Handle("/acme/", backend)
	root, pulls, edit, duplicate, longest := "/api/v3/repos/acme/shop", "/pulls", "PATCH", http.StatusUnprocessableEntity, 65536
	if f.kind == "gitlab" {
		root, pulls, edit, duplicate, longest = "/api/v4/projects/{project}", "/merge_requests", "PUT", http.StatusConflict, 1<<20
	}
	handle := func(method, path string, answer func(*http.Request, *forgeRequest) (int, any)) {
		mux.HandleFunc(method+" "+root+path, func(w http.ResponseWriter, req *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			var about *forgeRequest
			if n, _ := strconv.Atoi(req.PathValue("n")); n > 0 && n <= len(f.all) {
				about = f.all[n-1]
			}
			status, body := http.StatusUnauthorized, any(object{"message": "Bad credentials"})
			if f.kind == "github" && req.Header.Get("Authorization") == "Bearer "+forgeToken ||
				req.Header.Get("Private-Token") == forgeToken && req.PathValue("project") == "acme/shop" {
				status, body = answer(req, about)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	write := func(req *http.Request, r *forgeRequest) bool {
		var c change
		err := json.NewDecoder(req.Body).Decode(&c)
		r.Branch, r.Base, r.Body = cmp.Or(c.Head, c.Source, r.Branch), cmp.Or(c.Base, c.Target, r.Base), cmp.Or(c.Body, c.Description, r.Body)
		r.State = cmp.Or(c.State, map[string]string{"close": "closed", "reopen": "open"}[c.StateEvent], r.State)
		if r.Title, r.Draft = cmp.Or(c.Title, r.Title), r.Draft || c.Draft && f.kind == "github"; f.kind == "gitlab" && c.Title != "" {
			r.Title, r.Draft = strings.CutPrefix(c.Title, "Draft: ")
		}
		r.label(strings.FieldsFunc(c.AddLabels, func(c rune) bool { return c == ',' }))
		_, missing := f.git("rev-parse", r.Branch, r.Base)
		return err == nil && missing == nil && len(r.Title) <= 255 && len(r.Body) <= longest
	}
	openFrom := func(branch string) (found []object) {
		for _, r := range f.all {
			if r.State == "open" && r.Branch == branch {
				found = append(found, f.show(r))
			}
		}
		return found
	}
	handle("GET", pulls, func(req *http.Request, _ *forgeRequest) (int, any) {
		return 200, append([]object{}, openFrom(strings.TrimPrefix(req.FormValue("head"), "acme:")+req.FormValue("source_branch"))...)
	})
	handle("POST", pulls, func(req *http.Request, _ *forgeRequest) (int, any) {
		r := &forgeRequest{Number: len(f.all) + 1, State: "open"}
		if !write(req, r) || openFrom(r.Branch) != nil {
			return duplicate, object{"message": "Validation Failed"}
		}
		f.all = append(f.all, r)
		return 201, f.show(r)
	})
	handle("GET", pulls+"/{n}", func(_ *http.Request, r *forgeRequest) (int, any) { return 200, f.show(r) })
	handle(edit, pulls+"/{n}", func(req *http.Request, r *forgeRequest) (int, any) {
		if !write(req, r) {
			return 400, object{"message": "Validation Failed"}
		}
		return 200, f.show(r)
	})
	handle("POST", "/issues/{n}/labels", func(req *http.Request, r *forgeRequest) (int, any) {
		var labels []string
		_ = json.NewDecoder(req.Body).Decode(&labels)
		r.label(labels)
		return 200, []object{}
	})
	handle("GET", "/commits/{sha}/status", func(*http.Request, *forgeRequest) (int, any) {
		return 200, object{"state": "pending", "total_count": 0}
	})
	// What matters is on the second page of these two.
	paged := func(path string, answer func(req *http.Request, r *forgeRequest, last bool) any) {
		mux.HandleFunc("GET "+root+path, func(w http.ResponseWriter, req *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			i := slices.IndexFunc(f.all, func(r *forgeRequest) bool {
				sha, _ := f.git("rev-parse", r.Branch)
				return sha == req.PathValue("sha") || strconv.Itoa(r.Number) == req.PathValue("n")
			})
			if req.FormValue("page") != "2" {
				w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=2>; rel="next"`, req.Host, req.URL.Path))
			}
			_ = json.NewEncoder(w).Encode(answer(req, f.all[i], req.FormValue("page") == "2"))
		})
	}
	paged("/commits/{sha}/check-runs", func(_ *http.Request, r *forgeRequest, last bool) any {
		if !last || !r.failed {
			return object{"check_runs": []object{}}
		}
		return object{"check_runs": []object{{"status": "completed", "conclusion": "failure"}}}
	})
	paged("/pulls/{n}/reviews", func(_ *http.Request, r *forgeRequest, last bool) any {
		if !r.approved {
			return []object{}
		}
		return []object{{"user": object{"id": 7}, "state": map[bool]string{false: "CHANGES_REQUESTED", true: "APPROVED"}[last]}}
	})
	handle("GET", "/merge_requests/{n}/reviewers", func(*http.Request, *forgeRequest) (int, any) { return 200, []object{} })
	handle("GET", "/merge_requests/{n}/approvals", func(_ *http.Request, r *forgeRequest) (int, any) {
		if r.approved {
			return 200, object{"approved_by": []object{{"user": object{"id": 7}}}}
		}
		return 200, object{}
	})
	return mux
}
