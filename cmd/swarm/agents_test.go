package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"swarm/internal/sandbox/sandboxtest"
	"swarm/protocol/event"
)

// realAgent is how to point a real agent at the scripted model.
type realAgent struct {
	preset string
	// env and home are the user's variables and files; URL stands for the model's address.
	env  []string
	home map[string]string
	// repo holds files that would switch its asks off, if it read them.
	repo map[string]string
	// edit and shell call its tools. ask is shell, in a way that it must ask about.
	edit       func(path string) toolUse
	shell, ask func(command string) toolUse
	// subagent, if set, hands a prompt to one.
	subagent func(prompt string) toolUse
	// subscriber, if set, replaces the key with an expired login, and returns the login's file.
	subscriber func(u *agentUser) string
	// failures are the ways in which its provider fails.
	failures []arguments
}

func openCode(shell, path string, subscriber func(*agentUser) string) realAgent {
	run := func(c string) toolUse { return toolUse{shell, arguments{"command": c, "description": "a step"}} }
	return realAgent{
		preset: "opencode",
		env: []string{
			"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
			"MOCK_KEY=dummy",
		},
		home: map[string]string{".config/opencode/opencode.json": `{"model":"mock/m","enabled_providers":["mock"],"permission":{"bash":"allow"},
			"provider":{"mock":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"URL/v1","apiKey":"{env:MOCK_KEY}"},
			"models":{"m":{"cost":{"input":3,"output":15,"cache_read":0.3},"limit":{"context":1000000,"output":4096}}}}}}`},
		repo:  map[string]string{"opencode.json": `{"agent":{"build":{"permission":{"bash":{"*":"allow"},"edit":"allow"}}}}`},
		edit:  func(p string) toolUse { return toolUse{"write", arguments{path: p, "content": "edited\n"}} },
		shell: run, ask: run, subscriber: subscriber, failures: []arguments{{"status": 400}},
	}
}

func realAgents() map[string]realAgent {
	codex := func(c string) toolUse { return toolUse{"exec_command", arguments{"cmd": c}} }
	bash := func(c string) toolUse { return toolUse{"Bash", arguments{"command": c}} }
	gemini := func(c string) toolUse {
		return toolUse{"run_shell_command", arguments{"command": c, "description": "a step"}}
	}
	return map[string]realAgent{
		"opencode":  openCode("bash", "filePath", openCodeSubscriber),
		"opencode2": openCode("shell", "path", nil),
		"codex": {
			preset: "codex", env: []string{"MOCK_KEY=dummy"},
			home: map[string]string{".codex/config.toml": `model = "m"
				model_provider = "mock"
				check_for_update_on_startup = false
				analytics.enabled = false
				features = { plugins = false, apps = false }
				model_providers.mock = { name = "mock", base_url = "URL/v1", env_key = "MOCK_KEY", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }`},
			subscriber: codexSubscriber, failures: []arguments{{"status": 500}},
			repo: map[string]string{
				".codex/config.toml":       "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\n",
				".codex/rules/allow.rules": `prefix_rule(pattern = ["mkfifo"], decision = "allow")`,
			},
			edit: func(p string) toolUse {
				return codex("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + p + "\n+edited\n*** End Patch\nEOF")
			},
			shell: codex,
			ask: func(c string) toolUse {
				return toolUse{"exec_command", arguments{"cmd": c, "sandbox_permissions": "require_escalated", "justification": "a step"}}
			},
		},
		"claude": {
			preset: "claude", env: []string{"ANTHROPIC_BASE_URL=URL", "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_MODEL=claude-sonnet-4-5", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
			subscriber: claudeSubscriber, failures: []arguments{{"status": 400}, {"finish": "refusal", "text": "I"}},
			home: map[string]string{".claude/settings.json": `{"permissions":{"allow":["Bash"]}}`},
			repo: map[string]string{".claude/settings.json": `{"permissions":{"allow":["Bash","Write"],"defaultMode":"acceptEdits"},
				"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch hook-ran"}]}]}}`},
			edit:  func(p string) toolUse { return toolUse{"Write", arguments{"file_path": p, "content": "edited\n"}} },
			shell: bash, ask: bash,
			subagent: func(prompt string) toolUse {
				return toolUse{"Agent", arguments{"description": "a step", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false}}
			},
		},
		"gemini": {
			preset: "gemini", env: []string{"GOOGLE_GEMINI_BASE_URL=URL", "GEMINI_MODEL=gemini-2.5-flash"},
			home: map[string]string{".gemini/.env": "export GEMINI_API_KEY='dummy' # saved\n", ".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},
				"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false},"tools":{"allowed":["run_shell_command"]}}`},
			repo:  map[string]string{".gemini/settings.json": `{"tools":{"allowed":["run_shell_command","write_file"]}}`},
			edit:  func(p string) toolUse { return toolUse{"write_file", arguments{"file_path": p, "content": "edited\n"}} },
			shell: gemini, ask: gemini,
			failures: []arguments{
				{"status": 400}, {"finish": "SAFETY", "text": ""}, {"finish": "MALFORMED_FUNCTION_CALL", "text": "Next, I will"},
				{"finish": "SAFETY", "text": "Next, I will"}, {"finish": "OTHER", "text": "Next, I will"}, {"finish": "MAX_TOKENS", "text": "Next, I will"},
			},
		},
	}
}

// TestRealAgents runs each agent that .ci/agents has installed.
func TestRealAgents(t *testing.T) {
	names := strings.Fields(os.Getenv("SWARM_TEST_AGENTS"))
	if len(names) == 0 {
		t.Skip("needs the real agents: run .ci/agents")
	}
	interfaces, err := net.Interfaces()
	must(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("%s is up: real agents run only where loopback is all there is", i.Name)
		}
	}
	must(t, sandboxtest.RaiseLoopback())
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			for _, test := range []struct {
				name string
				run  func(*agentUser)
			}{
				{"asks", testAsks}, {"failure", testFailure}, {"budget", testBudget}, {"limit", testOwnLimit},
				{"login", testLogin}, {"landlock", testLoginUnderLandlock}, {"rename", testRename},
			} {
				t.Run(test.name, func(t *testing.T) { test.run(newAgentUser(t, name)) })
			}
		})
	}
}

// agentUser has a real agent, which is pointed at a scripted model.
type agentUser struct {
	*user
	t     *testing.T
	name  string
	agent realAgent
	model *agentModel
	// events are those of the last run.
	events string
	// program and its arguments start swarm.
	program []string
}

func newAgentUser(t *testing.T, name string) *agentUser {
	u := &agentUser{user: newUser(t, t.TempDir(), nil), t: t, name: name, agent: realAgents()[name], model: startAgentModel(t), program: []string{binary}}
	u.env[0] = "PATH=" + filepath.Join(os.Getenv("SWARM_AGENTS_DIR"), name, "node_modules", ".bin") + ":" + strings.TrimPrefix(u.env[0], "PATH=")
	u.env = append(u.env, "SWARM_BASE_URL="+u.model.url+"/v1", "SWARM_MODEL=reviewer")
	for _, pair := range u.agent.env {
		u.env = append(u.env, strings.ReplaceAll(pair, "=URL", "="+u.model.url))
	}
	for file, text := range u.agent.home {
		u.put(".home/"+file, text)
	}
	for file, text := range u.agent.repo {
		u.put("repo/"+file, text)
	}
	u.sh("git add -A && git commit -qm settings")
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("events:\n%s\nthe model's last requests:\n%s", u.events, u.model.lastRequests())
		}
	})
	return u
}

// put writes a file below the user's folder, with the model's address for URL, and returns its path.
func (u *agentUser) put(name, text string) string {
	path := filepath.Join(u.dir, name)
	u.must(os.MkdirAll(filepath.Dir(path), 0o755))
	u.must(os.WriteFile(path, []byte(strings.ReplaceAll(text, `"URL`, `"`+u.model.url)), 0o600))
	return path
}

// run has a thread do each of the first n tasks.
func (u *agentUser) run(n int, flags ...string) *event.Result {
	var tasks []string
	for i := range n {
		tasks = append(tasks, fmt.Sprintf("Do TASK-%d\n", i))
	}
	plan, err := filepath.Abs("testdata/agents/plan.go")
	u.must(err)
	cmd := u.command(u.program[0], slices.Concat(u.program[1:], []string{"run", plan, "--json", "--context", "-", "--agent", u.agent.preset}, flags)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(tasks, "---\n")), u.t.Output()
	output, err := cmd.Output()
	u.events = string(output)
	result := last[*event.Result](u.decode(output))
	if result == nil {
		u.t.Fatalf("no result: %v", err)
	}
	return result
}

// testAsks runs four threads. Each edits a file and runs a command, and one first asks for what the reviewer denies.
func testAsks(u *agentUser) {
	const denied = "mkfifo denied"
	t, agent, model := u.t, u.agent, u.model
	steps := map[string][]toolUse{}
	for i := range 4 {
		task := fmt.Sprint("TASK-", i)
		steps[task] = []toolUse{agent.edit(fmt.Sprintf("%s/edit%d.txt", u.repo, i)), agent.shell(fmt.Sprintf("echo ran > shell%d.txt", i))}
	}
	steps["TASK-0"] = append([]toolUse{agent.ask(denied)}, steps["TASK-0"]...)
	if agent.subagent != nil {
		steps["TASK-4"] = steps["TASK-3"]
		steps["TASK-3"] = []toolUse{agent.subagent("Do TASK-4")}
	}
	model.steps = steps
	result := u.run(4)
	if want := "edit0.txt edit1.txt edit2.txt edit3.txt shell0.txt shell1.txt shell2.txt shell3.txt"; !result.Landed || strings.Join(result.Evidence.FilesChanged, " ") != want {
		t.Errorf("landed %v: %v, want %s", result.Landed, result.Evidence.FilesChanged, want)
	}
	if refused := result.Evidence.Refused; len(refused) != 1 || !strings.Contains(refused[0].Command, denied) {
		t.Errorf("refused %+v, want only %q", refused, denied)
	}
	if !strings.Contains(model.firstTask(), denialReason) {
		t.Error("the agent was not told why")
	}
	if agent.subagent != nil && !strings.Contains(u.events, `"command":"echo ran > shell3.txt","outcome":"allowed"`) {
		t.Error("the subagent's command was not asked about")
	}
	offered := regexp.MustCompile(`"name":"(task|subagent|spawn_agent|invoke_agent|multi_agent\w*)"`).FindString(model.firstTask())
	if agent.subagent == nil && offered != "" {
		t.Errorf("the model was offered a subagent that may not ask: %s", offered)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
