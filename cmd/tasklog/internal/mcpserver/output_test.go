package mcpserver

import (
	"strings"
	"testing"
)

func TestAnExcerptIsTheLastLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "",
		"a\nb\nc\n":                  "b\nc\n",
		"a\nb\nc":                    "b\nc",
		"\n\n\n":                     "\n\n",
		"10%\r\x1b[1m99%\x1b[0m\a\n": `99%\a` + "\n",
	} {
		got, err := readExcerpt(strings.NewReader(text), int64(len(text)), nil, 2, keepAll)
		if err != nil || got.Text != want || got.End != int64(len(text)) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestExcerptsAreBoundedAndAddUp(t *testing.T) {
	for _, unit := range []string{"a line\n", "世", "<", "\x00", "\x80"} {
		text := strings.Repeat(unit, 3*maxOutputBytes/len(unit))
		size := int64(len(text))
		read := func(offset *int64) excerpt {
			part, err := readExcerpt(strings.NewReader(text), size, offset, maxLines, keepAll)
			if err != nil || part.End <= part.Start || len(encode(part.Text)) > maxOutputBytes {
				t.Fatalf("%q gives bytes %d to %d as %d, and %v", unit, part.Start, part.End, len(encode(part.Text)), err)
			}
			return part
		}
		if tail := read(nil); !strings.HasSuffix(plain(text), tail.Text) {
			t.Errorf("the end of %q is changed", unit)
		}
		var joined strings.Builder
		for offset := int64(0); offset < size; {
			part := read(&offset)
			joined.WriteString(part.Text)
			offset = part.End
		}
		if unit != "\x80" && joined.String() != plain(text) {
			t.Errorf("the parts of %q do not add up", unit)
		}
	}
}

func keepAll(_, excerpt, _ string) (string, error) { return excerpt, nil }
