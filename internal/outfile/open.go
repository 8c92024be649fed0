package outfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// Open opens a task's output file for reading.
//
// Anyone who can write to the log can put any path in a view, so the path is not trusted. The file of an
// `exec` task is looked for only in d. An agent's file must have the name that the agent gives to that
// task's output, and so must any file that it links to. In both cases it must be a regular file that
// belongs to this user.
func (d Dir) Open(task *tasklog.Task) (*os.File, error) {
	path, err := d.resolve(task)
	if err != nil {
		return nil, err
	}
	// O_NONBLOCK keeps a named pipe from blocking. O_NOFOLLOW rejects a link that was put in place after resolve.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if err := checkOwnRegularFile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Missing explains why [Dir.Open] found no file. host is the machine on which the task ran, or "" if that is unknown.
func Missing(task *tasklog.Task, host string) error {
	thisHost, _ := os.Hostname()
	if host != "" && host != thisHost {
		return fmt.Errorf("task %s ran on %s, and its output file is there: %s", task.TaskID, host, task.OutputFile)
	}
	return fmt.Errorf("the output file of task %s is gone, or belongs to another machine or TASKLOG_HOME: %s", task.TaskID, task.OutputFile)
}

func checkOwnRegularFile(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	if !info.Mode().IsRegular() || owner != os.Geteuid() {
		return fmt.Errorf("%q is not a regular file of your own, so it is not read", file.Name())
	}
	return nil
}

// resolve returns the path at which a task's output file may be opened.
func (d Dir) resolve(task *tasklog.Task) (string, error) {
	if task.OutputFile == "" {
		return "", fmt.Errorf("task %s has no output file", task.TaskID)
	}
	if task.Source == tasklog.SourceExec {
		return d.path(task.TaskID), nil
	}
	return resolveAgentFile(task)
}

// resolveAgentFile checks the name of an agent's output file, and returns its path with links resolved.
func resolveAgentFile(task *tasklog.Task) (string, error) {
	path := task.OutputFile
	agent := registry.Agent(task.Source)
	if agent == nil || agent.OutputFile == nil {
		return "", fmt.Errorf("the log gives %q as the output file, and tasks from %.40q have none, so it is not read", path, task.Source)
	}
	wantName, wantTargetName := agent.OutputFile(task.TaskID)
	if !filepath.IsAbs(path) || filepath.Base(path) != wantName {
		return "", fmt.Errorf("the log gives %q as the output file, which is not named like one (%s), so it is not read", path, wantName)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	targetName := filepath.Base(target)
	if targetName != wantName && targetName != wantTargetName {
		return "", fmt.Errorf("%q links to %q, which is not named for the task, so it is not read", path, target)
	}
	return target, nil
}
