package resident

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os/exec"
	"runtime"
	"strings"
)

// desktopCommand returns the command that shows a notification on a system. The title and the body reach it only
// as arguments, after the end of its options.
func desktopCommand(system, title, body string) []string {
	if system == "darwin" {
		return []string{
			"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
			"--", title, body,
		}
	}
	// notify-send reads backslash escapes in a body, and most desktops then read markup.
	body = strings.ReplaceAll(html.EscapeString(body), `\`, `\\`)
	return []string{"notify-send", "--app-name=tasklog", "--", title, body}
}

// CanNotifyDesktop reports whether this system has the program that shows notifications.
func CanNotifyDesktop() bool {
	_, err := exec.LookPath(desktopCommand(runtime.GOOS, "", "")[0])
	return err == nil
}

func notifyDesktop(ctx context.Context, title, body string) error {
	command := desktopCommand(runtime.GOOS, title, body)
	output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err == nil {
		return nil
	}
	if reason := strings.TrimSpace(string(output)); reason != "" {
		err = errors.New(reason)
	}
	return fmt.Errorf("%s: %w", command[0], err)
}
