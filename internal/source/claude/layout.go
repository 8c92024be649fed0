package claude

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
)

// A config folder is laid out like this, with S for a session's id and W for a workflow run's.
//
//	sessions/PID.json
//	projects/PROJECT/S.jsonl
//	projects/PROJECT/S/subagents/agent-ID.jsonl
//	projects/PROJECT/S/subagents/agent-ID.meta.json
//	projects/PROJECT/S/subagents/workflows/W/agent-ID.jsonl
//	projects/PROJECT/S/subagents/workflows/W/journal.jsonl
//	projects/PROJECT/S/workflows/W.json
//	projects/PROJECT/S/workflows/scripts/NAME-W.js
const (
	defaultConfigFolder = ".claude"
	projectsFolder      = "projects"
	processesFolder     = "sessions"
	subagentsFolder     = "subagents"
	scriptsFolder       = "workflows/scripts"
	transcriptExt       = ".jsonl"
)

var layout = &source.Layout{
	Name:        "claude",
	Title:       "Claude Code",
	FolderHelp:  "Claude Code's config folder, its projects folder, or the folder of one project in that",
	Variable:    "CLAUDE_CONFIG_DIR",
	DefaultHome: defaultConfigFolder,
	Roots:       []string{projectsFolder},
	IsHome:      isConfigFolder,
	Locate:      locate,
	HomeOf:      func(transcript string) string { return filepath.Join(transcript, "../../..") },
	Main:        Transcript,
	Identify:    identify,
	NewTracker:  newProcessTracker,
	// In this order, the launch of a task is seen before the files that the task wrote.
	SideFiles: []source.SideFile{
		{Pattern: "subagents/agent-*.jsonl", Dialect: Transcript},
		{Pattern: "subagents/workflows/*/agent-*.jsonl", Dialect: Transcript},
		{Pattern: "subagents/workflows/*/journal.jsonl", Dialect: Journal},
		{Pattern: "workflows/*.json", Dialect: Snapshots},
		{Pattern: scriptsFolder + "/*.js"},
	},
	Snapshots: Snapshots,
	NewLinker: newLinker,
}

// isConfigFolder reports whether a folder is a config folder that has a projects folder.
func isConfigFolder(host source.Host, folder string) bool {
	projects := filepath.Join(folder, projectsFolder)
	if !host.IsFolder(projects) {
		return false
	}
	// People keep other things under "projects" too, so a second sign is needed.
	isClaudeProject := func(entry source.File) bool { return hasProjectName(entry.Path) && isProject(host, entry.Path) }
	return filepath.Base(folder) == defaultConfigFolder ||
		slices.ContainsFunc(host.List(folder), isConfigFile) ||
		slices.ContainsFunc(host.List(projects), isClaudeProject)
}

// locate takes a config folder, a projects folder or one project's folder.
func locate(host source.Host, folder string) source.Place {
	asConfig := source.Place{Home: folder, Roots: []string{filepath.Join(folder, projectsFolder)}, Depth: 1}
	asProjects := source.Place{Home: filepath.Dir(folder), Roots: []string{folder}, Depth: 1}
	asProject := source.Place{Home: filepath.Dir(asProjects.Home), Roots: []string{folder}}
	mayBeProject := func(entry source.File) bool { return hasProjectName(entry.Path) || isProject(host, entry.Path) }
	switch {
	case isConfigFolder(host, folder):
		return asConfig
	case filepath.Base(folder) == projectsFolder:
		return asProjects
	case isProject(host, folder):
		return asProject
	case slices.ContainsFunc(host.List(folder), mayBeProject):
		return asProjects
	case hasProjectName(folder):
		return asProject
	default:
		// This is taken for a new config folder. Claude Code creates its projects folder with the first session.
		return asConfig
	}
}

// isProject reports whether a folder holds a session's transcript.
func isProject(host source.Host, folder string) bool {
	return slices.ContainsFunc(host.List(folder), func(entry source.File) bool {
		id, certain := identify(filepath.Join(folder, entry.Name))
		return certain || (id != "" && host.DialectOf(entry.Path) == Transcript)
	})
}

// isConfigFile reports whether a file has a name that occurs only in a config folder.
func isConfigFile(file source.File) bool {
	return slices.Contains([]string{".claude.json", ".credentials.json", "history.jsonl", "shell-snapshots"}, file.Name)
}

// hasProjectName reports whether a folder's name is an absolute path with dashes for its separators,
// such as -home-me-app or C--app.
func hasProjectName(folder string) bool {
	name := filepath.Base(folder)
	startsWithDrive := len(name) > 2 && name[1:3] == "--"
	return strings.HasPrefix(name, "-") || startsWithDrive
}

// identify allows a transcript any name and place, because it may have been moved or renamed. It is certain only
// of those that Claude Code gives one.
func identify(path string) (id string, certain bool) {
	id, isRows := strings.CutSuffix(filepath.Base(path), transcriptExt)
	isSideFile := strings.Contains(path, "/subagents/") && (strings.HasPrefix(id, "agent-") || id == "journal")
	if !isRows || isSideFile {
		return "", false
	}
	return id, source.IsUUID(id) && hasProjectName(filepath.Dir(path))
}
