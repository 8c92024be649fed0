package server

import (
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog"
)

func TestDiskWarningsComeBeforeTheLimit(t *testing.T) {
	const gb = 1_000_000_000
	for _, c := range []struct {
		disk  tasklog.Disk
		views uint64
		want  string
	}{
		{tasklog.Disk{UsedBytes: 90 * gb}, gb, ""},
		{tasklog.Disk{UsedBytes: 7 * gb, LimitBytes: 10 * gb, FileBytes: gb, FreeBytes: 6 * gb}, gb, ""},
		{tasklog.Disk{UsedBytes: 8 * gb, LimitBytes: 10 * gb}, gb, "holds 8.0 GB, and recording stops shortly before 10 GB"},
		{tasklog.Disk{UsedBytes: 7 * gb, LimitBytes: 10 * gb}, 4 * gb, "that a rebuild needs"},
		{tasklog.Disk{UsedBytes: 1, LimitBytes: gb, FileBytes: 1, FreeBytes: gb / 10}, 0, "only 100 MB free"},
	} {
		got := strings.Join(diskWarnings(c.disk, c.views), "\n")
		isNeedless := c.want == "" && got != ""
		if !strings.Contains(got, c.want) || isNeedless {
			t.Errorf("%+v gave %q, want %q", c.disk, got, c.want)
		}
	}
}
