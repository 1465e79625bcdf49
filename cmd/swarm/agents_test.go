package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
}

func openCode(shell, path string) realAgent {
	run := func(c string) toolUse { return toolUse{shell, arguments{"command": c, "description": "a step"}} }
	return realAgent{
		preset: "opencode",
		env: []string{
			"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
			"npm_config_offline=true", "MOCK_KEY=dummy",
		},
		home: map[string]string{".config/opencode/opencode.json": `{"model":"mock/m","enabled_providers":["mock"],"permission":{"bash":"allow"},
			"provider":{"mock":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"URL/v1","apiKey":"{env:MOCK_KEY}"},
			"models":{"m":{"cost":{"input":1,"output":2},"limit":{"context":100000,"output":4096}}}}}}`},
		repo:  map[string]string{"opencode.json": `{"agent":{"build":{"permission":{"bash":{"*":"allow"},"edit":"allow"}}}}`},
		edit:  func(p string) toolUse { return toolUse{"write", arguments{path: p, "content": "edited\n"}} },
		shell: run, ask: run,
	}
}

func realAgents() map[string]realAgent {
	codex := func(c string) toolUse { return toolUse{"exec_command", arguments{"cmd": c}} }
	bash := func(c string) toolUse { return toolUse{"Bash", arguments{"command": c}} }
	gemini := func(c string) toolUse {
		return toolUse{"run_shell_command", arguments{"command": c, "description": "a step"}}
	}
	return map[string]realAgent{
		"opencode":  openCode("bash", "filePath"),
		"opencode2": openCode("shell", "path"),
		"codex": {
			preset: "codex", env: []string{"MOCK_KEY=dummy"},
			home: map[string]string{".codex/config.toml": `model = "m"
				model_provider = "mock"
				check_for_update_on_startup = false
				analytics.enabled = false
				features = { plugins = false, apps = false }
				model_providers.mock = { name = "mock", base_url = "URL/v1", env_key = "MOCK_KEY", wire_api = "responses" }`},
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
			preset: "claude", env: []string{"ANTHROPIC_BASE_URL=URL", "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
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
			preset: "gemini", env: []string{"GOOGLE_GEMINI_BASE_URL=URL", "GEMINI_API_KEY=dummy", "GEMINI_MODEL=gemini-2.5-flash"},
			home: map[string]string{".gemini/settings.json": `{"security":{"auth":{"selectedType":"gemini-api-key"}},
				"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false},"tools":{"allowed":["run_shell_command"]}}`},
			repo:  map[string]string{".gemini/settings.json": `{"tools":{"allowed":["run_shell_command","write_file"]}}`},
			edit:  func(p string) toolUse { return toolUse{"write_file", arguments{"file_path": p, "content": "edited\n"}} },
			shell: gemini, ask: gemini,
		},
	}
}

// TestRealAgents runs four threads of each agent that .ci/agents has installed.
// Each edits a file and runs a command, and one first asks for what the reviewer denies.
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
		t.Run(name, func(t *testing.T) { testRealAgent(t, name, realAgents()[name]) })
	}
}

func testRealAgent(t *testing.T, name string, agent realAgent) {
	const denied = "mkfifo denied"
	steps := map[string][]toolUse{}
	var tasks []string
	for i := range 4 {
		task := fmt.Sprint("TASK-", i)
		tasks = append(tasks, "Do "+task+"\n")
		steps[task] = []toolUse{agent.edit(fmt.Sprintf("/swarm/work/edit%d.txt", i)), agent.shell(fmt.Sprintf("echo ran > shell%d.txt", i))}
	}
	steps["TASK-0"] = append([]toolUse{agent.ask(denied)}, steps["TASK-0"]...)
	if agent.subagent != nil {
		steps["TASK-4"] = steps["TASK-3"]
		steps["TASK-3"] = []toolUse{agent.subagent("Do TASK-4")}
	}
	model := startAgentModel(t, steps)

	dir := t.TempDir()
	env, err := userEnv(dir)
	must(t, err)
	env[0] = "PATH=" + filepath.Join(os.Getenv("SWARM_AGENTS_DIR"), name, "node_modules", ".bin") + ":" + strings.TrimPrefix(env[0], "PATH=")
	env = append(env, "SWARM_BASE_URL="+model.url+"/v1", "SWARM_MODEL=reviewer")
	for _, pair := range agent.env {
		env = append(env, strings.ReplaceAll(pair, "=URL", "="+model.url))
	}
	for folder, files := range map[string]map[string]string{".home": agent.home, "repo": agent.repo} {
		for file, text := range files {
			path := filepath.Join(dir, folder, file)
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, `"URL`, `"`+model.url)), 0o644))
		}
	}
	plan, err := filepath.Abs("testdata/agents/plan.go")
	must(t, err)
	cmd := exec.Command("sh", "-c", `git init -q && git add -A && git commit -qm start && swarm run "$0" --json --context - --agent "$1"`, plan, agent.preset)
	cmd.Dir, cmd.Env, cmd.Stdin = filepath.Join(dir, "repo"), env, strings.NewReader(strings.Join(tasks, "---\n"))
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	defer func() {
		if t.Failed() {
			t.Logf("events:\n%s\nthe model's last requests:\n%s", output, model.lastRequests())
		}
	}()
	must(t, err)

	var result event.Result
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &result))
	if want := "edit0.txt edit1.txt edit2.txt edit3.txt shell0.txt shell1.txt shell2.txt shell3.txt"; !result.Landed || strings.Join(result.Evidence.FilesChanged, " ") != want {
		t.Errorf("landed %v: %v, want %s", result.Landed, result.Evidence.FilesChanged, want)
	}
	if refused := result.Evidence.Refused; len(refused) != 1 || !strings.Contains(refused[0].Command, denied) {
		t.Errorf("refused %+v, want only %q", refused, denied)
	}
	if !strings.Contains(model.firstTask(), denialReason) {
		t.Error("the agent was not told why")
	}
	if agent.subagent != nil && !strings.Contains(string(output), `"command":"echo ran > shell3.txt","outcome":"allowed"`) {
		t.Error("the subagent's command was not asked about")
	}
	offered := regexp.MustCompile(`"name":"(task|subagent|spawn_agent|invoke_agent|multi_agent\w*)"`).FindString(model.firstTask())
	if agent.subagent == nil && offered != "" {
		t.Errorf("the model was offered a subagent that may not ask: %s", offered)
	}
	t.Logf("usage: %+v", result.Usage)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
