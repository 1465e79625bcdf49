package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"swarm/internal/sandbox/sandboxtest"
)

// TestRealModels runs the scripts in testdata/realmodel against each server that .ci/models has installed.
// The model is too small to do its tasks, so they check that swarm ends, reports truly and lands no failing tree.
func TestRealModels(t *testing.T) {
	installed := os.Getenv("SWARM_TEST_MODELS")
	if installed == "" {
		t.Skip("needs the real servers: run .ci/models")
	}
	must(t, sandboxtest.RaiseLoopback())
	const ollamaAt, llamaAt = "127.0.0.1:11434", "127.0.0.1:8080" // the network namespace is the test's own
	home := t.TempDir()
	command := func(server, program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(installed, server, "bin", program), args...)
		cmd.Env = []string{"HOME=" + home, "OLLAMA_HOST=" + ollamaAt, "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=4096", "OMP_NUM_THREADS=1"}
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that Ollama ends its runner
		return cmd
	}
	serveModel(t, command("ollama", "ollama", "serve"), "http://"+ollamaAt)

	// Ollama converts the weights to the one format that llama.cpp reads.
	template, err := os.ReadFile("testdata/realmodel/ollama.tmpl")
	must(t, err)
	modelfile := filepath.Join(home, "Modelfile")
	must(t, os.WriteFile(modelfile, fmt.Appendf(nil, "FROM %s\nTEMPLATE \"\"\"%s\"\"\"\nPARAMETER num_thread 1\nPARAMETER top_k 1\nPARAMETER repeat_penalty 1\n",
		filepath.Join(installed, "model"), template), 0o644))
	if out, err := command("ollama", "ollama", "create", "smol", "-f", modelfile).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	shown, err := command("ollama", "ollama", "show", "smol", "--modelfile").Output()
	must(t, err)
	weights := string(regexp.MustCompile(`(?m)^FROM (.*)`).FindSubmatch(shown)[1])
	serveModel(t, command("llama.cpp", "llama-server", "-m", weights, "--port", "8080", "--offline", "-t", "1", "-np", "1", "-c", "4096",
		"--top-k", "1", "--chat-template-file", "testdata/realmodel/llama.jinja"), "http://"+llamaAt+"/health")

	for _, server := range []struct {
		name, scripts string
		env           []string
	}{
		{"llama.cpp", "*", []string{"SWARM_BASE_URL=http://" + llamaAt + "/v1", "SWARM_MODEL=smol"}},
		// Over this API it ignores a schema, and the model cannot keep to one by itself.
		{"llama.cpp-messages", "agent", []string{"ANTHROPIC_BASE_URL=http://" + llamaAt, "ANTHROPIC_API_KEY=dummy", "SWARM_MODEL=anthropic/smol"}},
		{"ollama", "*", []string{"OLLAMA_HOST=" + ollamaAt, "SWARM_MODEL=ollama/smol"}},
	} {
		t.Run(server.name, func(t *testing.T) {
			scripts, err := filepath.Glob("testdata/realmodel/" + server.scripts + ".txtar")
			must(t, err)
			testscript.Run(t, testscript.Params{
				Files: scripts, Cmds: scriptCommands(),
				Setup: func(env *testscript.Env) error {
					vars, err := userEnv(env.WorkDir)
					env.Vars = append(append(env.Vars, vars...), server.env...)
					return err
				},
			})
		})
	}
}

// serveModel starts a server for the length of the test, and returns once url answers.
func serveModel(t *testing.T, server *exec.Cmd, url string) {
	var log bytes.Buffer
	server.Stdout, server.Stderr, server.WaitDelay = &log, &log, 10*time.Second
	must(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() { // it was told to end
			t.Logf("%s ended with:\n%s", server.Path, log.Bytes()[max(0, log.Len()-2000):])
		}
	})
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if res, err := http.Get(url); err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK {
			return
		}
	}
	t.Fatalf("%s does not answer", server.Path)
}
