// Package codec is the one JSON encoding of the module. Equal values give equal bytes.
package codec

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var options = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
)

// Marshal encodes v.
func Marshal[T any](v T) ([]byte, error) { return json.Marshal(v, options) }

// MarshalIndent encodes v for people to read, with each member on a line of its own.
func MarshalIndent[T any](v T) ([]byte, error) {
	return json.Marshal(v, options, jsontext.WithIndent("  "))
}

// MustMarshal encodes a value whose type always can be. It panics otherwise, which is a bug in
// that type and never the fault of input.
func MustMarshal[T any](v T) []byte {
	data, err := Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return data
}

// Unmarshal decodes data into v, ignoring unknown fields.
func Unmarshal[T any](data []byte, v *T) error { return json.Unmarshal(data, v, options) }
