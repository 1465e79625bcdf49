package display

import (
	"strings"

	"swarm/internal/ui/format"
	"swarm/protocol/event"
)

// keptOutput is the most bytes that are shown of what a plan printed.
const keptOutput = 256 << 10

// printed is the end of what a plan has printed. A secret may come in several
// events, so it is kept as it came, and redacted only when it is read.
type printed struct {
	text string // up to the last space or line end of each stream
	// The word that each stream is in the middle of, which the other must not split.
	stdout, stderr string
}

func (p *printed) add(out *event.Output) {
	word := &p.stdout
	if out.Stream == "stderr" {
		word = &p.stderr
	}
	more := *word + out.Text
	end := strings.LastIndexAny(more, " \t\r\n") + 1
	if len(more)-end > format.SecretRoom {
		end = len(more) - format.SecretRoom
	}
	p.text, *word = p.text+more[:end], more[end:]
	if len(p.text) > 2*keptOutput {
		p.text = p.text[len(p.text)-keptOutput-2*format.SecretRoom:]
	}
}

// Output is the end of what the plan printed in the last attempt.
func (r *Run) Output() string { return r.LatestOutput(keptOutput) }

// LatestOutput is about the last n bytes of Output. While the plan runs, it
// leaves out a word that is half printed, which may be half of a key.
func (r *Run) LatestOutput(n int) string {
	s := r.printed.text
	if r.Status() != Running {
		s += r.printed.stdout + r.printed.stderr
	}
	cut := len(s) - n - format.SecretRoom
	if cut <= 0 {
		return r.scrubber.Redact(s)
	}
	s = r.scrubber.Redact(s[cut:])
	return "…" + strings.ToValidUTF8(s[min(len(s), format.SecretRoom):], "") // the cut may have halved a secret
}
