package event

func (*Publishing) Type() string { return "publishing" }
func (*Published) Type() string  { return "published" }
func (*Withdrawn) Type() string  { return "withdrawn" }

// PullOptions say how a result goes out as pull requests.
type PullOptions struct {
	// Split is "owners", "folders" or "threads". "" and "none" make one request.
	Split    string   `json:"split,omitzero"`
	MaxFiles int      `json:"max_files,omitzero"`
	Draft    bool     `json:"draft,omitzero"`
	Labels   []string `json:"labels,omitempty"`
	Base     string   `json:"base,omitzero"`
	Forge    string   `json:"forge,omitzero"`
	// DryRun only lists the parts.
	DryRun bool `json:"-"`
}

// A Site is a repository on a forge.
type Site struct {
	Kind    string `json:"kind"`
	Server  string `json:"server"`
	Project string `json:"project"`
}

// A Pull is one part of a result, and its request.
type Pull struct {
	Name   string   `json:"name,omitzero"`
	Branch string   `json:"branch"`
	Title  string   `json:"title"`
	Files  []string `json:"files"`
	// Joins names the parts that it is made of, if they pass verify only together.
	Joins []string `json:"joins,omitempty"`
	// Commit is what swarm has put on the branch, and Change a digest of what that changes.
	Commit string `json:"commit,omitzero"`
	Change string `json:"change,omitzero"`
	// From and To are the run's start and its result at the time.
	From string `json:"from,omitzero"`
	To   string `json:"to,omitzero"`
	// Number is 0 until the request is known to be open. Said is a digest of its text and labels.
	Number int    `json:"number,omitzero"`
	URL    string `json:"url,omitzero"`
	Said   string `json:"said,omitzero"`
	// Problem says why the request does not hold the part.
	Problem string `json:"problem,omitzero"`
}

// Publishing is a Published that is about to happen. After a crash, the forge says how far it got.
type Publishing Published

// Published records the requests that now hold a run's result.
type Published struct {
	Options PullOptions `json:"options"`
	Site    Site        `json:"site"`
	Pulls   []Pull      `json:"pulls"`
}

// Withdrawn records that swarm has closed a branch's request, if it had one.
type Withdrawn struct {
	Branch string `json:"branch"`
	Number int    `json:"number,omitzero"`
	URL    string `json:"url,omitzero"`
}
