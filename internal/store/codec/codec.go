// Package codec is the one JSON encoding of the module.
//
// Equal values give equal bytes, so encoded views can be compared. Invalid UTF-8 and duplicate names are
// accepted, because the text comes from other programs.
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

// MustMarshal is like [Marshal], but panics on failure. Use it only for types whose every value can be
// encoded, so that no input can cause the panic.
func MustMarshal[T any](v T) []byte {
	data, err := Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return data
}

// Unmarshal decodes data into v, ignoring unknown fields.
func Unmarshal[T any](data []byte, v *T) error { return json.Unmarshal(data, v, options) }
