// Package starter sets a repository up for swarm: a commented swarm.toml, and
// a first plan that an editor understands.
//
// The plans' folder is a Go module of its own, named swarm, whose root package
// declares the plan API. So gopls resolves a plan's import with nothing to
// download, and the user's own `go build ./...` never enters the folder.
package starter

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"swarm/internal/config"
)

// The places, relative to the repository's root.
const (
	Folder = "swarm-plans"
	Plan   = Folder + "/starter/plan.go"
)

var (
	//go:embed swarm.toml.txt
	settingsTemplate string
	//go:embed plan.go.txt
	planSource string
	//go:embed errgroup.go.txt
	errgroupSource string
)

// moduleFile has the Go version of the plans' dialect.
const moduleFile = `module swarm

go 1.26

require golang.org/x/sync v0.0.0

replace golang.org/x/sync => ./.sync
`

// File is one that Write has seen to.
type File struct {
	Path, Purpose string
	// Kept is set if the file was there already, and so was left alone.
	Kept bool

	content string
}

// Write creates what is missing in the repository at dir, and overwrites nothing. api is the source of package swarm.
func Write(dir, api string) ([]File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only a handle on a folder
	if exists(root.FS(), Folder) && !exists(root.FS(), Folder+"/go.mod") {
		return nil, fmt.Errorf("%s is there already, and is not swarm's. Nothing was written. Rename it, then run swarm init again", Folder)
	}

	verify := detectVerify(root.FS())
	setting, purpose := "verify = "+strconv.Quote(verify), "settings, with verify = "+strconv.Quote(verify)
	if verify == "" {
		setting, purpose = `# verify = "make test"`, "settings; no tests were found, so set verify in it"
	}
	files := []File{
		{Path: config.RepoFile, Purpose: purpose, content: strings.NewReplacer("VERIFY", setting, "SETUP", setupSetting(root.FS()), "REGENERATE", regenerateTable(root.FS())).Replace(settingsTemplate)},
		{Path: Folder + "/go.mod", Purpose: "keeps plans out of your own Go build", content: moduleFile},
		{Path: Folder + "/swarm.go", Purpose: "the plan API, for your editor", content: api},
		{Path: Folder + "/.sync/go.mod", Purpose: "stands in for golang.org/x/sync", content: "module golang.org/x/sync\n"},
		{Path: Folder + "/.sync/errgroup/errgroup.go", Purpose: "errgroup, for your editor", content: errgroupSource},
		{Path: Plan, Purpose: "a first plan", content: planSource},
	}
	for i, f := range files {
		err := create(root, f)
		if files[i].Kept = errors.Is(err, fs.ErrExist); err != nil && !files[i].Kept {
			return files[:i], fmt.Errorf("writing %s: %w", f.Path, err)
		}
	}
	return files, nil
}

func create(root *os.Root, f File) error {
	if err := root.MkdirAll(path.Dir(f.Path), 0o755); err != nil {
		return err
	}
	out, err := root.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = out.WriteString(f.content)
	if err = errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, root.Remove(f.Path)) // or the next try would keep half a file
	}
	return nil
}
