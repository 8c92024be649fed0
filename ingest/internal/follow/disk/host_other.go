//go:build !darwin

package disk

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// These index the fields of /proc/PID/stat that follow the program's name.
const (
	statState     = 0
	statStartTime = 19
)

// isSameProcess reports whether the process that has a pid now is a live one, and not a later one.
func isSameProcess(process source.Process) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID))
	if err != nil {
		return true
	}
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	fields := strings.Fields(string(afterName))
	if len(fields) <= statStartTime {
		return true
	}
	isZombie := fields[statState] == "Z"
	pidReused := process.StartTicks != "" && process.StartTicks != fields[statStartTime]
	return !isZombie && !pidReused
}
