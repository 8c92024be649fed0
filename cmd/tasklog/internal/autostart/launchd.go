package autostart

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
)

// KeepAlive restarts the daemon only after a crash, as in the unit for systemd.
const plistFormat = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key>
	<string>%s</string>
	<key>ProgramArguments</key>
	<array>%s</array>
	<key>EnvironmentVariables</key>
	<dict>
		<key>TASKLOG_HOME</key>
		<string>%s</string>
		<key>PATH</key>
		<string>%s</string>
	</dict>
	<key>RunAtLoad</key>
	<true/>
	<key>KeepAlive</key>
	<dict>
		<key>SuccessfulExit</key>
		<false/>
	</dict>
</dict>
</plist>
`

func launchdAgent(spec Spec, userHome, name string) *Service {
	var arguments strings.Builder
	for _, word := range spec.Command {
		fmt.Fprintf(&arguments, "<string>%s</string>", html.EscapeString(word))
	}
	label := "dev.tasklog." + name
	path := filepath.Join(userHome, "Library", "LaunchAgents", label+".plist")
	domain := fmt.Sprintf("gui/%d", os.Getuid())
	return &Service{
		Manager:    "launchd",
		Path:       path,
		Text:       fmt.Sprintf(plistFormat, label, arguments.String(), html.EscapeString(spec.Home), html.EscapeString(spec.SearchPath)),
		probe:      []string{"launchctl", "print", domain},
		register:   [][]string{{"launchctl", "bootstrap", domain, path}},
		unregister: []string{"launchctl", "bootout", domain + "/" + label},
	}
}
