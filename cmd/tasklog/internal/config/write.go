package config

import (
	"bytes"
	_ "embed"
	"strings"
	"text/template"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/daemon"
	"github.com/tasklog-dev/tasklog/internal/notice"
)

//go:embed config.toml.tmpl
var layoutText string

// Default returns the choices of a new installation, which follows nothing yet.
func Default() File {
	return File{
		Follow: map[string][]string{OpencodeKey: {}},
		Alerts: Alerts{
			On:           []notice.Kind{notice.Ended, notice.Waiting},
			Statuses:     []tasklog.Status{tasklog.StatusFailed},
			StalledAfter: "10m",
			SpentOver:    5_000_000,
		},
	}
}

// Text returns the file's choices as TOML, with a comment on each.
func (f *File) Text() ([]byte, error) {
	layout, err := template.New("").Funcs(template.FuncMap{"set": setting}).Parse(layoutText)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = layout.Execute(&text, f)
	return text.Bytes(), err
}

// setting returns the line of TOML that gives a key a value.
func setting(key string, value any) (string, error) {
	line, err := toml.Marshal(map[string]any{key: value})
	return strings.TrimSpace(string(line)), err
}

// Save replaces a home's file. It fails if the result could not be loaded.
func (f *File) Save(home daemon.Home) error {
	text, err := f.Text()
	if err != nil {
		return err
	}
	if _, err := parse(text); err != nil {
		return err
	}
	return renameio.WriteFile(Path(home), text, 0o600, renameio.WithTempDir(string(home)), renameio.WithStaticPermissions(0o600))
}
