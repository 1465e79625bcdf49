package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Go string holds any bytes and a JSON string only text. So that a Latin-1
// file or a command's binary output arrives as it is, a byte that is not UTF-8
// travels as the lone surrogate \udc80 to \udcff, like Python's
// "surrogateescape".
const surrogateBase = 0xdc00

var (
	marshalOptions = json.JoinOptions(
		json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true),
		jsontext.PreserveRawStrings(true),
		json.WithMarshalers(json.MarshalToFunc(marshalBytes)),
	)
	unmarshalOptions = json.JoinOptions(
		jsontext.AllowInvalidUTF8(true),
		jsontext.AllowDuplicateNames(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(unmarshalBytes), json.UnmarshalFromFunc(unmarshalWhole))),
	)
)

// Marshal encodes v on one line. Strings keep every byte, and a nil slice is [].
func Marshal(v any) ([]byte, error) { return json.Marshal(v, marshalOptions) }

// Unmarshal is the inverse of Marshal. It ignores unknown fields.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, unmarshalOptions) }

// MarshalLine encodes the fields of two structs as one object, and ends the line.
func MarshalLine(head, body any) ([]byte, error) {
	line, err := Marshal(head)
	if err != nil {
		return nil, err
	}
	rest, err := Marshal(body)
	if err != nil {
		return nil, err
	}
	if len(rest) > len("{}") {
		line[len(line)-1] = ','
		line = append(line, rest[1:]...)
	}
	return append(line, '\n'), nil
}

// Types finds a struct by the "type" field of its JSON form.
type Types[T Message] map[string]reflect.Type

// TypesOf indexes pointers to structs by their Type.
func TypesOf[T Message](examples ...T) Types[T] {
	types := make(Types[T], len(examples))
	for _, e := range examples {
		types[e.Type()] = reflect.TypeOf(e).Elem()
	}
	return types
}

// New returns a pointer to an empty struct of the named type, if there is one.
func (ts Types[T]) New(name string) (v T, ok bool) {
	t, ok := ts[name]
	if !ok {
		return v, false
	}
	return reflect.TypeAssert[T](reflect.New(t))
}

func marshalBytes(enc *jsontext.Encoder, s string) error {
	if utf8.ValidString(s) {
		return errors.ErrUnsupported // the ordinary encoding
	}
	out := append(make([]byte, 0, len(s)*2), '"')
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\u%04x`, surrogateBase+int(s[0]))
		case r < ' ' || r == '"' || r == '\\':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return enc.WriteValue(append(out, '"'))
}

func unmarshalBytes(dec *jsontext.Decoder, s *string) error {
	if dec.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	quoted, err := dec.ReadValue()
	if err != nil {
		return err
	}
	*s = unquote(quoted[1 : len(quoted)-1])
	return nil
}

// unmarshalWhole drops a fraction: a host may well measure a duration as 12.5 ms.
func unmarshalWhole(dec *jsontext.Decoder, n *int64) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if *n, err = strconv.ParseInt(string(number), 10, 64); err == nil {
		return nil
	}
	fractional, err := strconv.ParseFloat(string(number), 64)
	*n = int64(fractional)
	return err
}

// unquote decodes the inside of a JSON string whose syntax has been checked.
func unquote(in []byte) string {
	out := make([]byte, 0, len(in))
	for {
		plain, rest, found := bytes.Cut(in, []byte{'\\'})
		if out = append(out, plain...); !found {
			return string(out)
		}
		if rest[0] != 'u' {
			out = append(out, "\"\\/\b\f\n\r\t"[bytes.IndexByte([]byte(`"\/bfnrt`), rest[0])])
			in = rest[1:]
			continue
		}
		r := hexRune(rest[1:5])
		in = rest[5:]
		if bytes.HasPrefix(in, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(in[2:6])); pair != utf8.RuneError {
				r, in = pair, in[6:]
			}
		}
		if b := r - surrogateBase; b >= 0x80 && b <= 0xff {
			out = append(out, byte(b))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
}

func hexRune(digits []byte) rune {
	n, _ := strconv.ParseUint(string(digits), 16, 16) // the decoder has checked the digits
	return rune(n)
}
