package event

func (*Revised) Type() string { return "revised" }
func (*Sample) Type() string  { return "sample" }

// Revised is what the user has decided about threads that have ended. It holds in every later attempt.
type Revised struct {
	// Reject are taken out of the result.
	Reject []string `json:"reject,omitzero"`
	// Redo has the feedback for each agent that is to go on.
	Redo map[string]string `json:"redo,omitzero"`
	// Affects are the later threads that started from the work of any of those.
	Affects []string `json:"affects,omitzero"`
}

// Sample limits how many more agents the attempt starts, and keeps it from landing.
type Sample struct {
	Size int `json:"size"`
}

// Sampling is how a sample went.
type Sampling struct {
	// Threads are the agents' that ran, and Held counts those that did not.
	Threads []string `json:"threads"`
	Held    int      `json:"held"`
	// Whole is about what the run will have used once those have run too.
	Whole Total `json:"whole"`
}
