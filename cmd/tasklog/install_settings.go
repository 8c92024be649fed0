package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/resident"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/followers"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
)

// oldSuffix marks the copy of a settings file that `install` has replaced.
const oldSuffix = ".old"

// settingsPlan is what `install` does to the settings file.
type settingsPlan struct {
	home     daemon.Home
	settings config.File
	// existed is true if there was a file, and changed if the settings are not those in it.
	existed, changed bool
}

// planSettings returns the home's settings with what this call of `install` adds to them. It takes nothing away.
func planSettings(home daemon.Home, record ingest.Options) (*settingsPlan, error) {
	settings, existed, err := config.Load(home)
	if err != nil {
		return nil, err
	}
	before, err := settings.Text()
	if err != nil {
		return nil, err
	}
	if !existed {
		settings = config.Default()
		settings.Alerts.Desktop = resident.CanNotifyDesktop()
	}
	addRecordOptions(&settings, record)
	for _, layout := range registry.Layouts() {
		if err := addFolder(&settings, layout); err != nil {
			return nil, err
		}
	}
	if strings.TrimSpace(os.Getenv("TASKLOG_URL")) != "" {
		settings.Team = connect.PortableVariables()
	}
	after, err := settings.Text()
	return &settingsPlan{home: home, settings: settings, existed: existed, changed: !bytes.Equal(before, after)}, err
}

// addRecordOptions adds the flags and variables of a recorder to the settings. The options hold those of the file too.
func addRecordOptions(settings *config.File, record ingest.Options) {
	redaction := &settings.Redaction
	redaction.OmitContent = record.OmitContent
	redaction.NoRedact = record.NoRedact
	for _, pattern := range record.Redact {
		if !slices.Contains(redaction.Patterns, pattern) {
			redaction.Patterns = append(redaction.Patterns, pattern)
		}
	}
	if settings.Labels == nil {
		settings.Labels = map[string]string{}
	}
	maps.Copy(settings.Labels, record.Labels)
}

// addFolder adds an agent's folder to the settings, if they do not mention the agent or the environment names
// a folder that they lack. A folder that does not exist yet is added too, for an agent that is installed later.
func addFolder(settings *config.File, layout *source.Layout) error {
	folders, isMentioned := settings.Follow[layout.Name]
	isSwitchedOff := isMentioned && len(folders) == 0
	isInEnvironment := os.Getenv(layout.Variable) != ""
	mayAdd := !isMentioned || isInEnvironment
	if isSwitchedOff || !mayAdd {
		return nil
	}
	folder, err := followers.AgentHome(layout)
	if err != nil {
		return err
	}
	if slices.Contains(resident.Targets(*settings), resident.Target{Source: layout.Main.Source, Place: folder}) {
		return nil
	}
	if settings.Follow == nil {
		settings.Follow = map[string][]string{}
	}
	settings.Follow[layout.Name] = append(folders, folder)
	return nil
}

// save writes the settings if they have changed. A file that it replaces may have the user's comments, and is kept.
func (p *settingsPlan) save() error {
	if err := p.home.Prepare(); err != nil {
		return err
	}
	if !p.changed {
		return nil
	}
	if p.existed {
		old, err := os.ReadFile(config.Path(p.home))
		if err != nil {
			return err
		}
		if err := os.WriteFile(config.Path(p.home)+oldSuffix, old, 0o600); err != nil {
			return err
		}
	}
	return p.settings.Save(p.home)
}

func (p *settingsPlan) describe() string {
	path := config.Path(p.home)
	switch {
	case !p.existed:
		return path
	case p.changed:
		return fmt.Sprintf("%s, written anew; the earlier file is %s", path, filepath.Base(path)+oldSuffix)
	default:
		return path + ", unchanged"
	}
}
