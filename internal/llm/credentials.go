package llm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/option"
)

// credentials are what the environment gives for one provider.
type credentials struct {
	key, keyVar string
	headers     map[string]string
}

func (c *Client) credentials(p provider, model string) (credentials, error) {
	creds := credentials{headers: map[string]string{}}
	creds.keyVar, creds.key = c.firstSet(p.keyVars)
	if p.headersVar != "" {
		for line := range strings.Lines(strings.TrimSpace(c.opts.Getenv(p.headersVar))) {
			name, value, ok := strings.Cut(line, ":")
			if !ok {
				return creds, fmt.Errorf(`%s must hold a header on each line, as "Name: value"`, p.headersVar)
			}
			creds.headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	if creds.key == "" && !p.keyless && len(creds.headers) == 0 { // a gateway may take its key in a header of its own
		return creds, fmt.Errorf("no key for %s: set %s", model, creds.keyVar)
	}
	for header, variable := range p.headerVars {
		if value := c.opts.Getenv(variable); value != "" {
			creds.headers[header] = value
		}
	}
	return creds, nil
}

// headerOptions puts the user's headers over the dialect's.
func (c credentials) headerOptions(d Dialect) (opts []option.RequestOption) {
	for _, headers := range []map[string]string{d.Header(c), c.headers} {
		for name, value := range headers {
			opts = append(opts, option.WithHeader(name, value))
		}
	}
	return opts
}

// redact is for a server that quotes the key that it refuses.
func (c credentials) redact(message string) string {
	for _, secret := range append(slices.Collect(maps.Values(c.headers)), c.key) {
		if secret = strings.TrimPrefix(secret, "Bearer "); len(secret) >= 8 {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	return message
}
