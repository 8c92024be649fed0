package textfmt

import (
	"strings"
	"testing"
)

func TestIsEasyToType(t *testing.T) {
	for id, want := range map[string]bool{"load": true, "night-42": true, "-rf": false, "a b": false, "*": false, strings.Repeat("x", 256): false} {
		if got := IsEasyToType(id); got != want {
			t.Errorf("IsEasyToType(%q) is %v", id, got)
		}
	}
}
