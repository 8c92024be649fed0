package autostart

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The daemon exits 0 when it is told to stop, when its home is gone and when another one is serving, so only a
// crash restarts it. Without a limit on starts, it also comes back once a full disk has room again.
const unitFormat = `[Unit]
Description=tasklog: a log of what coding agents run in the background
StartLimitIntervalSec=0

[Service]
ExecStart=%s
Environment=%s %s
Restart=on-failure
RestartSec=5

[Install]
WantedBy=default.target
`

var unitEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")

func quoteForUnit(word string) string { return `"` + unitEscaper.Replace(word) + `"` }

func systemdUnit(spec Spec, userHome, name string) *Service {
	var words []string
	for _, word := range spec.Command {
		words = append(words, quoteForUnit(word))
	}
	unit := name + ".service"
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(userHome, ".config"))
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	return &Service{
		Manager:      "systemd",
		Path:         filepath.Join(configHome, "systemd", "user", unit),
		Text:         fmt.Sprintf(unitFormat, strings.Join(words, " "), quoteForUnit("TASKLOG_HOME="+spec.Home), quoteForUnit("PATH="+spec.SearchPath)),
		probe:        systemctl("show-environment"),
		register:     [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", unit)},
		unregister:   systemctl("disable", "--now", unit),
		afterRemoval: systemctl("daemon-reload"),
	}
}
