package acp

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"swarm/internal/policy"
	"swarm/internal/sandbox"
)

// preset is how to run one agent.
type preset struct {
	argv    []string
	plain   bool // it takes a prompt and speaks no protocol
	install string
	// mode is the session mode in which it asks.
	mode         string
	subagentsAsk bool
	// reportsUsage says that a turn with no usage never reached a model.
	reportsUsage bool
	// failsPlainly says that it answers a failed turn with an error, and needs no extension for that.
	failsPlainly bool
	// hidesFailure says that it ends a turn as usual when its model's reply is unusable.
	hidesFailure bool
	megabytes    int64
	// variables are the names, or with a final * the prefixes, that hold its login and settings.
	variables []string
	// prepare adds its files, and the settings that make it ask.
	prepare func(*launch) error
	// sessionMeta goes with session/new. It may limit the session to so many dollars.
	sessionMeta func(usd float64) object
}

// presets are the agents that every user can name. Add a new one to TestRealAgents too.
// Any other agent that speaks ACP needs only an entry in the user's config.
func presets() map[string]preset {
	return map[string]preset{
		"opencode": {
			argv: []string{"opencode", "acp"}, install: "npm install -g opencode-ai", megabytes: 1100, prepare: prepareOpenCode,
			variables: []string{
				"OPENCODE_API_KEY", "OPENCODE_DISABLE_*", "npm_config_offline", "ANTHROPIC_API_KEY", "OPENAI_API_KEY",
				"OPENROUTER_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY",
			},
		},
		"claude": {
			argv: []string{"claude-agent-acp"}, install: "npm install -g @agentclientprotocol/claude-agent-acp (it needs Node 22)",
			mode: "default", subagentsAsk: true, failsPlainly: true, megabytes: 400, prepare: prepareClaude, sessionMeta: claudeSession,
			variables: []string{"ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_DISABLE_*"},
		},
		"codex": {
			argv: []string{"codex-acp"}, install: "npm install -g @agentclientprotocol/codex-acp (it needs Node 22)",
			mode: "workspace-write", reportsUsage: true, megabytes: 400, prepare: prepareCodex,
			variables: []string{"CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"},
		},
		"gemini": {
			argv: []string{"gemini", "--acp"}, install: "npm install -g @google/gemini-cli",
			mode: "default", hidesFailure: true, megabytes: 500, prepare: prepareGemini,
			variables: geminiVariables(),
		},
	}
}

// object is a piece of another program's JSON settings.
type object = map[string]any

//go:embed opencode-cost.js
var openCodePlugin string

func prepareOpenCode(l *launch) error {
	configDir := l.folder("XDG_CONFIG_HOME", ".config")
	l.settings(configDir, ".config", "opencode/opencode.json", "opencode/opencode.jsonc", "opencode/config.json", "opencode/AGENTS.md")
	l.login(l.folder("XDG_DATA_HOME", ".local/share"), ".local/share", "opencode/auth.json")

	settings := object{}
	if text := os.Getenv("OPENCODE_CONFIG_CONTENT"); text != "" {
		if err := json.Unmarshal([]byte(text), &settings); err != nil {
			return fmt.Errorf("OPENCODE_CONFIG_CONTENT is not a JSON object: %w", err)
		}
		l.passNamedIn(text)
	}
	// Version 1 hangs when a subagent asks, and version 2 leaves subagents out of its cost.
	permission := object{"edit": "ask", "bash": "ask", "webfetch": "ask", "websearch": "ask", "external_directory": "ask", "task": "deny", "question": "deny"}
	settings["permission"], settings["default_agent"] = permission, "build"
	settings["agent"] = object{"build": object{"permission": permission}} // an agent's own rules beat the general ones
	settings["share"], settings["autoupdate"], settings["snapshot"] = "disabled", false, false
	if l.model != "" {
		settings["model"] = l.model
	}
	plugin, err := l.addFile("opencode-cost.js", openCodePlugin)
	if err != nil {
		return err
	}
	if err := skipPluginKit(l); err != nil {
		return err
	}
	plugins, _ := settings["plugin"].([]any)
	settings["plugin"] = append(plugins, (&url.URL{Scheme: "file", Path: plugin}).String())
	l.setJSON("OPENCODE_CONFIG_CONTENT", settings)
	l.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
	// It also serves its asks over HTTP, where any local program could answer them.
	l.set("OPENCODE_SERVER_PASSWORD", rand.Text())
	return nil
}

// skipPluginKit makes a package for plugins' authors seem installed. Or else OpenCode
// downloads it in each thread before it loads a plugin, and hangs if npm is out of reach.
func skipPluginKit(l *launch) error {
	const folder = ".config/opencode"
	if slices.ContainsFunc(l.named, func(path string) bool {
		place := placeInHome(filepath.Clean(expandHome(path)))
		return policy.Within(folder, place) || place == folder+"/node_modules"
	}) {
		return nil // it has the user's
	}
	lock, err := l.addFile("package-lock.json", `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`)
	l.command.Shares = append(l.command.Shares,
		sandbox.Share{Path: lock, InHome: folder + "/package-lock.json"}, sandbox.Share{Path: filepath.Dir(lock), InHome: folder + "/node_modules"})
	return err
}

func prepareClaude(l *launch) error {
	dir := l.folder("CLAUDE_CONFIG_DIR", ".claude")
	l.settings(dir, ".claude", "settings.json", "CLAUDE.md")
	l.login(dir, ".claude", ".credentials.json")
	l.set("DISABLE_AUTOUPDATER", "1")
	l.set("CLAUDE_CODE_TMPDIR", l.tmp)
	if l.model != "" {
		l.set("ANTHROPIC_MODEL", l.modelName())
	}
	return nil
}

func claudeSession(usd float64) object {
	options := object{
		"maxBudgetUsd":    usd,
		"settingSources":  []string{"user"}, // not the repository's
		"strictMcpConfig": true,
		"disallowedTools": []string{"EnterPlanMode", "ExitPlanMode", "EnterWorktree"},
		// A rule to ask beats a rule to allow in the user's settings.
		"settings": object{"permissions": object{"ask": []string{"Bash", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch"}}},
	}
	// Its own messages hold the tokens of each model call.
	return object{"claudeCode": object{"options": options, "emitRawSDKMessages": []object{{"type": "assistant"}, {"type": "stream_event"}}}}
}

func prepareCodex(l *launch) error {
	dir := l.folder("CODEX_HOME", ".codex")
	l.settings(dir, ".codex", "config.toml", "AGENTS.md")
	l.login(dir, ".codex", "auth.json")
	settings := object{
		"projects": object{l.cwd: object{"trust_level": "untrusted"}}, // so that it ignores the repository's .codex
		"features": object{"multi_agent": false},
	}
	if l.model != "" {
		settings["model"] = l.modelName()
	}
	l.setJSON("CODEX_CONFIG", settings)
	// What it runs unasked, it runs in a sandbox of its own, with no network.
	l.command.Nesting = true
	l.notes = "If your own sandbox cannot start a command or gets in its way, request escalated permissions for it: they are reviewed at once.\n"
	l.set("INITIAL_AGENT_MODE", l.mode)
	l.set("NO_BROWSER", "1")
	if os.Getenv("CODEX_API_KEY")+os.Getenv("OPENAI_API_KEY") != "" && !exists(filepath.Join(dir, "auth.json")) {
		l.setJSON("DEFAULT_AUTH_REQUEST", object{"methodId": "api-key"})
	}
	return nil
}

// geminiPolicy outranks the user's own rules. Gemini starts subagents without asking.
const geminiPolicy = `[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch"]
decision = "ask_user"
priority = 900

[[rule]]
toolName = ["invoke_agent", "enter_plan_mode"]
decision = "deny"
priority = 900
`

//go:embed gemini-replies.cjs
var geminiPreload string

func geminiVariables() []string {
	return []string{"GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_*", "GOOGLE_GENAI_*"}
}

func prepareGemini(l *launch) error {
	rules, err := l.addFile("gemini.toml", geminiPolicy)
	if err != nil {
		return err
	}
	l.command.Argv = append(l.command.Argv, "--admin-policy", rules)
	preload, err := l.addFile("gemini-replies.cjs", geminiPreload)
	if err != nil {
		return err
	}
	l.set("NODE_OPTIONS", fmt.Sprintf("%s --require %q", os.Getenv("NODE_OPTIONS"), preload))
	dir := filepath.Join(l.folder("GEMINI_CLI_HOME", ""), ".gemini")
	l.settings(dir, ".gemini", "settings.json", "GEMINI.md")
	l.login(dir, ".gemini", "oauth_creds.json", "google_accounts.json")
	// In an untrusted folder it would not read these, and they may hold other programs' secrets too.
	saved := append(readDotEnv(filepath.Join(dir, ".env")), readDotEnv(filepath.Join(filepath.Dir(dir), ".env"))...)
	for _, name := range geminiVariables() {
		l.passFrom(saved, name)
	}
	l.set("GEMINI_CLI_TRUST_WORKSPACE", "false") // so that it ignores the repository's .gemini
	l.set("GEMINI_CLI_NO_RELAUNCH", "true")
	l.set("NO_BROWSER", "true")
	if l.model != "" {
		l.set("GEMINI_MODEL", l.modelName())
	}
	return nil
}

// readDotEnv returns the NAME=value of each line in a .env file, if there is one.
func readDotEnv(path string) (pairs []string) {
	text, _ := os.ReadFile(path)
	line := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^#\s]*))`)
	for _, m := range line.FindAllStringSubmatch(string(text), -1) {
		pairs = append(pairs, m[1]+"="+m[2]+m[3]+m[4])
	}
	return pairs
}

// addFile shows the agent a file of swarm's own, read-only, and returns its path.
// It has a folder to itself, because OpenCode loads no plugin from a folder that it cannot list.
func (l *launch) addFile(name, text string) (string, error) {
	dir, err := os.MkdirTemp(l.command.Scratch, "agent")
	if err != nil {
		return "", err
	}
	l.command.Shares = append(l.command.Shares, sandbox.Share{Path: dir})
	return filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
}

// folder returns the folder that variable names, or else its usual place in the user's home.
func (l *launch) folder(variable, inHome string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), inHome))
}

// modelName is the model without swarm's "provider/".
func (l *launch) modelName() string {
	_, name, _ := strings.Cut(l.model, "/")
	return cmp.Or(name, l.model)
}

// passNamedIn passes on the variables in which an agent's settings say that its key is.
func (l *launch) passNamedIn(settings string) {
	for _, match := range regexp.MustCompile(`(?:\{env:|\benv_key\s*=\s*["'])(\w+)`).FindAllStringSubmatch(settings, -1) {
		l.pass(match[1])
	}
}
