package redact

import (
	"slices"
	"testing"
)

func TestAssignments(t *testing.T) {
	for _, c := range []struct{ argv, want []string }{
		{[]string{"env", "A=1", "PASS=two words; more", "claude"}, []string{"A=1", "PASS=two words; more"}},
		{[]string{"sh", "-c", "export GITHUB_TOKEN=$X; echo release v2"}, nil},
		{[]string{"sh", "-c", "KEY=name; echo sort by name"}, []string{"KEY=name"}},
		{[]string{"bash", "-ec", "--", `A='x $y' B="p q" make&&C=3 D="$E" make`}, []string{"A=x $y", "B=p q", "C=3"}},
		{[]string{"ssh", "host", "TOKEN=abc123 deploy now"}, []string{"TOKEN=abc123"}},
		{[]string{"runner", "cd app; TOKEN=abc123 deploy"}, []string{"TOKEN=abc123"}},
	} {
		if got := Assignments(c.argv); !slices.Equal(got, c.want) {
			t.Errorf("%q gives %q, want %q", c.argv, got, c.want)
		}
	}
}
