package agent

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	maxSavedBytes = 16 << 20 // of one agent's long outputs, together
	outputPrefix  = "output:"
)

// outputs holds the latest outputs that were too long to show, oldest first. They
// stay out of the agent's folders, where a commit or a command could get at them.
type outputs []savedOutput

type savedOutput struct{ path, text string }

// save returns the path by which the tools that read find the output. It comes
// from the content, so that after a resume no path leads to another output, and
// so that an agent which repeats itself gets the same result each time.
func (o *outputs) save(text string) string {
	sum := sha256.Sum256([]byte(durations().ReplaceAllString(text, "")))
	path := fmt.Sprintf("%s%x", outputPrefix, sum[:4])
	*o = append(slices.DeleteFunc(*o, func(s savedOutput) bool { return s.path == path }), savedOutput{path, text})
	for i, size := len(*o)-2, len(text); i >= 0; i-- {
		if size += len((*o)[i].text); size > maxSavedBytes {
			*o = slices.Delete(*o, 0, i+1)
			break
		}
	}
	return path
}

func isOutput(path string) bool {
	return strings.HasPrefix(path, outputPrefix) && len(path) == len(outputPrefix)+8
}

func (o outputs) read(path string) (textFile, error) {
	if i := slices.IndexFunc(o, func(s savedOutput) bool { return s.path == path }); i >= 0 {
		return textFile{plain: plain(strings.ToValidUTF8(o[i].text, "\ufffd"))}, nil
	}
	return textFile{}, fmt.Errorf("%s is no longer kept. Run the command again", path)
}
