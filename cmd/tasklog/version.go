package main

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// nextVersion is the release that this source leads to. It heads CHANGELOG.md.
const nextVersion = "0.2.0"

// releaseVersion is set by the linker in a release.
var releaseVersion string

// archivedCommit becomes the commit when `git archive` exports this file; see .gitattributes.
const archivedCommit = "$Format:%h$"

// version returns the release or else the commit from which this program was built. If nothing recorded either, as
// with -buildvcs=false, it names the next release.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return versionOf(releaseVersion, info, archivedCommit)
}

func versionOf(release string, info *debug.BuildInfo, archived string) string {
	if release != "" {
		return release
	}
	settings := map[string]string{}
	if info != nil {
		// In a clone, Go derives this from the tags and the commit.
		if module := info.Main.Version; module != "" && module != "(devel)" {
			return module
		}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
	}
	commit := fmt.Sprintf("%.12s", settings["vcs.revision"])
	isFromArchive := !strings.HasPrefix(archived, "$")
	switch {
	case commit != "" && settings["vcs.modified"] == "true":
		return commit + "+dirty"
	case commit != "":
		return commit
	case isFromArchive:
		return archived
	}
	return nextVersion + "-dev"
}
