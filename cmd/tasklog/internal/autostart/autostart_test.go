package autostart

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// oddSpec returns a spec whose paths have the characters that service files treat specially.
func oddSpec(t *testing.T) Spec {
	folder := filepath.Join(t.TempDir(), "my tools 100%h & <more>")
	program := filepath.Join(folder, "tasklog")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(program, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return Spec{Command: []string{program, "serve", "--at-login"}, Home: folder + `/"home"\`, SearchPath: "/bin:" + folder}
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil && (os.Getenv("CI") == "" || runtime.GOOS != "linux") {
		t.Skip("there is no systemd-analyze")
	}
	home := t.TempDir()
	path := filepath.Join(home, "tasklog.service")
	if err := os.WriteFile(path, []byte(systemdUnit(oddSpec(t), home, "tasklog").Text), 0o644); err != nil {
		t.Fatal(err)
	}
	verify := exec.CommandContext(t.Context(), analyze, "--user", "verify", path)
	verify.Env = []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + home}
	// It exits 0 after most mistakes, and only names the file.
	if output, err := verify.CombinedOutput(); err != nil || strings.Contains(string(output), "tasklog.service") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestThePropertyListHoldsItsPaths(t *testing.T) {
	spec := oddSpec(t)
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
		Variables []string `xml:"dict>dict>string"`
	}
	if err := xml.Unmarshal([]byte(launchdAgent(spec, "/Users/me", "tasklog").Text), &plist); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(plist.Arguments, spec.Command) || !slices.Equal(plist.Variables, []string{spec.Home, spec.SearchPath}) {
		t.Errorf("got %q", plist)
	}
}

func TestEachHomeHasItsOwnService(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("XDG_CONFIG_HOME", "")
	usual, _ := New(Spec{Home: "/home/me/.tasklog"})
	trial, _ := New(Spec{Home: "/tmp/trial"})
	if usual.Path == trial.Path || !strings.HasPrefix(usual.Path, "/home/me/") {
		t.Errorf("the services are in %s and %s", usual.Path, trial.Path)
	}
	if _, err := New(Spec{Home: "/tmp/a\nExecStartPre=/bin/true"}); err == nil {
		t.Error("a path with a line break was accepted")
	}
}
