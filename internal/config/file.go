package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"swarm/internal/suggest"
)

const maxFileSize = 1 << 20

func readFile[T Settings | repoFile](open func(string) (*os.File, error), path string, into *T) error {
	f, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	defer f.Close() //nolint:errcheck // only read
	if info, err := f.Stat(); err == nil && info.Size() > maxFileSize {
		return fmt.Errorf("%s is over 1 MB, the limit for a settings file", path)
	}
	return decode(f, path, into)
}

// decode reads settings. path is for messages.
func decode[T Settings | repoFile](r io.Reader, path string, into *T) error {
	text := transform.NewReader(io.LimitReader(r, maxFileSize), unicode.BOMOverride(transform.Nop))
	err := toml.NewDecoder(text).DisallowUnknownFields().Decode(into)

	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		return unknownKey(path, &unknown.Errors[0])
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		return fmt.Errorf("%s:%d:%d: %s", path, line, column, inUsersWords(bad.Error()))
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// inUsersWords takes the names of Go's types out of the decoder's message.
func inUsersWords(message string) string {
	wrongType := regexp.MustCompile(`cannot decode TOML (.+) into (?:struct field \S+ of type )?\*?(\S+)`).FindStringSubmatch(message)
	if wrongType == nil {
		return strings.TrimPrefix(message, "toml: ")
	}
	wanted := map[string]string{
		"string": "text in quotes", "bool": "true or false", "[]string": `a list, such as ["a", "b"]`,
		"int": "a whole number", "int64": "a whole number", "float64": "a number",
	}[wrongType[2]]
	return fmt.Sprintf("this setting takes %s, and was given a TOML %s", cmp.Or(wanted, "another kind of value"), wrongType[1])
}

func unknownKey(path string, at *toml.DecodeError) error {
	key := at.Key()
	line, _ := at.Position()
	top := keysOf(reflect.TypeFor[Settings](), nil)
	if filepath.Base(path) == RepoFile && slices.Contains(top, key[0]) {
		return fmt.Errorf("%s:%d: a repository cannot set %q. Remove it, and set it with a flag or in your own config file", path, line, key[0])
	}
	known := keysOf(reflect.TypeFor[Settings](), key[:len(key)-1])
	return fmt.Errorf("%s:%d: unknown setting %q%s", path, line, strings.Join(key, "."), suggest.Hint(key[len(key)-1], known))
}

// keysOf lists the keys of the table that path leads to from t.
func keysOf(t reflect.Type, path []string) []string {
	if t.Kind() == reflect.Map && len(path) > 0 {
		return keysOf(t.Elem(), path[1:])
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		switch key := field.Tag.Get("toml"); {
		case field.Anonymous:
		case len(path) > 0 && key == path[0]:
			return keysOf(field.Type, path[1:])
		case len(path) == 0 && key != "-":
			keys = append(keys, key)
		}
	}
	return keys
}
