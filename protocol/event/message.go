package event

func (*Message) Type() string { return "message" }

// Message is what the user has told a thread's agent or, with no thread, the model that writes the plan.
type Message struct {
	// Number counts the run's messages, from 1. An AgentStep or a LoopReply says by it how far its model has read.
	Number int    `json:"number"`
	Text   string `json:"text"`
	// Declines is the turn whose agents the user has turned down with this message, or 0.
	Declines int `json:"declines,omitzero"`
}
