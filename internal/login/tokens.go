package login

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is a login file, or a part of one. Its other values stay as they were written.
type object map[string]jsontext.Value

// parse returns nil for what is no JSON object, or has a name twice.
func parse(content []byte) (o object) {
	if json.Unmarshal(content, &o) != nil {
		return nil
	}
	return o
}

// text returns the string under a name, or "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o[name], &s)
	return s
}

// isTokenName holds for refresh_token, accessToken and last_refresh, and not for token_uri or access_type.
func isTokenName(name string) bool {
	return isName(name) && slices.ContainsFunc([]string{"token", "tokens", "access", "refresh"}, func(end string) bool {
		return strings.HasSuffix(strings.ToLower(name), end)
	})
}

func isExpiryName(name string) bool {
	return isName(name) && strings.Contains(strings.ToLower(name), "expir")
}

func isName(name string) bool { return len(name) <= 40 && isWord(name) }

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

func isBareToken(content []byte) bool {
	return regexp.MustCompile(`^[\w.~+/=:-]+\n?$`).Match(content)
}

// tokens returns the tokens at every depth, by their place. A blanked one is "".
func (o object) tokens() map[string]string {
	found := map[string]string{}
	for name, value := range o {
		if value.Kind() == '{' {
			for place, token := range parse(value).tokens() {
				found[name+"\x00"+place] = token
			}
		} else if isTokenName(name) && (value.Kind() == '"' || value.Kind() == 'n') {
			found[name] = o.text(name)
		}
	}
	return found
}

func hasTokens(content []byte) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(parse(content).tokens())), isWord)
}

// blanks reports whether after has emptied a token of before.
func blanks(before, after []byte) bool {
	old := parse(before).tokens()
	for place, token := range parse(after).tokens() {
		if token == "" && old[place] != "" {
			return true
		}
	}
	return false
}

// keepsTokensOf reports whether o has each token of users, or a new one in its place.
func (o object) keepsTokensOf(users object, held map[string]bool) bool {
	mine := o.tokens()
	for place, token := range users.tokens() {
		if token != "" && mine[place] != token && (mine[place] == "" || held[mine[place]]) {
			return false
		}
	}
	return o != nil
}

// mergeTokens returns the user's file with the thread's new tokens, and nothing else of the thread's.
func mergeTokens(base, users, mine []byte, held map[string]bool) []byte {
	merged, changed := parse(users).withTokens(parse(base), parse(mine), held)
	if !changed {
		return users
	}
	content, _ := json.Marshal(merged, json.Deterministic(true), jsontext.WithIndent("  ")) // it was all read as JSON
	if a, b := jsontext.Value(bytes.Clone(content)), jsontext.Value(bytes.Clone(mine)); a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b) {
		return mine // in the agent's own layout
	}
	return append(content, '\n')
}

// withTokens merges object by object, since one file may hold the logins to several providers.
func (o object) withTokens(base, mine object, held map[string]bool) (merged object, changed bool) {
	merged = maps.Clone(o)
	for name, value := range o {
		if inner, ok := parse(value).withTokens(parse(base[name]), parse(mine[name]), held); ok {
			merged[name], _ = json.Marshal(inner, json.Deterministic(true)) // it was all read as JSON
			changed = true
		}
	}
	if !o.isRefreshedIn(base, mine, held) {
		return merged, changed
	}
	for name, value := range mine {
		old, exists := o[name]
		switch {
		case exists && old.Kind() != value.Kind() && old.Kind() != 'n':
		case value.Kind() == '"' && (isTokenName(name) || isExpiryName(name)) && isWord(mine.text(name)),
			value.Kind() == '0' && (exists || isExpiryName(name)):
			merged[name] = value
		}
	}
	return merged, true
}

// isRefreshedIn reports whether mine holds a later state of the login that o is.
func (o object) isRefreshedIn(base, mine object, held map[string]bool) (refreshed bool) {
	for name, value := range o {
		now, next := o.text(name), mine.text(name)
		switch {
		case strings.Contains(strings.ToLower(name), "account") && now != "" && next != "" && next != now:
			return false // another login altogether
		case !isTokenName(name) || value.Kind() != '"' && value.Kind() != 'n':
		case now != "" && now != base.text(name):
			return false // someone else has refreshed it, or signed in anew
		case next == now || mine[name] == nil:
		case !isWord(next) || held[next] && now != "":
			return false // blanked, or written back from before a refresh
		default:
			refreshed = refreshed || !held[next]
		}
	}
	return refreshed
}
