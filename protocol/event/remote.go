package event

func remoteBodies() []Body { return []Body{&RemoteQueued{}, &RemoteState{}, &RemoteEnded{}} }

func (*RemoteQueued) Type() string { return "remote.queued" }
func (*RemoteState) Type() string  { return "remote.state" }
func (*RemoteEnded) Type() string  { return "remote.ended" }

// RemoteQueued is a thread or a verify run on its way to a worker.
type RemoteQueued struct {
	Job  string `json:"job"`
	Key  string `json:"key"`
	Base string `json:"base"` // "" if it needs no worktree
	// Branch is "" if nothing that the job writes is kept.
	Branch  string `json:"branch,omitzero"`
	Message string `json:"message,omitzero"`
	// Agent is "" for a command.
	Agent string `json:"agent,omitzero"`
	Model string `json:"model,omitzero"`
}

// RemoteState is who has a job, and what they may still spend.
type RemoteState struct {
	Job string `json:"job"`
	// Lease is "" if no worker has the job.
	Lease    string `json:"lease,omitzero"`
	Worker   string `json:"worker,omitzero"`
	WorkerID string `json:"worker_id,omitzero"`
	// Heard counts the lease's entries that the log holds before this event.
	Heard int          `json:"heard,omitzero"`
	Holds []RemoteHold `json:"holds,omitzero"`
}

// RemoteHold is a model call that a worker was let to make, at the most that it could use.
type RemoteHold struct {
	Call  int   `json:"call"`
	Worst Usage `json:"worst"`
}

// RemoteEnded closes a job. A resume that asks for one that is Done gets this outcome.
type RemoteEnded struct {
	Job       string `json:"job"`
	Done      bool   `json:"done,omitzero"`
	Commit    string `json:"commit,omitzero"`
	Output    string `json:"output,omitzero"`
	Truncated bool   `json:"truncated,omitzero"`
}
