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

func TestProject(t *testing.T) {
	for folder, want := range map[string]string{
		"":                            "",
		"/":                           "/",
		"/home/ann/shop":              "shop",
		"/home/ann/shop/":             "shop",
		`C:\Users\ann\shop`:           "shop",
		"shop":                        "shop",
		"/a/two\nlines\x1b":           `two lines\x1b`,
		"/" + strings.Repeat("x", 99): strings.Repeat("x", 40) + "…",
	} {
		if got := Project(folder); got != want {
			t.Errorf("Project(%q) is %q, want %q", folder, got, want)
		}
	}
}
