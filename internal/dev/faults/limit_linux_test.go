package faults

import "golang.org/x/sys/unix"

// forbidWrites makes a process's writes fail past the first few kilobytes of a file, until allow is called.
func forbidWrites(pid int) (allow func(), err error) {
	var before unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before); err != nil {
		return nil, err
	}
	err = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 4 << 10, Max: before.Max}, nil)
	return func() { _ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil) }, err // Restoring may fail because the process has ended.
}
