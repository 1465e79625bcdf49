package publish

import (
	"fmt"
	"regexp"
	"strings"

	"swarm/internal/forge"
	"swarm/protocol"
)

// People edit a request's words. swarm's part of the body stands between two comments, and the first has
// digests of that part and of the title. So the request itself says what is still swarm's, even after a crash.

// signed returns a body between those comments.
func signed(title, body string) string {
	return fmt.Sprintf("<!-- swarm %s %s -->\n%s\n\n<!-- /swarm -->", digest(title), digest(body), strings.TrimSpace(body))
}

// digest ignores the line ends that a browser's form changes.
func digest(s string) string {
	return protocol.Digest(strings.TrimSpace(strings.ReplaceAll(s, "\r\n", "\n")))[:12]
}

// keepEdits returns the title and body to update a request with. The title is "" if someone has changed it. What
// they have written around swarm's part stays. If they have changed that part too, the whole body stays, and is stale.
func keepEdits(now forge.Request, title, body string) (_, _ string, stale bool) {
	m := regexp.MustCompile(`(?s)^(.*?)<!-- swarm (\w+) (\w+) -->(.*)<!-- /swarm -->(.*)$`).FindStringSubmatch(now.Body)
	if m == nil {
		return "", now.Body, true
	}
	above, titleSum, bodySum, ours, below := m[1], m[2], m[3], m[4], m[5]
	body = above + signed(title, body) + below
	if digest(ours) != bodySum || len(body) > forge.MaxBody {
		return "", now.Body, true
	}
	if digest(now.Title) != titleSum {
		title = ""
	}
	return title, body, false
}
