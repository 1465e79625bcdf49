package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// account is a subscription whose refresh tokens work once: refresh-0-token gives refresh-1-token.
type account struct {
	mu         sync.Mutex
	generation int
	access     string // "" once it has expired
	reuses     int    // of a refresh token that was spent
	waiting    int
	expired    chan struct{}
}

func newAccount() *account { return &account{expired: make(chan struct{})} }

// accessToken is a JWT, from which Codex reads the time of expiry and the account.
func accessToken(generation int, expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp":%d,"n":%d,"email":"user@example.com","https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_user_id":"user","chatgpt_account_id":"account"}}`,
		expires.Unix(), generation)
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}

// ServeHTTP is the token endpoint. It is as slow as a real one, so that agents which race do collide.
func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	defer time.Sleep(300 * time.Millisecond)
	a.mu.Lock()
	defer a.mu.Unlock()
	if regexp.MustCompile(`refresh-\d+-token`).FindString(string(body)) != a.refreshToken() {
		a.reuses++
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant","code":"refresh_token_reused"}`)
		return
	}
	a.generation++
	a.access = accessToken(a.generation, time.Now().Add(8*time.Hour))
	fmt.Fprintf(w, `{"access_token":%q,"id_token":%[1]q,"refresh_token":%q,"expires_in":28800,"scope":"user:inference user:profile"}`, a.access, a.refreshToken())
}

func (a *account) refreshToken() string { return fmt.Sprintf("refresh-%d-token", a.generation) }

func (a *account) accepts(header http.Header) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.access != "" && header.Get("Authorization") == "Bearer "+a.access
}

// expireWhenAllWait holds the first n callers until all are there, and expires the access token. For later ones it reports false.
func (a *account) expireWhenAllWait(ctx context.Context, n int) bool {
	a.mu.Lock()
	a.waiting++
	place := a.waiting
	if place == n {
		a.access = ""
		close(a.expired)
	}
	a.mu.Unlock()
	select {
	case <-a.expired:
	case <-ctx.Done():
	}
	return place <= n
}

// check wants the user's file to hold the one refresh token that works, and returns how often a spent one was sent.
func (a *account) check(t *testing.T, file string, refreshes int) (reuses int) {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.generation < refreshes || !strings.Contains(string(text), a.refreshToken()) {
		t.Errorf("after %d refreshes, of at least %d, the user has %s", a.generation, refreshes, text)
	}
	return a.reuses
}

// proxyTo returns the variables that send every HTTPS request to handler, for an agent whose token endpoint cannot be changed.
func proxyTo(t *testing.T, handler http.Handler, hosts ...string) []string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, DNSNames: hosts, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	file := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644))

	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // other hosts fail the handshake
	server.StartTLS()
	t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		from, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer from.Close() //nolint:errcheck // the agent has hung up
		to, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		fmt.Fprint(from, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}()
		_, _ = io.Copy(from, to)
	}))
	t.Cleanup(proxy.Close)
	return []string{"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=127.0.0.1,localhost", "NODE_EXTRA_CA_CERTS=" + file}
}
