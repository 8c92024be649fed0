package disk

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// This file has the methods of [host] that look at other processes.

func (host) IsRunning(process source.Process) bool {
	err := syscall.Kill(process.PID, 0)
	return !errors.Is(err, syscall.ESRCH) && isSameProcess(process)
}

// IsLocked has to try the lock, because flock cannot be asked. If nobody has it, it is held for an instant.
func (host) IsLocked(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (h host) OpenForWriting(program, folder string) []string {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil
	}
	var paths []string
	for _, process := range h.List("/proc") {
		if !runsProgram(process, program) {
			continue
		}
		for _, descriptor := range h.List(filepath.Join(process.Path, "fd")) {
			path, _ := os.Readlink(descriptor.Path) // The descriptor may have been closed since.
			if strings.HasPrefix(path, folder+"/") && isWritable(descriptor.Path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// runsProgram reports whether an entry of /proc is a process whose name starts with program.
func runsProgram(entry source.File, program string) bool {
	if _, err := strconv.Atoi(entry.Name); err != nil {
		return false
	}
	name, _ := os.ReadFile(filepath.Join(entry.Path, "comm")) // The process may have ended since.
	return bytes.HasPrefix(name, []byte(program))
}

// isWritable reports whether a link in /proc/PID/fd, whose mode is that of the descriptor, allows writing.
func isWritable(descriptor string) bool {
	info, err := os.Lstat(descriptor)
	return err == nil && info.Mode()&0o200 != 0
}
