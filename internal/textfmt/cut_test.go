package textfmt_test

import (
	"testing"

	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

func TestPlainDropsEscapesAndRedrawnText(t *testing.T) {
	output := "\x1b[1;31mred\x1b[m\r\n10%\r100%\n\x1b]0;title\aok \xff"
	if got := textfmt.Plain(output); got != "red\n100%\nok \uFFFD" {
		t.Errorf("got %q", got)
	}
}
