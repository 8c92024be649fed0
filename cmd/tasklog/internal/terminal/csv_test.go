package terminal

import (
	"bytes"
	"encoding/csv"
	"slices"
	"testing"

	"github.com/tasklog-dev/tasklog"
)

func TestCSVHoldsNoFormula(t *testing.T) {
	for title, want := range map[string]string{
		`plain, with "quotes" - and = signs`: `plain, with "quotes" - and = signs`,
		"=SUM(A1)":                           "'=SUM(A1)",
		"+1":                                 "'+1",
		"-1":                                 "'-1",
		"@all":                               "'@all",
		"＝1":                                 "'＝1",
		" \t\r\n=1":                          "'=1",
		"\x00=1":                             `\x00=1`,
		"a;=1; -2;\"@3":                      "a;'=1;' -2;'\"@3",
		"a\n=1":                              "a =1",
	} {
		var text bytes.Buffer
		if err := New(&text).TasksCSV([]tasklog.Task{{Title: title, ExitCode: new(-1)}}); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(&text).ReadAll()
		if err != nil || len(rows) != 2 {
			t.Fatalf("%q gave %q, %v", title, rows, err)
		}
		field := func(column string) string { return rows[1][slices.Index(rows[0], column)] }
		if field("title") != want || field("exit_code") != "-1" {
			t.Errorf("%q is written as %q with exit code %q, want %q and -1", title, field("title"), field("exit_code"), want)
		}
	}
}
