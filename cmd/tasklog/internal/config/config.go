// Package config reads and writes the file in TASKLOG_HOME that holds a user's choices. docs/install.md describes it.
//
// The file is read strictly, because a misspelt key must not pass for a wish to redact less.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/connect"
	"github.com/tasklog-dev/tasklog/ingest"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/notice"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/when"
)

const (
	fileName = "config.toml"
	maxBytes = 1 << 20
)

// OpencodeKey is the key in [File.Follow] for opencode's servers, and OpencodeService the entry for its own service.
const (
	OpencodeKey     = "opencode"
	OpencodeService = "service"
)

// File is the content of the file. The zero value asks for nothing.
type File struct {
	Redaction Redaction `toml:"redaction"`
	// Follow holds the folders or servers of each agent, by the agent's name in `tasklog follow`.
	Follow    map[string][]string `toml:"follow"`
	Labels    map[string]string   `toml:"labels"`
	Alerts    Alerts              `toml:"alerts"`
	Retention Retention           `toml:"retention"`
	// Team holds the variables that name an external log, for use in place of the environment's.
	Team map[string]string `toml:"team"`
}

// Redaction has the choices of the flags --redact, --omit-content and --no-redact.
type Redaction struct {
	Patterns    []string `toml:"patterns"`
	OmitContent bool     `toml:"omit_content"`
	NoRedact    bool     `toml:"no_redact"`
}

// Alerts says which notices the daemon delivers, and how.
type Alerts struct {
	On []notice.Kind `toml:"on"`
	// Statuses limits the notices of endings. If it is empty, all are delivered.
	Statuses     []tasklog.Status `toml:"statuses"`
	StalledAfter Age              `toml:"stalled_after"`
	SpentOver    uint32           `toml:"spent_over"`
	Desktop      bool             `toml:"desktop"`
	Command      string           `toml:"command"`
}

// Retention says which runs the daemon prunes by itself.
type Retention struct {
	OlderThan Age `toml:"older_than"`
}

// Age is a length of time such as "15m" or "90d", or "" for none.
type Age string

// Duration returns the age, which is 0 for none.
func (a Age) Duration() time.Duration {
	now := time.Now().UTC()
	then, err := when.Parse(string(a), now)
	if err != nil {
		return 0
	}
	return now.Sub(then)
}

// Options returns the options of a recorder that has the file's redaction and labels.
func (f *File) Options() ingest.Options {
	redaction := f.Redaction
	return ingest.Options{Labels: f.Labels, Redact: slices.Clone(redaction.Patterns), OmitContent: redaction.OmitContent, NoRedact: redaction.NoRedact}
}

// TeamSettings returns the settings of the external log that the file names, with the given home. If it names
// none, they are those of the private daemon.
func (f *File) TeamSettings(home daemon.Home) (connect.Settings, error) {
	return connect.FromVariables(func(name string) string {
		if name == "TASKLOG_HOME" {
			return string(home)
		}
		return f.Team[name]
	})
}

// Path returns the path of a home's file.
func Path(home daemon.Home) string { return home.Path(fileName) }

// Load reads a home's file. It returns the zero File and false if there is none. An error names the line.
func Load(home daemon.Home) (_ File, exists bool, _ error) {
	if home == "" {
		return File{}, false, nil
	}
	source, err := os.Open(Path(home))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return File{}, false, nil
	}
	if err != nil {
		return File{}, true, err
	}
	defer source.Close()
	text, err := io.ReadAll(io.LimitReader(frames.AsUTF8(source), maxBytes+1))
	if err != nil {
		return File{}, true, err
	}
	if len(text) > maxBytes {
		return File{}, true, fmt.Errorf("%s is larger than 1 MiB", Path(home))
	}
	file, err := parse(text)
	if err != nil {
		return File{}, true, fmt.Errorf("%s, %w", Path(home), err)
	}
	return file, true, nil
}

func parse(text []byte) (File, error) {
	var file File
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return File{}, fmt.Errorf("line %d: there is no setting %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := mistake.Position()
		return File{}, fmt.Errorf("line %d: %s", line, describe(mistake))
	}
	if err != nil {
		return File{}, err
	}
	for _, check := range []func() (string, error){file.checkRedaction, file.checkFollow, file.checkAlerts, file.checkAges, file.checkTeam} {
		if key, err := check(); err != nil {
			return File{}, fmt.Errorf("line %d: %w", lineOf(text, key), err)
		}
	}
	return file, nil
}

// describe returns the message of a mistake, without the names of Go's types.
func describe(mistake *toml.DecodeError) string {
	message := strings.TrimPrefix(mistake.Error(), "toml: ")
	if strings.HasPrefix(message, "cannot ") {
		return "the value is of the wrong kind; a list is like [\"a\"], text has quotes, and true, false and numbers have none"
	}
	return message
}
