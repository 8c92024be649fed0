package outfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// Open opens a task's output file for reading.
//
// Anyone who can record can put any path in a view. So the file of `exec` is looked for only in d.
// Any other must be named for the task as its agent names it, and so must a file that it links to.
// Either must belong to this user.
func (d Dir) Open(task *tasklog.Task) (*os.File, error) {
	path, err := d.locate(task)
	if err != nil {
		return nil, err
	}
	// The flags keep a named pipe from blocking, and a link from being put in place meanwhile.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()) {
		err = fmt.Errorf("%q is not a regular file of your own, so it is not read", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (d Dir) locate(task *tasklog.Task) (string, error) {
	if task.OutputFile == "" {
		return "", fmt.Errorf("task %s has no output file", task.TaskID)
	}
	if task.Source == tasklog.SourceExec {
		return d.path(task.TaskID), nil
	}
	agent := registry.Agent(task.Source)
	if agent == nil || agent.OutputFile == nil {
		return "", fmt.Errorf("the log gives %q as the output file, and tasks from %.40q have none, so it is not read", task.OutputFile, task.Source)
	}
	path := task.OutputFile
	name, targetName := agent.OutputFile(task.TaskID)
	if !filepath.IsAbs(path) || filepath.Base(path) != name {
		return "", fmt.Errorf("the log gives %q as the output file, which is not named like one (%s), so it is not read", path, name)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if base := filepath.Base(target); base != name && base != targetName {
		return "", fmt.Errorf("%q links to %q, which is not named for the task, so it is not read", path, target)
	}
	return target, nil
}

// SeekLastLines moves to the start of a file's last n lines.
func SeekLastLines(file *os.File, n int) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil || n == 0 {
		return err
	}
	buffer := make([]byte, 64<<10)
	for end--; end > 0; { // the last byte belongs to the last line, whatever it is
		start := max(end-int64(len(buffer)), 0)
		block := buffer[:end-start]
		if _, err := file.ReadAt(block, start); err != nil {
			return err
		}
		for i := bytes.LastIndexByte(block, '\n'); i >= 0; i = bytes.LastIndexByte(block[:i], '\n') {
			if n--; n == 0 {
				_, err := file.Seek(start+int64(i)+1, io.SeekStart)
				return err
			}
		}
		end = start
	}
	_, err = file.Seek(0, io.SeekStart)
	return err
}

const followEvery = 100 * time.Millisecond

// Follow copies a file as it grows. Once ended yields, it copies the rest and returns that result.
func Follow(to io.Writer, file *os.File, ended <-chan error) error {
	tick := time.Tick(followEvery)
	for {
		if _, err := io.Copy(to, file); err != nil {
			return err
		}
		select {
		case <-tick:
		case cause := <-ended:
			_, err := io.Copy(to, file)
			return errors.Join(cause, err)
		}
	}
}
