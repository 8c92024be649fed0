package claude

import (
	"fmt"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// The rows in this test are constructed, in the shapes of recorded ones.
func TestAMessageCountsOnce(t *testing.T) {
	const prompt = `{"type":"user","uuid":"u1","parentUuid":null}`
	message := func(id, stop string, output int) string {
		return fmt.Sprintf(`{"type":"assistant","uuid":"u2","parentUuid":"u1","message":{"id":%q,"stop_reason":%s,`+
			`"usage":{"input_tokens":100,"output_tokens":%d}}}`, id, stop, output)
	}
	const done = `"end_turn"`
	for name, test := range map[string]struct {
		rows []string
		want string
	}{
		"no call yet":             {[]string{prompt}, "0"},
		"a row for each block":    {[]string{prompt, message("a", done, 5), message("a", done, 5), message("b", done, 7)}, "212"},
		"the last row is final":   {[]string{prompt, message("a", "null", 1), message("a", done, 5)}, "105"},
		"no row is final":         {[]string{prompt, message("a", "null", 1), message("b", done, 7)}, "208 inexact"},
		"a row is written again":  {[]string{prompt, message("a", done, 5), message("b", done, 7), message("a", done, 5)}, "212"},
		"a message without usage": {[]string{prompt, `{"type":"assistant","message":{"id":"a"}}`}, "0 inexact"},
		"an error is no call":     {[]string{prompt, `{"type":"assistant","message":{"id":"a","model":"<synthetic>"}}`}, "0"},
		"a file after /clear":     {[]string{message("a", done, 5)}, "105 continues"},
		"a parent's message":      {[]string{`{"type":"fork-context-ref"}`, message("a", done, 5), prompt, message("b", done, 7)}, "107"},
	} {
		var meter tokenMeter
		for _, row := range test.rows {
			meter.add(wire.Peek([]byte(row), "type"), []byte(row))
		}
		part := meter.spending()
		got := fmt.Sprint(part.Tokens.Total())
		if part.Inexact {
			got += " inexact"
		}
		if part.Continues {
			got += " continues"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
