package event

import "io/fs"

func execBodies() []Body { return []Body{&FileChanged{}, &ChangesUndone{}} }

func (*FileChanged) Type() string   { return "file.changed" }
func (*ChangesUndone) Type() string { return "changes.undone" }

// Exec is what `swarm exec` was told beyond the settings. A resume inherits it.
type Exec struct {
	// Cwd is where the agent works, relative to Meta.Folder.
	Cwd             string   `json:"cwd"`
	ReadOnly        bool     `json:"read_only"`
	AllowDirs       []string `json:"allow_dirs"`
	LastMessageFile string   `json:"output_last_message,omitzero"`
	IncludeThinking bool     `json:"include_thinking,omitzero"`
}

// FileChanged is one change that `swarm exec` made to one of the user's files.
type FileChanged struct {
	// Change numbers the run's changes from 1.
	Change int    `json:"change"`
	Call   string `json:"call"`
	// Path is relative to Meta.Folder or, outside it, absolute.
	Path   string      `json:"path"`
	Before FileVersion `json:"before,omitzero"`
	After  FileVersion `json:"after,omitzero"`
	Diff   string      `json:"diff"`
	// SameFile is set if the file was written over and not replaced, so that its hard links changed with it.
	SameFile bool `json:"same_file,omitzero"`
	// Ignored is set if a command changed it inside an ignored folder, where it may be a build's output.
	Ignored bool `json:"ignored,omitzero"`
	// NewDirs is how many of the folders above the file were made for it.
	NewDirs int `json:"new_dirs,omitzero"`
}

// FileVersion is a file at one time. The zero value is no file.
type FileVersion struct {
	Mode fs.FileMode `json:"mode"`
	// Content names a file under files/ in the run's folder. If that could not
	// be kept, Lost is set and Content only tells one version from another.
	Content string `json:"content"`
	Lost    bool   `json:"lost,omitzero"`
}

// ChangesUndone records that `swarm undo` took these changes back.
type ChangesUndone struct {
	Changes []int `json:"changes"`
}
