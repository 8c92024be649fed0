package config_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/tasklog-dev/tasklog/cmd/tasklog/internal/config"
	"github.com/tasklog-dev/tasklog/internal/daemon"
)

func load(t *testing.T, text string) (config.File, error) {
	t.Helper()
	home := daemon.Home(t.TempDir())
	if err := os.WriteFile(config.Path(home), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, _, err := config.Load(home)
	return file, err
}

func TestAFileHoldsAnyChoicesHoweverItIsSaved(t *testing.T) {
	want := config.Default()
	want.Redaction = config.Redaction{Patterns: []string{`it's "\d+"`, "a\nb"}, OmitContent: true}
	want.Follow["claude"] = []string{"/home/o'brien/.claude", "~/work"}
	want.Labels = map[string]string{"odd key.x": "]\n[redaction]"}
	want.Alerts.Command = `printf '%s\n' "$TASKLOG_NOTICE" # all`
	want.Retention.OlderThan = "90d"
	want.Team = map[string]string{"TASKLOG_URL": "nats://nats-1", "TASKLOG_PASSWORD": `'"\`}
	text, err := want.Text()
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(text))
	for _, saved := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"), utf16} {
		got, err := load(t, saved)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%v (-saved +loaded):\n%s", err, diff)
		}
	}
	if age := want.Retention.OlderThan.Duration(); age != 90*24*time.Hour {
		t.Errorf("90d is %v", age)
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[redaction]\nomit_contnet = true":               `no setting "redaction.omit_contnet"`,
		"\n[redact]\nomit_content = true":                `no setting "redact"`,
		"[redaction]\nomit_content = 'yes'":              "wrong kind",
		"[redaction]\nomit_content = yes":                "",
		"[redaction]\npatterns = 'x'":                    "wrong kind",
		"[redaction]\npatterns = ['(']":                  "missing closing )",
		"[redaction]\npatterns = [\"\\d\"]":              "",
		"[redaction]\n[redaction]":                       "",
		"alerts.desktop = true\nalerts.desktop = false":  "",
		"[labels]\nomit_content = 'true'":                "belongs under [redaction]",
		"[team]\nomit_content = true":                    "wrong kind",
		"[follow]\ncluade = []":                          "claude, codex and opencode",
		"[follow]\nclaude = ['.claude']":                 "must start with /",
		"[alerts]\non = ['failed']":                      "not ended, waiting",
		"[alerts]\non = ['spent']":                       "needs spent_over",
		"[alerts]\nstatuses = ['running']":               "not completed",
		"[alerts]\nspent_over = -1":                      "",
		"[retention]\nolder_than = '0d'":                 "length of time",
		"[retention]\nolder_than = 90":                   "",
		"[retention]\nolder_than = '2026-01-01'":         "length of time",
		"[team]\nTASKLOG_USER = 'me'":                    "needs TASKLOG_URL",
		"[team]\nTASKLOG_URL = 'http://me:hunter2@host'": "not an address",
	} {
		_, err := load(t, text+"\n")
		if err == nil || !strings.Contains(err.Error(), "config.toml, line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		} else if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "config.File") {
			t.Errorf("%q says too much: %v", text, err)
		}
	}
}
