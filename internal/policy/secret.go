package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	secretNames = []string{
		".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd", ".vault-token", ".credentials.json",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk",
		"credentials.json", "credentials.toml", "oauth_creds.json", "service-account.json", "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml",
	}
	secretEndings = []string{".docker/config.json", ".kube/config", ".codex/auth.json", "opencode/auth.json", "gh/hosts.yml", "etc/shadow"}
	secretFolders = []string{".ssh", ".aws", ".gnupg", ".azure", ".secrets"}

	keyExtensions  = []string{".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".env", ".tfvars", ".tfstate"}
	fixtureFolders = []string{"testdata", "fixtures", "__fixtures__"}

	templateExtensions = []string{".example", ".sample", ".template", ".dist"}
)

// IsSecret reports whether a file's path says that it holds a credential:
// .env and its variants, private keys, and the login files of common tools.
// Templates such as .env.example do not, nor do keys among test fixtures.
func IsSecret(file string) bool { return hasSecretName(file) || hasKeyExtension(file) }

func hasSecretName(file string) bool {
	file = strings.ToLower(filepath.ToSlash(filepath.Clean(file)))
	name := path.Base(file)
	if slices.Contains(templateExtensions, path.Ext(name)) {
		return false
	}
	return strings.HasPrefix(name, ".env") || slices.Contains(secretNames, name) || passesThrough(file, secretFolders) ||
		slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix("/"+file, "/"+ending) })
}

func hasKeyExtension(file string) bool {
	file = strings.ToLower(filepath.ToSlash(filepath.Clean(file)))
	isKey := slices.Contains(keyExtensions, path.Ext(file)) && path.Base(file) != "go.env" // Go's own defaults
	return isKey && !passesThrough(file, fixtureFolders) && !passesThrough(file, dependencyFolders)
}

func passesThrough(file string, folders []string) bool {
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool { return slices.Contains(folders, part) })
}

var dependencyFolders = []string{"node_modules", "site-packages"}

// IsDependencies reports whether a folder of this name holds published packages,
// whose certificates and sample keys are nobody's secret.
func IsDependencies(name string) bool { return slices.Contains(dependencyFolders, name) }

// HoldsSecret reports whether an environment variable's name says that its value is a credential.
func HoldsSecret(variable string) bool {
	words := strings.Split(strings.ToUpper(variable), "_")
	if words[0] == "GIT" && slices.Contains(words, "CONFIG") { // GIT_CONFIG_KEY_0 is a setting's name
		return false
	}
	if slices.Contains([]string{"FILE", "PATH", "DIR"}, words[len(words)-1]) {
		return false
	}
	return strings.HasSuffix(variable, "_HEADERS") || strings.HasSuffix(variable, "_PWD") || slices.ContainsFunc(words, func(word string) bool {
		return word == "PAT" || word == "PASS" || slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"},
			func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// IsSecretVariable reports whether an environment variable's name says that it holds a credential, or leads to one.
func IsSecretVariable(name string) bool {
	return HoldsSecret(name) || slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH_", "SWARM_CLUSTER"}, func(word string) bool {
		return strings.Contains(strings.ToUpper(name), word)
	})
}
