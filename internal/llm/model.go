package llm

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"swarm/internal/suggest"
	"swarm/internal/text"
	"swarm/protocol"
)

const (
	// assumedWindow is what history is kept within when a model's window is unknown.
	assumedWindow = 128_000
	// largestWindow bounds the input of a model whose window is unknown.
	largestWindow = 2_000_000
	// defaultIdleTimeout is long because a model can think for minutes before its first word.
	defaultIdleTimeout = 5 * time.Minute
)

// A Model is what is known of a model without asking its provider.
type Model struct {
	Name string // as the user gave it
	// Window is the size in tokens to keep a conversation within, which is below any
	// surcharge for long prompts. It is a guess if the model is not listed.
	Window    int64
	MaxOutput int64
	Price     *Price // nil if unknown
	// Local says that the model runs on this machine, so that no listed or dear price applies to it.
	Local bool

	family     family
	longPrompt int64 // see longPromptSize
	inputLimit int64 // the size in tokens past which an input is not worth sending
}

// A provider says where a family of models is served, and in what API.
type provider struct {
	name              string
	dialect, fallback Dialect  // fallback, if any, is for a server that lacks the first
	keyVars           []string // the first that is set is used
	keyless           bool     // works with no key
	urlVars           []string
	url               string
	basePath          string            // added to a URL that names only a host
	alwaysBasePath    bool              // or to any that does not end in it
	headersVar        string            // holds "Name: value" lines
	headerVars        map[string]string // the variables that hold further headers, by header
	listedAs          catwalk.InferenceProvider
	// stopsAtURL says that its own server stops, and bills no more, when a stream is closed. Many others finish the reply.
	stopsAtURL bool
	// free says that its server never bills a call, so that it is tried even with no money left.
	free bool
}

// providers is the table of the names that may come before a model's slash.
// A provider that speaks a known API needs only a row. A new API is a file that implements Dialect.
func providers() []provider {
	return []provider{
		{name: "openai", dialect: responses{}, fallback: chatCompletions{}, listedAs: catwalk.InferenceProviderOpenAI, stopsAtURL: true,
			keyVars: []string{"OPENAI_API_KEY"}, urlVars: []string{"OPENAI_BASE_URL"}, url: "https://api.openai.com/v1",
			headersVar: "OPENAI_CUSTOM_HEADERS", headerVars: map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}},
		{name: "anthropic", dialect: messages{}, fallback: chatCompletions{}, listedAs: catwalk.InferenceProviderAnthropic, stopsAtURL: true,
			keyVars: []string{"ANTHROPIC_API_KEY", anthropicTokenVar}, headersVar: "ANTHROPIC_CUSTOM_HEADERS",
			urlVars: []string{"ANTHROPIC_BASE_URL"}, url: "https://api.anthropic.com", basePath: "/v1", alwaysBasePath: true},
		{name: "google", dialect: chatCompletions{}, listedAs: catwalk.InferenceProviderGemini,
			keyVars: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, urlVars: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"},
			url: "https://generativelanguage.googleapis.com", basePath: "/v1beta/openai"},
		{name: "openrouter", dialect: chatCompletions{}, listedAs: catwalk.InferenceProviderOpenRouter,
			keyVars: []string{"OPENROUTER_API_KEY"}, urlVars: []string{"OPENROUTER_BASE_URL"}, url: "https://openrouter.ai/api/v1"},
		{name: "ollama", dialect: chatCompletions{}, keyless: true, free: true,
			keyVars: []string{"OLLAMA_API_KEY"}, urlVars: []string{"OLLAMA_HOST", "OLLAMA_BASE_URL"}, url: "http://127.0.0.1:11434", basePath: "/v1"},
	}
}

// An endpoint is a resolved model, and what has been learned of its server.
type endpoint struct {
	Model
	provider provider
	id       string // the name that the server knows
	credentials
	api           *openai.Client
	throttle      *throttle
	idleTimeout   time.Duration
	warmer        *warmer
	probing       chan struct{} // full during a probe
	stopsOnHangUp bool

	learned        atomic.Uint32 // quirks
	refusedEfforts atomic.Uint32 // a bit for each of Efforts
	outputCap      atomic.Int64  // MaxOutput, until the server refuses that
}

// Resolve checks that a model can be called, without using the network.
func (c *Client) Resolve(model string) (Model, error) {
	e, err := c.endpoint(model)
	if err != nil {
		return Model{}, err
	}
	return e.Model, nil
}

func (c *Client) endpoint(name string) (*endpoint, error) {
	name = strings.TrimSpace(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.endpoints[name]; ok {
		return e, nil
	}
	if effort := c.opts.Effort; effort != "" && !slices.Contains(protocol.Efforts(), effort) {
		return nil, fmt.Errorf("effort is %q%s, and must be one of %s", effort, suggest.Hint(effort, protocol.Efforts()), strings.Join(protocol.Efforts(), ", "))
	}
	p, id, err := c.route(name)
	if err != nil {
		return nil, err
	}
	creds, err := c.credentials(p, name)
	if err != nil {
		return nil, err
	}
	base, err := c.baseURL(p)
	if err != nil {
		return nil, err
	}
	idle, err := c.idleTimeout()
	if err != nil {
		return nil, err
	}
	server := base.String()
	if c.throttles[server] == nil {
		c.throttles[server] = newThrottle()
	}
	e := &endpoint{
		Model: c.describe(name, onThisMachine(base.Hostname())), provider: p, id: id, credentials: creds,
		api: c.newAPI(*base), throttle: c.throttles[server], idleTimeout: idle, warmer: &c.warmer, probing: make(chan struct{}, 1),
		stopsOnHangUp: p.stopsAtURL && strings.HasPrefix(server, p.url),
	}
	e.outputCap.Store(e.MaxOutput)
	c.endpoints[name] = e
	return e, nil
}

// route returns who serves a model, and under what name.
func (c *Client) route(name string) (p provider, id string, err error) {
	custom := provider{
		dialect: chatCompletions{}, keyless: true,
		keyVars: []string{"SWARM_API_KEY"}, urlVars: []string{"SWARM_BASE_URL"}, headersVar: "SWARM_CUSTOM_HEADERS",
	}
	if _, base := c.firstSet(custom.urlVars); base != "" && name != "" {
		return custom, name, nil
	}
	prefix, id, _ := strings.Cut(name, "/")
	var names []string
	for _, p := range providers() {
		if p.name == strings.ToLower(prefix) && id != "" {
			return p, id, nil
		}
		names = append(names, p.name)
	}
	problem := fmt.Sprintf("unknown provider %q%s in model %q", prefix, suggest.Hint(prefix, names), name)
	if name == "" {
		problem = "no model is configured"
	} else if id == "" {
		problem = fmt.Sprintf("model %q is not provider/model", name)
	}
	last := len(names) - 1
	return p, "", fmt.Errorf("%s. Name one as provider/model, with --model or SWARM_MODEL; the providers are %s and %s. "+
		"For any other Chat Completions server, set SWARM_BASE_URL too", problem, text.List(names[:last], last), names[last])
}

// firstSet returns the first variable that has a value, or else the first name.
func (c *Client) firstSet(vars []string) (name, value string) {
	for _, v := range vars {
		if value := strings.TrimSpace(c.opts.Getenv(v)); value != "" {
			return v, value
		}
	}
	return vars[0], ""
}

func (c *Client) baseURL(p provider) (*url.URL, error) {
	variable, raw := c.firstSet(p.urlVars)
	raw = cmp.Or(raw, p.url)
	if p.name == "ollama" && !strings.Contains(raw, "://") { // OLLAMA_HOST is usually host or host:port
		if _, _, err := net.SplitHostPort(raw); err != nil {
			raw += ":11434"
		}
		raw = "http://" + raw
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s is not a URL such as https://example.com/v1", variable)
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions")
	if u.Path == "" || p.alwaysBasePath && !strings.HasSuffix(u.Path, p.basePath) {
		u.Path += p.basePath
	}
	u.Path += "/"
	return u, nil
}

func (c *Client) idleTimeout() (time.Duration, error) {
	variable, raw := c.firstSet([]string{"SWARM_IDLE_TIMEOUT"})
	if raw == "" {
		return defaultIdleTimeout, nil
	}
	d, err := time.ParseDuration(raw)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s=%s is not a duration such as 90s or 10m", variable, raw)
	}
	return d, nil
}

// newAPI builds the SDK's client by hand: openai.NewClient would read OPENAI_*
// from the environment and send OpenAI's credentials to every provider.
func (c *Client) newAPI(base url.URL) *openai.Client {
	opts := []option.RequestOption{option.WithHTTPClient(c.http), option.WithMaxRetries(0)}
	for name, values := range base.Query() { // Azure's api-version, which the SDK would drop
		for _, value := range values {
			opts = append(opts, option.WithQueryAdd(name, value))
		}
	}
	base.RawQuery = ""
	return &openai.Client{Options: append(opts, option.WithBaseURL(base.String()))}
}

// describe puts the user's config over the catalog.
func (c *Client) describe(name string, onThisMachine bool) Model {
	m := Model{Name: name, family: familyOf(name), Window: assumedWindow, inputLimit: largestWindow, MaxOutput: c.opts.MaxOutputTokens}
	var listed catwalk.Model
	if m.Local = onThisMachine && m.family == unknownFamily; !m.Local {
		listed, m.longPrompt = c.catalog().find(name), longPromptSize(name)
	}
	own, price := c.opts.Prices[name], listedPrice(listed)
	m.Price = cmp.Or(configuredPrice(own, m.family == claude || price != nil && price.CacheWrite > price.Input), price)

	if m.MaxOutput <= DefaultMaxOutputTokens && listed.DefaultMaxTokens > 0 {
		m.MaxOutput = min(m.MaxOutput, listed.DefaultMaxTokens)
	}
	// A hosted family's model that is too new for the list reasons, as all recent ones do.
	reasons := listed.CanReason || listed.ID == "" && m.family != unknownFamily && m.family != otherHosted
	if m.MaxOutput == DefaultMaxOutputTokens && !reasons {
		m.MaxOutput = plainMaxOutputTokens
	}
	if window := cmp.Or(int64(own.Window), listed.ContextWindow); window > 0 {
		m.Window, m.inputLimit = window, window
		m.MaxOutput = min(m.MaxOutput, window/4) // input and output share the window
	}
	if m.longPrompt > 0 && own.Window == 0 {
		m.Window = min(m.Window, m.longPrompt)
	}
	return m
}
