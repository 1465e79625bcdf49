package event

func (*RepoSet) Type() string { return "repos" }
func (*Member) Type() string  { return "repo" }

// ModeRepos is that of a set: a log that only names an ordinary run in each of several repositories.
const ModeRepos Mode = "repos"

// RepoSet follows a set's first Meta.
type RepoSet struct {
	// Mode is that of its runs.
	Mode Mode `json:"mode"`
	// List is the path of the file that named the repositories.
	List    string   `json:"list"`
	Members []Member `json:"members"`
}

// A Member is one repository of a set. As an event, it replaces the one of the same name.
type Member struct {
	// Repo is its path, or its URL with no password.
	Repo   string `json:"repo"`
	Folder string `json:"folder"`
	// Cloned is set if Folder is swarm's own.
	Cloned bool `json:"cloned,omitzero"`
	// Run is "" until one has begun, and Error says why none could.
	Run   string `json:"run"`
	Error string `json:"error,omitzero"`
}

// The statuses of a member that has no result.
const (
	NotStarted Status = "not started"
	Running    Status = "running"
)

// A RepoReport is where a member stands.
type RepoReport struct {
	Member
	Status  Status `json:"status"`
	Threads int    `json:"threads"`
	Ended   int    `json:"threads_ended"`
	Files   int    `json:"files_changed"`
	Landed  bool   `json:"landed"`
	// Pulls are the addresses of its requests.
	Pulls []string `json:"pulls"`
	Usage Total    `json:"usage"`
	// Parts are the branches that a dry run would push.
	Parts []string `json:"parts,omitempty"`
	// Undelivered is set if its latest result has neither landed nor gone out.
	Undelivered bool `json:"undelivered,omitzero"`
	// Unfinished is set if it lacks more than a delivery. Grant is one that it needs, and Diverged is as in a Result.
	Unfinished bool   `json:"unfinished,omitzero"`
	Grant      string `json:"grant,omitzero"`
	Diverged   bool   `json:"diverged,omitzero"`
}
