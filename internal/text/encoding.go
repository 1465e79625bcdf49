package text

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's content as UTF-8 if it begins with a byte order mark,
// which is dropped. No encoding is guessed: any other content stays as it is.
func Decode(content []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // what it cannot read, it replaces
	return decoded
}

// Decoding is Decode for a stream.
func Decoding(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// EncodeLike is the inverse of Decode: s with the byte order mark, and in the encoding, of original.
func EncodeLike(original []byte, s string) []byte {
	for _, e := range []encoding.Encoding{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), encoding.Nop} {
		if mark, _ := e.NewEncoder().Bytes([]byte("\ufeff")); bytes.HasPrefix(original, mark) {
			encoded, _ := e.NewEncoder().Bytes([]byte(s)) // what it cannot write, it replaces
			return append(mark, encoded...)
		}
	}
	return []byte(s)
}
