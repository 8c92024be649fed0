package outfile

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func excerpterOf(text string, finished bool) *Excerpter {
	keep := func(_, excerpt, _ string) (string, error) { return excerpt, nil }
	return &Excerpter{File: strings.NewReader(text), Size: int64(len(text)), Finished: finished, Redact: keep}
}

func TestExcerptsAddUpToTheFileInBothDirections(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		var file strings.Builder
		for file.Len() < 2*MaxExcerpt {
			file.WriteString(strings.Repeat("a€", random.IntN(1<<random.IntN(19))) + "\n"[:random.IntN(2)])
		}
		e := excerpterOf(file.String(), true)
		check := func(excerpt Excerpt, err error) Excerpt {
			t.Helper()
			must(t, err)
			size := excerpt.End - excerpt.Start
			if size <= 0 || size > MaxExcerpt+3 || excerpt.Text != file.String()[excerpt.Start:excerpt.End] {
				t.Fatalf("the excerpt from %d to %d of %d has %d bytes", excerpt.Start, excerpt.End, e.Size, len(excerpt.Text))
			}
			return excerpt
		}
		for offset := int64(0); offset < e.Size; {
			excerpt := check(e.After(offset))
			if excerpt.Start != offset {
				t.Fatalf("the excerpt after %d starts at %d", offset, excerpt.Start)
			}
			offset = excerpt.End
		}
		for offset := e.Size; offset > 0; {
			excerpt := check(e.Before(offset, 20))
			if excerpt.End != offset {
				t.Fatalf("the excerpt before %d ends at %d", offset, excerpt.End)
			}
			offset = excerpt.Start
		}
	}
}

func TestAnUnfinishedLine(t *testing.T) {
	for text, want := range map[string]Excerpt{
		"":                   {},
		"a\n":                {Text: "a\n", End: 2},
		"a\n10%\r20%":        {Text: "a\n", End: 2, Partial: "20%"},
		"tests ............": {Partial: "tests ............"},
		"using ghp_0123456":  {Partial: "using "},
	} {
		got, err := excerpterOf(text, false).Before(int64(len(text)), 10)
		if err != nil || got != want {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}
