package cluster

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"swarm/internal/cluster/clustertest"
	"swarm/internal/config"
	"swarm/internal/policy"
)

func TestAServerWithoutLoginMustBeOnLoopback(t *testing.T) {
	for addr, fine := range map[string]bool{
		"127.0.0.1:4222": true, "[::1]:4222": true, "[::ffff:127.0.0.1]:4222": true,
		"192.0.2.1:4222": false, "[2001:db8::1]:4222": false, "": false,
	} {
		if err := checkGuarded(false, addr); (err == nil) != fine {
			t.Errorf("%q without a login: %v", addr, err)
		}
		must(t, checkGuarded(true, addr))
	}
}

func TestLogins(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	secure := func(s *clustertest.Server) {
		s.Options.Authorization, s.Options.TLSConfig = "hush", &tls.Config{Certificates: web.TLS.Certificates}
	}
	for name, c := range map[string]struct {
		setUp   func(*clustertest.Server)
		address Address
		refusal string
	}{
		"none":         {func(s *clustertest.Server) { s.Options.Authorization = "" }, Address{}, ""},
		"base64 token": {func(s *clustertest.Server) { s.Options.Authorization = "hush/+=" }, Address{URL: "nats://hush/+=@"}, ""},
		"password": {func(s *clustertest.Server) {
			s.Options.Authorization, s.Options.Username, s.Options.Password = "", "me", "hush,@"
		}, Address{URL: "nats://me:hush%2C@@"}, ""},
		"no token":      {func(*clustertest.Server) {}, Address{URL: "nats://"}, "refused the login"},
		"no JetStream":  {func(s *clustertest.Server) { s.Options.Authorization, s.Options.JetStream = "", false }, Address{}, "with -js"},
		"missing creds": {func(*clustertest.Server) {}, Address{Creds: ca + ".creds"}, "ca.pem.creds"},
		"TLS":           {secure, Address{URL: "tls://hush@", CA: ca}, ""},
		"unknown CA":    {secure, Address{URL: "tls://hush@"}, "certificate"},
	} {
		s := clustertest.New(t.TempDir())
		c.setUp(s)
		must(t, s.Start())
		c.address.URL += fmt.Sprint("127.0.0.1:", s.Options.Port)
		conn, err := Connect(t.Context(), c.address)
		said := fmt.Sprint(err)
		if err == nil {
			said = conn.Server
			conn.Close()
		}
		if (err == nil) != (c.refusal == "") || !strings.Contains(said, c.refusal) || strings.Contains(said, "hush") {
			t.Errorf("%s: %s", name, said)
		}
		s.Stop()
	}
}

func TestBothSidesMustConsent(t *testing.T) {
	run := config.Settings{UserAgent: "codex", Agents: map[string]config.Agent{"shared": {}, "runs": {}}}
	worker := config.Settings{UserAgent: "claude", NoSandbox: true, Agents: map[string]config.Agent{"shared": {}, "workers": {}}}
	settings, grants := termsOf(run, policy.Grants{policy.Network, policy.Push}).within(worker, policy.Grants{policy.Network, policy.Secrets, "agent:codex"})
	got := fmt.Sprint(grants, len(settings.Agents), settings.NoSandbox, len(settings.UserAgent), len(worker.Agents))
	if want := "[agent:codex agent:shared network] 1 false 0 2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
