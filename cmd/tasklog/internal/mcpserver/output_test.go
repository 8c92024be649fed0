package mcpserver

import (
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/outfile"
)

func TestAnExcerptIsTheLastLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "",
		"a\nb\nc\n":                  "b\nc\n",
		"a\nb\nc":                    "b\nc",
		"\n\n\n":                     "\n\n",
		"10%\r\x1b[1m99%\x1b[0m\a\n": `99%\a` + "\n",
	} {
		got, err := readExcerpt(finishedFile(text), nil, 2)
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
			part, err := readExcerpt(finishedFile(text), offset, maxLines)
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

func TestAnEscapeHidesNoSecretFromRedaction(t *testing.T) {
	output := finishedFile("\aACME-1 pin\t1234\n")
	output.Redact = ingest.Options{Redact: []string{`\bACME-\d`, `pin\t\d+`}}.RedactExcerpt
	const want = `\a[redacted] [redacted]` + "\n"
	if got, err := readExcerpt(output, nil, 1); err != nil || got.Text != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAWordThatIsStillBeingWrittenIsHeldBack(t *testing.T) {
	output := finishedFile("using ghp_0123456")
	output.Finished = false
	for offset, want := range map[int64]excerpt{
		0: {End: 6, Size: 6, Text: "using "},
		8: {Start: 8, End: 8, Size: 8},
	} {
		if got, err := readExcerpt(output, &offset, 1); err != nil || got != want {
			t.Errorf("offset %d gives %+v, %v", offset, got, err)
		}
	}
}

// finishedFile returns a file of which nothing is redacted.
func finishedFile(text string) *outfile.Excerpter {
	keepAll := func(_, excerpt, _ string) (string, error) { return excerpt, nil }
	return &outfile.Excerpter{File: strings.NewReader(text), Size: int64(len(text)), Finished: true, Redact: keepAll}
}
