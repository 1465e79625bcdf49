package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"swarm/internal/llm/llmtest"
	"swarm/internal/sandbox/sandboxtest"
	"swarm/protocol/event"
)

func (u *agentUser) touch(name string) toolUse { return u.agent.shell("echo ran > " + name) }

// testFailure has the provider fail after one edit, in each way, beside a thread that ends well.
func testFailure(u *agentUser) {
	u.model.steps = map[string][]toolUse{"TASK-0": {u.touch("whole")}}
	for i, failure := range u.agent.failures {
		u.model.steps[fmt.Sprint("TASK-", i+1)] = []toolUse{u.touch(fmt.Sprint("half", i)), {failStep, failure}}
	}
	result := u.run(len(u.model.steps))
	if !slices.Equal(result.Evidence.FilesChanged, []string{"whole"}) {
		u.t.Errorf("merged %v", result.Evidence.FilesChanged)
	}
	for i, thread := range result.Threads[1:] {
		told := u.agent.failures[i]["status"] != 400 || strings.Contains(thread.Error, "broke down")
		if thread.Status != event.ThreadFailed || len(thread.FilesChanged) != 1 || !told {
			u.t.Errorf("after %v: %+v", u.agent.failures[i], thread)
		}
		u.t.Logf("%v: %s", u.agent.failures[i], thread.Error)
	}
}

// testBudget has two threads that would never end share a budget, and compares swarm's books with the provider's.
func testBudget(u *agentUser) {
	const threads, budget, perCall = 2, 1.5, 0.15
	u.model.usage = llmtest.Usage{Input: 70_000, Cached: 50_000, Output: 5_000} // at $3, $0.30 and $15 a million
	u.model.delay = 400 * time.Millisecond                                      // a real call takes longer than a cancel
	u.put(".home/.config/swarm/config.toml", "prices.m = {input = 3, cached_input = 0.3, output = 15}\n"+
		"prices.'gemini-2.5-flash' = {input = 3, cached_input = 0.3, output = 15}\n")
	if u.agent.preset == "opencode" { // where it is hardest for it to load the plugin
		u.withoutNamespaces()
	}
	u.model.steps = map[string][]toolUse{}
	for i := range threads {
		for step := range 40 {
			task := fmt.Sprint("TASK-", i)
			u.model.steps[task] = append(u.model.steps[task], u.touch(fmt.Sprint("step", step)))
		}
	}
	result := u.run(threads, "--budget", fmt.Sprint(budget), "--agent-reserve", "0.5")
	bill, booked := perCall*float64(u.model.calls()), result.Usage
	u.t.Logf("the provider billed $%.2f for %d calls, and swarm booked %s", bill, u.model.calls(), asJSON(booked))
	if result.Status != event.OverBudget || bill > budget+threads*perCall+1e-6 || bill < budget/3 {
		u.t.Errorf("the run ended as %s", result.Status)
	}
	// A call that the cancel cuts off is billed, and never reported.
	if math.Abs(booked.CostUSD-bill) > 2*threads*perCall+1e-6 || booked.CachedTokens == 0 {
		u.t.Error("the books do not agree")
	}
}

// testOwnLimit leaves swarm blind, with a price that is far too low.
func testOwnLimit(u *agentUser) {
	if u.name != "claude" {
		u.t.Skip("it takes no limit")
	}
	u.model.usage = llmtest.Usage{Input: 100_000} // $0.30
	u.put(".home/.config/swarm/config.toml", "prices.claude-sonnet-4-5 = {input = 0.001, output = 0.001}\n")
	u.model.steps = map[string][]toolUse{"TASK-0": slices.Repeat([]toolUse{u.touch("a")}, 20)}
	result := u.run(1, "--budget", "1.4")
	if result.Status != event.OverBudget || u.model.calls() != 5 || math.Abs(result.Usage.CostUSD-1.5) > 0.01 {
		u.t.Errorf("%s after %d calls, with %+v booked", result.Status, u.model.calls(), result.Usage)
	}
}

// subscribe signs the user in, with an access token that has expired.
func (u *agentUser) subscribe() (file string) {
	if u.agent.subscriber == nil {
		u.t.Skip("no login is scripted for this agent")
	}
	u.model.account = newAccount()
	u.model.routes.Handle("/v1/oauth/token", u.model.account)
	u.env = slices.DeleteFunc(u.env, func(pair string) bool { return strings.HasSuffix(pair, "KEY=dummy") })
	return u.agent.subscriber(u)
}

// wantAllLand runs n threads, each of which takes these steps and then writes a file.
func (u *agentUser) wantAllLand(n int, first ...toolUse) {
	u.model.steps = map[string][]toolUse{}
	for i := range n {
		u.model.steps[fmt.Sprint("TASK-", i)] = append(slices.Clone(first), u.agent.ask(fmt.Sprint("touch file", i)))
	}
	if result := u.run(n, "-j", fmt.Sprint(n)); !result.Landed || len(result.Evidence.FilesChanged) != n || len(result.Evidence.Refused) > 0 {
		u.t.Errorf("landed %v: %+v", result.Landed, result.Evidence)
	}
}

// testLogin starts eight threads with an expired token.
func testLogin(u *agentUser) {
	file := u.subscribe()
	u.wantAllLand(8)
	if reuses := u.model.account.check(u.t, file, 1); reuses > 0 {
		u.t.Errorf("a spent token was sent %d times", reuses)
	}
}

func (u *agentUser) withoutNamespaces() {
	if !sandboxtest.HasLandlock() {
		u.t.Skip("needs Landlock")
	}
	self, err := os.Executable()
	u.must(err)
	u.env, u.program = append(u.env, withoutVariable+"=namespaces"), []string{self, binary}
}

// testLoginUnderLandlock also has the token expire again, for all threads at once.
func testLoginUnderLandlock(u *agentUser) {
	u.withoutNamespaces()
	file := u.subscribe()
	u.wantAllLand(3, u.agent.ask("ls"), toolUse{name: expireStep})
	u.t.Logf("a spent token was sent %d times, and %d agents started again", u.model.account.check(u.t, file, 2), strings.Count(u.events, "starts again"))
}

func codexSubscriber(u *agentUser) string {
	u.put(".home/.codex/config.toml", `chatgpt_base_url = "URL/backend-api/"`+"\n"+
		strings.Replace(u.agent.home[".codex/config.toml"], `env_key = "MOCK_KEY"`, "requires_openai_auth = true", 1))
	u.put(".home/.config/swarm/config.toml", "agents.codex.env = ['CODEX_REFRESH_TOKEN_URL_OVERRIDE="+u.model.url+"/v1/oauth/token']\n")
	return u.put(".home/.codex/auth.json", fmt.Sprintf(`{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"last_refresh":"2025-01-01T00:00:00Z",
		"tokens":{"id_token":%q,"access_token":%[1]q,"refresh_token":"refresh-0-token","account_id":"account"}}`, accessToken(0, time.Unix(1e9, 0))))
}

func claudeSubscriber(u *agentUser) string {
	u.env = append(u.env, proxyTo(u.t, u.model.routes, "platform.claude.com", "api.anthropic.com")...)
	return u.put(".home/.claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"expired","refreshToken":"refresh-0-token","expiresAt":1000000000000,
		"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`)
}

// openCodeSubscriber signs in through a plugin, which is how OpenCode refreshes a provider's token.
func openCodeSubscriber(u *agentUser) string {
	plugin := u.put(".home/plugin/login.js", `export const Login = async ({ client }) => {
		let refreshing
		const refresh = async (old) => {
			const answer = await fetch("URL/v1/oauth/token", { method: "POST", body: old.refresh })
			if (!answer.ok) throw new Error("the refresh failed")
			const got = await answer.json()
			await client.auth.set({ path: { id: "mock" }, body: { type: "oauth", access: got.access_token, refresh: got.refresh_token, expires: Date.now() + 1e7 } })
		}
		return { auth: { provider: "mock", methods: [], loader: async (login) => ({ apiKey: "none", fetch: async (url, init) => {
			const send = ({ access }) => fetch(url, { ...init, headers: { "content-type": "application/json", authorization: "Bearer " + access } })
			const used = await login(), answer = await send(used)
			if (answer.status !== 401) return answer
			if ((await login()).access === used.access) await (refreshing ??= refresh(used).finally(() => (refreshing = undefined)))
			return send(await login())
		} }) } }
	}`)
	const settings = ".config/opencode/opencode.json"
	u.put(".home/"+settings, strings.NewReplacer(`,"apiKey":"{env:MOCK_KEY}"`, "", `{"model"`, `{"plugin":["file://`+plugin+`"],"model"`).Replace(u.agent.home[settings]))
	u.put(".home/.config/swarm/config.toml", "agents.opencode.read = ['~/plugin']\n")
	return u.put(".home/.local/share/opencode/auth.json", `{"mock":{"type":"oauth","access":"expired","refresh":"refresh-0-token","expires":1}}`)
}
