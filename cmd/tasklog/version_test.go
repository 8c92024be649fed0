package main

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheVersionNamesAReleaseOrACommit(t *testing.T) {
	const notArchived = "$Format"
	devel := &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}
	inClone := &debug.BuildInfo{Main: devel.Main, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: strings.Repeat("ab", 20)}, {Key: "vcs.modified", Value: "true"},
	}}
	for want, got := range map[string]string{
		"1.2.0":              versionOf("1.2.0", inClone, notArchived),
		"v1.3.0":             versionOf("", &debug.BuildInfo{Main: debug.Module{Version: "v1.3.0"}}, notArchived),
		"abababababab+dirty": versionOf("", inClone, notArchived),
		"701249e":            versionOf("", devel, "701249e"),
		nextVersion + "-dev": versionOf("", nil, notArchived),
	} {
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
