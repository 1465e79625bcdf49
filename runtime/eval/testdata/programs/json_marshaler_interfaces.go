package main

import (
	"encoding/json"
	"fmt"
)

type level int

func (l level) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `"level %d"`, int(l)), nil }

type document struct{ json.RawMessage }

type amount struct{ json.Number }

func main() {
	var raw json.RawMessage
	var into json.Unmarshaler = &raw
	fmt.Println(into.UnmarshalJSON([]byte(`[1, 2]`)))
	for _, m := range []json.Marshaler{level(3), raw, document{raw}} {
		direct, _ := m.MarshalJSON()
		encoded, err := json.Marshal(m)
		fmt.Println(string(direct), string(encoded), err)
	}
	_, isMarshaler := any(level(1)).(json.Marshaler)
	n, err := amount{"12"}.Int64()
	fmt.Println(isMarshaler, n, err)
}
