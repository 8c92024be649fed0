package wire_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func TestParseFields(t *testing.T) {
	for list, want := range map[string]wire.Fields{
		"":                     {},
		"a\n\tb()":             {"a": nil, "b": {}},
		"a(b(c) d) e":          {"a": {"b": {"c": nil}, "d": nil}, "e": nil},
		"a(b(c)) a a(d b(e)) ": {"a": {"b": {"c": nil, "e": nil}, "d": nil}},
	} {
		if diff := cmp.Diff(want, wire.ParseFields(list)); diff != "" {
			t.Errorf("%q: %s", list, diff)
		}
	}
}
