package compressed_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tasklog-dev/tasklog/internal/compressed"
)

const text = "the first line\nthe second line\n"

func gzipped() []byte {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	writer.Close()
	return data.Bytes()
}

func withLastByteChanged(data []byte) []byte {
	changed := slices.Clone(data)
	changed[len(changed)-1]++
	return changed
}

func TestReadFile(t *testing.T) {
	gz := gzipped()
	zst := zstd.EncodeTo(nil, []byte(text))
	const limit = 2 * len(text)
	for _, c := range []struct {
		name string
		data []byte
		// cause is a part of the error. If it is empty, the content must be want.
		want, cause string
	}{
		{name: "plain.jsonl", data: []byte(text), want: text},
		{name: "a.jsonl.gz", data: gz, want: text},
		{name: "A.GZ", data: gz, want: text},
		{name: "a.jsonl.zst", data: zst, want: text},
		{name: "joined.gz", data: slices.Concat(gz, gz), want: text + text},
		{name: "joined.zst", data: slices.Concat(zst, zst), want: text + text},
		{name: "past-the-limit.gz", data: slices.Concat(gz, gz, gz), want: text + text},
		{name: "empty.gz", cause: "gzip data is cut short"},
		{name: "cut.gz", data: gz[:len(gz)-12], cause: "gzip data is cut short"},
		{name: "cut.zst", data: zst[:len(zst)-12], cause: "zstd data is cut short"},
		{name: "false.gz", data: []byte(text), cause: "it is not gzip data; if it was decompressed already, take .gz off"},
		{name: "false.zst", data: gz, cause: "it is not zstd data"},
		{name: "appended.gz", data: slices.Concat(gz, []byte(text)), cause: "something else follows its gzip data"},
		{name: "changed.gz", data: withLastByteChanged(gz), cause: "gzip data is corrupt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), c.name)
			if err := os.WriteFile(path, c.data, 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := compressed.ReadFile(path, int64(limit))
			if c.cause == "" && (err != nil || string(got) != c.want) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
			if c.cause != "" && (!errors.Is(err, compressed.ErrDamaged) || !strings.Contains(err.Error(), c.cause)) {
				t.Errorf("got the error %v, want one with %q", err, c.cause)
			}
		})
	}
}
