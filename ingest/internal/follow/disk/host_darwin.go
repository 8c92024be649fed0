package disk

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// zombieState is SZOMB of <sys/proc.h>.
const zombieState = 5

// isSameProcess reports whether the process that has a pid now is a live one, and not a later one.
func isSameProcess(process source.Process) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", process.PID)
	if err != nil {
		return true
	}
	return info.Proc.P_stat != zombieState && process.MayHaveStartedAt(time.Unix(info.Proc.P_starttime.Unix()))
}
