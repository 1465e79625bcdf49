package event

// Tally adds up the parts of a Result that follow from the log alone.
type Tally struct {
	Usage    Usage
	Commands []CommandRun
	Refused  []Refusal
}

// Add counts one event.
func (t *Tally) Add(e Event) {
	switch b := e.Body.(type) {
	case *Usage:
		t.Usage.Add(*b)
	case *CommandFinished:
		t.Commands = append(t.Commands, CommandRun{Command: b.Command, OK: b.OK, Thread: e.Thread})
	case *VerifyFinished:
		t.Commands = append(t.Commands, CommandRun{Command: b.Command, OK: b.OK})
	case *Refused:
		t.Refused = append(t.Refused, Refusal{Command: b.Command, Reason: b.Reason, Thread: e.Thread})
	}
}
