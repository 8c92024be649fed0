// Package autostart registers the daemon with the user's service manager, so that it starts at login and again
// after a crash. That is systemd on Linux, and launchd on macOS.
package autostart

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// commandTimeout bounds each call of the service manager.
const commandTimeout = 90 * time.Second

// Service is the daemon of one home, as a service manager knows it.
type Service struct {
	// Manager is the name of the service manager, and Path that of the file which describes the service.
	Manager, Path string
	// Text is the content of that file.
	Text string

	// probe succeeds if the manager can be used. register and unregister run after the file was written, and
	// before it is removed. afterRemoval may be nil.
	probe, unregister, afterRemoval []string
	register                        [][]string
}

// Spec says what a service runs.
type Spec struct {
	// Command is the absolute path of the program, and its arguments.
	Command []string
	// Home is TASKLOG_HOME.
	Home string
	// SearchPath is PATH, which an alert's command needs.
	SearchPath string
}

// New returns the service for this system. It neither reads nor changes anything.
func New(spec Spec) (*Service, error) {
	userHome, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(strings.Join(spec.Command, "")+spec.Home+spec.SearchPath, textfmt.IsControl) {
		return nil, errors.New("the path of tasklog, TASKLOG_HOME or PATH has a control character")
	}
	// Each home has a service of its own, so that trying tasklog in another does not replace the real one.
	name := "tasklog"
	if daemon.Home(spec.Home) != daemon.DefaultHome(userHome) {
		sum := sha256.Sum256([]byte(spec.Home))
		name = fmt.Sprintf("tasklog-%x", sum[:4])
	}
	if runtime.GOOS == "darwin" {
		return launchdAgent(spec, userHome, name), nil
	}
	return systemdUnit(spec, userHome, name), nil
}

// Check returns an error if the service manager cannot be used, as in a container.
func (s *Service) Check(ctx context.Context) error { return run(ctx, s.probe) }

// Register writes the service's file and starts the service.
func (s *Service) Register(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(s.Path, []byte(s.Text), 0o644); err != nil {
		return err
	}
	_ = run(ctx, s.unregister) // This fails if the service is new.
	for _, command := range s.register {
		if err := run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// Unregister stops the service and removes its file. It reports false if there was none.
func (s *Service) Unregister(ctx context.Context) (existed bool, err error) {
	if _, err := os.Stat(s.Path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	// A manager that cannot be reached now will not find the file at the next login.
	_ = run(ctx, s.unregister)
	if err := os.Remove(s.Path); err != nil {
		return true, err
	}
	if s.afterRemoval != nil {
		_ = run(ctx, s.afterRemoval)
	}
	return true, nil
}

func run(ctx context.Context, command []string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err == nil {
		return nil
	}
	if reason, _, _ := bytes.Cut(bytes.TrimSpace(output), []byte("\n")); len(reason) > 0 {
		err = errors.New(string(reason))
	}
	return fmt.Errorf("%s: %w", strings.Join(command, " "), err)
}
