package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tasklog-dev/tasklog/internal/store/codec"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// This file reads requests, which people also write by hand. A field that the service does not know is no error,
// because a newer caller may send one. But it may be a misspelt filter, so the reply names it.

const (
	// maxUnknownFields and maxFieldBytes bound what a reply says of unknown fields.
	maxUnknownFields = 16
	maxFieldBytes    = 64
)

// requestOptions accepts what package codec does, and times in the forms that HTTP takes.
var requestOptions = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(decodeTime)),
)

// decodeTime leaves the time zero for null and for an empty string.
func decodeTime(data []byte, at *time.Time) (err error) {
	var text string
	if err := codec.Unmarshal(data, &text); err != nil || text == "" {
		return err
	}
	*at, err = when.Parse(text, time.Now().UTC())
	return err
}

// decodeRequest returns a request, and the paths of its fields that mean nothing to this service.
func decodeRequest[Request any](payload []byte) (request Request, unknown []string, err error) {
	if len(payload) == 0 {
		return request, nil, nil
	}
	err = json.Unmarshal(payload, &request, requestOptions, json.RejectUnknownMembers(true))
	if errors.Is(err, json.ErrUnknownName) {
		unknown = unknownFields[Request](payload)
		request = *new(Request)
		err = json.Unmarshal(payload, &request, requestOptions)
	}
	if err != nil {
		return request, nil, ErrInvalid.Withf("the request is not valid: %s", explainJSONError(err))
	}
	return request, unknown, nil
}

// unknownFields tries each member of a request alone, because a decoder stops at the first that it does not know.
func unknownFields[Request any](payload []byte) (paths []string) {
	var members map[string]jsontext.Value
	_ = codec.Unmarshal(payload, &members) // The caller reports a request that cannot be read.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		alone, _ := codec.Marshal(map[string]jsontext.Value{name: members[name]})
		err := json.Unmarshal(alone, new(Request), requestOptions, json.RejectUnknownMembers(true))
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
			paths = append(paths, fieldPath(semantic.JSONPointer))
		}
		if len(paths) == maxUnknownFields {
			break
		}
	}
	return paths
}

// fieldPath returns a path such as "after.seq".
func fieldPath(pointer jsontext.Pointer) string {
	return textfmt.Head(strings.Join(slices.Collect(pointer.Tokens()), "."), maxFieldBytes)
}

// explainJSONError says what is wrong with a request in the terms of JSON, where the decoder uses those of Go.
func explainJSONError(err error) string {
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("it is not JSON, from byte %d on: %v", syntactic.ByteOffset, syntactic.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.JSONPointer == "" || semantic.GoType == nil {
		return "it must be a JSON object"
	}
	return fmt.Sprintf("%q must be %s", fieldPath(semantic.JSONPointer), describeType(semantic.GoType))
}

// describeType says which JSON values a type takes.
func describeType(t reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return `a duration ago such as "90m" or "7d", a date such as "2026-03-01", or a time such as "2026-03-01T14:30:00Z"`
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case zero.CanInt():
		return "a whole number"
	case zero.CanUint():
		return "a whole number that is not negative"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice:
		return "a list, of which each item is " + describeType(t.Elem())
	default:
		return "an object"
	}
}

// withUnknownFields adds the member "unknown_fields" to a reply, unless there are none. It comes first, where
// a person sees it.
func withUnknownFields(reply []byte, unknown []string) []byte {
	members, isObject := bytes.CutPrefix(reply, []byte("{"))
	if len(unknown) == 0 || !isObject {
		return reply
	}
	result := append([]byte(`{"unknown_fields":`), codec.MustMarshal(unknown)...)
	if string(members) != "}" {
		result = append(result, ',')
	}
	return append(result, members...)
}
