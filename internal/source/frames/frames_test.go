package frames_test

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
)

// scan returns the frames in an input, and the names of the errors in their places.
func scan(t testing.TB, input io.Reader) (found []string) {
	reader := frames.NewReader(frames.AsUTF8(input))
	for {
		piece, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatal(err)
		}
		if piece.TooLong {
			found = append(found, "too long")
			continue
		}
		for text := frames.Find(piece.Text); text != nil; {
			frame, rest, err := frames.Take(text)
			if err != nil {
				frame = []byte(err.Error())
			}
			found = append(found, string(frame))
			text = frames.Find(rest)
		}
	}
}

const one, two = `{"a":"é } \" {","n":[1,{"b":null}]}`, `{"c":true}`

const (
	indentedTwo = "{\n  \"c\": true\n}"
	stamp       = "2026-01-01T10:00:00.1234567Z "
)

// logged returns text with a prefix before each line.
func logged(prefix, text string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

// coloured returns text with colour codes around its braces and names, as `jq -C` prints it.
func coloured(text string) string {
	return regexp.MustCompile(`(?m)[{}]$|"\w":`).ReplaceAllString(text, "\x1b[34;1m$0\x1b[0m")
}

func TestFormsOfOneInput(t *testing.T) {
	clean := one + "\n" + two + "\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	indented := "{\n  \"a\": \"\\u00e9 } \\\" {\",\n  \"n\": [\n    1,\n    {\n      \"b\": null\n    }\n  ]\n}"
	both := indented + "\n" + indentedTwo
	for name, input := range map[string]string{
		"clean":                   clean,
		"no last line end":        one + "\n" + two,
		"CRLF":                    strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark":         "\ufeff" + clean,
		"UTF-16LE":                utf16(unicode.LittleEndian),
		"UTF-16BE":                utf16(unicode.BigEndian),
		"blank lines":             "\n \t\n" + one + "  \n\n\n  " + two + "\n\n",
		"text between":            "Log of {today}\n[1/2] go\n" + one + "\n{\nnot json\n[\n" + two + "\ndone }\n",
		"stray brace":             "{\n" + clean,
		"timestamps":              "2026-01-01T10:00:00.1234567Z " + one + "\n[10:00:01] {job} " + two + "\n",
		"colours":                 "\x1b[32m" + one + "\x1b[0m\n" + two + "\x1b[0m\n",
		"server-sent":             "data: " + one + "\n\n: heartbeat\n\ndata: " + two + "\n\n",
		"one line":                one + two,
		"array":                   "[" + one + "," + two + "]",
		"array of lines":          "[\n" + one + ",\n" + two + "\n]\n",
		"indented array":          "Title\n[\n" + indented + ",\n{\n\"c\": true\n}\n]\n",
		"indented objects":        indented + "\n{\r\n  \"c\": true\r\n}\r\n",
		"coloured tokens":         coloured(indented + "\n" + two + "\n"),
		"a colour cut short":      "\x1b[3" + clean,
		"log":                     logged(stamp, "##[group]Run\n{\n  echo a\n} >> out\n\n"+indented+"\n"+indentedTwo+"\nDone"),
		"log on Windows":          "\ufeff" + strings.ReplaceAll(logged(stamp, both), "\n", "\r\n"),
		"log in parts":            logged("\ufeff"+stamp, both),
		"log in colour":           logged(stamp, coloured(both)),
		"log from gh":             logged("build (a, b)\tRun echo '{\"a\":1}'\t"+stamp, indented+"\n"+two),
		"log with brackets":       logged("[2026-01-01 10:00:00,123] ", both),
		"log with short times":    logged("10:00:00 ", both),
		"log of an array":         logged(stamp, "[\n"+logged("  ", indented+",\n"+indentedTwo)+"]"),
		"log of glued objects":    logged(stamp, indented+indentedTwo),
		"log with stray lines":    logged(stamp, strings.ReplaceAll(both, ",\n", ",\nwarning: slow\n")),
		"log with masked braces":  logged(stamp, regexp.MustCompile(`(?m)[{}]$`).ReplaceAllString(both, "***")),
		"a time in a last column": "1\t" + one + "\t10:00:00\n2\t" + two + "\t10:00:01\n",
		"spaces in a frame":       one + "\n{ \"c\" : true }\n",
	} {
		t.Run(name, func(t *testing.T) {
			for _, reader := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
				if diff := cmp.Diff([]string{one, two}, scan(t, reader)); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func TestABadFrameDoesNotHideTheNext(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	broken, deep := frames.ErrBroken.Error(), frames.ErrTooDeep.Error()
	for name, c := range map[string]struct{ line, want string }{
		"cut in a string":     {`{"a":"cut`, broken},
		"cut after a value":   {`{"a":{"b":1}`, broken},
		"cut in an array":     {"[\n{\"a\":\"cut", broken},
		"bad value":           {`{"a":nope}`, broken},
		"as deep as allowed":  {nested(frames.MaxDepth), nested(frames.MaxDepth)},
		"too deep":            {nested(frames.MaxDepth + 1), deep},
		"far too deep":        {nested(1 << 20), deep},
		"half of a surrogate": {`{"a":"\ud83d"}`, "{\"a\":\"\ufffd\"}"},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff([]string{c.want, two}, scan(t, strings.NewReader(c.line+"\n"+two))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDamageInALog(t *testing.T) {
	broken := frames.ErrBroken.Error()
	for name, c := range map[string]struct{ before, want string }{
		"cut after a member":     {"{\n  \"a\": 1,", broken},
		"cut in an array":        {"{\n  \"a\": [\n    1,", broken},
		"a masked closing quote": {"{\n  \"a\": \"Bearer ***\n  \"b\": 1\n}", broken},
		"a masked string":        {"{\n  \"a\": \"x \\\" ***, y\"\n}", `{"a":"x \" ***, y"}`},
		"masked values":          {"{\n  \"a\": 1***.5,\n  \"b\": [\n    ***\n  ],\n  \"c\": ***\n}", `{"a":null,"b":[null],"c":null}`},
		"masked on one line":     {`{"a":***,"b":"***"} ***`, `{"a":null,"b":"***"}`},
	} {
		for form, next := range map[string]string{"a line": two, "indented": indentedTwo, "an array": "[\n" + logged("  ", indentedTwo) + "]"} {
			got := scan(t, strings.NewReader(logged(stamp, c.before+"\n"+next)))
			if diff := cmp.Diff([]string{c.want, two}, got); diff != "" {
				t.Errorf("%s, then %s: %s", name, form, diff)
			}
		}
	}
}

func TestAnObjectInALogMayBeTooLong(t *testing.T) {
	members := strings.Repeat(`  "a": "`+strings.Repeat("x", 1<<20)+"\",\n", frames.MaxSize>>20+1)
	got := scan(t, strings.NewReader(logged(stamp, "{\n"+members+"}\n"+indentedTwo)))
	if diff := cmp.Diff([]string{"too long", two}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnObjectInALogIsReturnedAsSoonAsItEnds(t *testing.T) {
	live := io.MultiReader(strings.NewReader(logged(stamp, "text\n"+indentedTwo)), readerFunc(func([]byte) (int, error) {
		t.Error("the reader waited for more")
		return 0, io.EOF
	}))
	reader := frames.NewReader(live)
	_, _ = reader.Next()
	piece, err := reader.Next()
	if err != nil || piece.Line != 2 || string(frames.Find(piece.Text)) != `{"c": true}` {
		t.Errorf("got %q on line %d, and %v", piece.Text, piece.Line, err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

// endlessLetters is a reader that never ends, and has no line breaks.
type endlessLetters struct{}

func (endlessLetters) Read(buffer []byte) (int, error) {
	for i := range buffer {
		buffer[i] = 'x'
	}
	return len(buffer), nil
}

func TestALineOfAnyLengthTakesBoundedMemory(t *testing.T) {
	for _, start := range []string{`{"a":"`, `[{"a":"`} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := scan(t, io.MultiReader(strings.NewReader(start), io.LimitReader(endlessLetters{}, 3*frames.MaxSize), strings.NewReader("\"}\n"+two)))
		runtime.ReadMemStats(&after)
		if diff := cmp.Diff([]string{"too long", two}, got); diff != "" {
			t.Error(diff)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 3*frames.MaxSize/2 {
			t.Errorf("reading past %s… allocated %d MiB", start, used>>20)
		}
	}
}

func TestLinesAreNumbered(t *testing.T) {
	reader := frames.NewReader(strings.NewReader("a\r\n\r\nb\rc\n{\n\"x\":1\n}\nd"))
	var lines []int
	for piece, err := reader.Next(); err == nil; piece, err = reader.Next() {
		lines = append(lines, piece.Line)
	}
	if diff := cmp.Diff([]int{1, 3, 4, 5, 8}, lines); diff != "" {
		t.Error(diff)
	}
}

func TestSpellingsShareOneCanonicalForm(t *testing.T) {
	got := frames.AppendCanonical([]byte("x"), []byte(`{"b":1.0,"a":"\u00e9"}`))
	if want := `x{"a":"é","b":1}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzReader checks that the frames found do not depend on the sizes of reads, and that scanning a frame
// again gives the same frame.
func FuzzReader(f *testing.F) {
	f.Add([]byte("x " + one + "\r\n[\n" + two + ",{\n\"a\":1}]{"))
	f.Add([]byte("job\tstep\t" + logged(stamp, "***\n  \"a\": ***\n***\n"+coloured(indentedTwo+indentedTwo))))
	f.Fuzz(func(t *testing.T, input []byte) {
		found := scan(t, bytes.NewReader(input))
		if diff := cmp.Diff(found, scan(t, iotest.OneByteReader(bytes.NewReader(input)))); diff != "" {
			t.Fatal(diff)
		}
		for _, frame := range found {
			if again := scan(t, strings.NewReader(frame)); frame[0] == '{' && !cmp.Equal(again, []string{frame}) {
				t.Fatalf("%s was found again as %q", frame, again)
			}
		}
	})
}
