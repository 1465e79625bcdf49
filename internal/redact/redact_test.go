package redact

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestString(t *testing.T) {
	r := New([]string{
		"HOME=/root/", "OPENAI_API_KEY=plain-value-1", "db_password=p\"ss w0rd", "SHORT_TOKEN=yes", "SWARM_CUSTOM_HEADERS=A: b\nX-Gateway: gateway-value",
		"GIT_CONFIG_KEY_0=user.email", "KEYBOARD=international", "TOKEN_FILE=/etc/token.txt",
	})
	tail := strings.Repeat("aB3", 12)
	for in, want := range map[string]string{
		"password: hunter2!\nnext: line":                                                   "password: [redacted]\nnext: line",
		"host=db password=correcthorse user=me":                                            "host=db password=[redacted] user=me",
		`Server=db;Pwd=hunter22;\ndb_pass = hunter22\n`:                                    `Server=db;Pwd=[redacted];\ndb_pass = [redacted]\n`,
		`{"passphrase":"hunter2"} --password=hunter2`:                                      `{"passphrase":"[redacted]"} --password=[redacted]`,
		`pass: hunter22, "password" : "hunter2", :password => 'hunter2' dbPass=hunter2`:    `pass: [redacted], "password" : "[redacted]", :password => '[redacted]' dbPass=[redacted]`,
		"x --password hunter2; curl -s -u me:hunter2 h":                                    "x --password [redacted] curl -s -u me:[redacted] h",
		"db:\n  password: correct horse; battery\nuser: me":                                "db:\n  password: [redacted]\nuser: me",
		`PGPASSWORD=abc\nDB_PASS=P(a&s)s\npassword: mypassword`:                            `PGPASSWORD=[redacted]\nDB_PASS=[redacted]\npassword: [redacted]`,
		"mysql -u me -phunter2 db | sshpass -p hunter2 ssh h":                              "mysql -u me -p[redacted] db | sshpass -p [redacted] ssh h",
		"db:\n  password: correct.horse\n  smtp_pw: my_pass # ours\nadminPassword: Ab{5}x": "db:\n  password: [redacted]\n  smtp_pw: [redacted] # ours\nadminPassword: [redacted]",
		`{"text":"password = my_pass\npassword_prod=*x\r\nbindpw = a.b"}`:                  `{"text":"password = [redacted]\npassword_prod=[redacted]\r\nbindpw = [redacted]"}`,
		"conf.yml:3:  db_pw: abc\n+PASSWORD_2=abc":                                         "conf.yml:3:  db_pw: [redacted]\n+PASSWORD_2=[redacted]",
		`{"passwordProd": "a b"} <add key="Db.Password" value="ab"/>`:                      `{"passwordProd": "[redacted]"} <add key="Db.Password" value="[redacted]"/>`,
		`{"name": "DB_PASSWORD", "value": "ab"}`:                                           `{"name": "DB_PASSWORD", "value": "[redacted]"}`,
		"pg://me:a/b@h/db me:ab@tcp(h)/db jdbc:oracle:thin:me/ab@h":                        "pg://me:[redacted]@h/db me:[redacted]@tcp(h)/db jdbc:oracle:thin:me/[redacted]@h",
		`get('DB_PASSWORD', 'ab') ${DB_PASSWORD:-ab} storePassword "ab"`:                   `get('DB_PASSWORD', '[redacted]') ${DB_PASSWORD:-[redacted]} storePassword "[redacted]"`,
		`redis-server --requirepass ab ["mysql", "-pab"] pg://me:%40b@h`:                   `redis-server --requirepass [redacted] ["mysql", "-p[redacted]"] pg://me:[redacted]@h`,
		"- name: DB_PASSWORD\n+  value: \"ab\"\npassword Charlie01":                        "- name: DB_PASSWORD\n+  value: \"[redacted]\"\npassword [redacted]",
		`pg://me:$ecret@h password="this is my password"`:                                  `pg://me:[redacted]@h password="[redacted]"`,
		`password := "a b" _pass="ab" pg://me:{a}b@h`:                                      `password := "[redacted]" _pass="[redacted]" pg://me:[redacted]@h`,
		`password="My long password" password="/password"`:                                 `password="[redacted]" password="[redacted]"`,
		"name: DB_PASSWORD \n value: ab":                                                   "name: DB_PASSWORD \n value: [redacted]",
		"mysql -p123456 db":                                                                "mysql -p[redacted] db",
		"requirepass foobared":                                                             "requirepass [redacted]",
		"CREATE USER me WITH PASSWORD 'a b'":                                               "CREATE USER me WITH PASSWORD '[redacted]'",
		`password: "a b;c", {\"db_pass\":\"$2x\"} PASSWORD='Ab&cdefghi&j'`:                 `password: "[redacted]", {\"db_pass\":\"[redacted]\"} PASSWORD='[redacted]'`,
		"mysql -p'a b'; define('DB_PASSWORD', 'ab')":                                       "mysql -p'[redacted]'; define('DB_PASSWORD', '[redacted]')",
		"db.password=a(b)c\nENV DB_PASSWORD abc\n- name: DB_PASSWORD\n  value: abc":        "db.password=[redacted]\nENV DB_PASSWORD [redacted]\n- name: DB_PASSWORD\n  value: [redacted]",
		"https://dl.example/f3Kq9ZrT2bXw8LmN/team https://npm.fury.io/xQWErtyuKLMnbvcZ/":   "https://dl.example/[redacted]/team https://npm.fury.io/[redacted]/",
		"https://h/F/team/auth/8f14e45f-ceea-467f/npm":                                     "https://h/F/team/auth/[redacted]/npm",
		"api_key: " + tail:                            "api_key: [redacted]",
		"<password>correct horse</password>":          "<password>[redacted]</password>",
		"machine h\n  login me\n  password hunter2\n": "machine h\n  login me\n  password [redacted]\n",
		"sent gateway-value":                          "sent [redacted]",
		"key plain-value-1.":                          "key [redacted].",
		`p"ss w0rd and {"a":"p\"ss w0rd"}`:            `[redacted] and {"a":"[redacted]"}`,
		"sk-ant-" + tail + ` and\nghp_` + tail:        `[redacted] and\n[redacted]`,
		"AKIA" + strings.Repeat("A", 16):              "[redacted]",
		"Authorization: Bearer " + tail:               "Authorization: Bearer [redacted]",
		"https://me:hunter@2@example.com/x":           "https://me:[redacted]@example.com/x",
		"nats://" + tail + "@host and ssh://git@host": "nats://[redacted]@host and ssh://git@host",
		`STRIPE_SECRET="abcd1234efgh" make`:           `STRIPE_SECRET="[redacted]" make`,
		`{"token": "` + tail + `"}`:                   `{"token": "[redacted]"}`,
		`{\"apiKey\":\"` + tail + `\"}`:               `{\"apiKey\":\"[redacted]\"}`,
		"client_secret = '" + tail + "'":              "client_secret = '[redacted]'",
		"/v1?a=1&access_token=" + tail + "&b=2":       "/v1?a=1&access_token=[redacted]&b=2",
		"a\n-----BEGIN RSA PRIVATE KEY-----\nMII\n":   "a\n[redacted]",
		"/root/a:/root in /rootfs, /srv/root":         "~/a:~ in /rootfs, /srv/root",
	} {
		if got := r.String(in); got != want {
			t.Errorf("String(%q) = %q, want %q", in, got, want)
		}
	}
	for _, harmless := range []string{
		"yes user.email international /etc/token.txt", "task-list-of-things-to-do-today", "http://localhost:8080/a@b",
		`token := lexer.NextSignificantToken()`, `"token": "an identifier or a number"`, "/list?key=name",
		"--- PASS: TestSha256 (0.00s)", "pass = inliner", "--password $P", "password: str", "PASSWORD=$(cat f)", "\tpassword = new_password", "mysql -u me -p db", "password: |", "password: \u00a0",
		"    self.password = value", "password_file: db.txt", "pg://{user}:{password}@h", "pub password: Option<String>,", "password: 'A password is required',", "  password: body.password,", "passed: everything", "https://h:${PORT}/@team", "password = await ask()", "password: bytes", "n_pass = 0", "docker run --name mysql -p3306:3306", "sshpass -e ssh -p 2222",
		`print("password: " + name + "!", input('Password:'), 'x')`, `password: "${DB}", PASSWORD="$DB"`, "'Invalid password ' + name + ' given'",
		"https://pkgs.example/team/8f14e45f-ceea-467f-a0e6-5b3c9d21ab70/feed", "https://wheels.example/72d9c316d3f6ede485146fe5aabd4e61dbc59069", "https://h/myOrgPyPiProxyV2/simple",

		"<password>${env.PASS}</password>", "the login and password fields", "password: string;", "login(password=password)", "password = os.Getenv(name)", "password: ${DB_PASSWORD}", "password = self.secret", "PWD=/srv/app", "token: identifier",
		"TOKEN=$GITHUB_TOKEN", "swarm/k3f9/t/t1-fix-it 0123456789abcdef0123456789abcdef01234567",
	} {
		if got := r.String(harmless); got != harmless {
			t.Errorf("String(%q) = %q", harmless, got)
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	pieces := []string{"db_pw", `name="password" value=`, "://u:", "@h", "password", "DB_PASSWORD", "PASSWORD ", "mysql -p", "requirepass ", "https://h/", "auth/", "aB1cD2eF3gH4iJ5kL6", ":", ": ", "=", " ", "\u00a0", `"`, "'", `\`, "\n", "$", "x"}
	r, random := New(nil), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var texts [2]string
		for i := range 12 {
			texts[i%2] += pieces[random.IntN(len(pieces))]
		}
		line, err := json.Marshal(map[string]map[string]string{"a": {"text": texts[0]}, "b": {"text": texts[1]}})
		if got := r.String(string(line)); err != nil || !json.Valid([]byte(got)) {
			t.Fatalf("%s became %s", line, got)
		}
		r.String(texts[0] + texts[1])
	}
}
