package claude

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	metaFileSuffix = ".meta.json"
	// maxScriptSize is the size of the largest workflow script that is searched for its phases.
	maxScriptSize = 1 << 20
)

// linker is the [source.Linker] of one session.
type linker struct {
	host source.Host
	// folder holds the session's side files.
	folder string
	// sessionOfTask maps a task's id to the session id under which the task is recorded, and taskOfWorkflow maps
	// a workflow run's id to its latest task. Both are gathered from all the transcripts.
	sessionOfTask, taskOfWorkflow map[string]string
	// launches is gathered in the same way. workflowAgents is keyed by the name of the transcript.
	launches       map[string][]workflowLaunch
	workflowAgents map[string]workflowAgent
	// subagentByCall holds what the meta files say, and isMetaRead the names of those that have been read.
	subagentByCall map[string]string
	isMetaRead     map[string]bool
	// transcripts holds the selector of each transcript, by the file's name.
	transcripts map[string]*transcriptSelector
	// asking is the call to which a permission prompt was last put down.
	asking openCall
}

func newLinker(host source.Host, folder string) source.Linker {
	return &linker{
		host:           host,
		folder:         folder,
		sessionOfTask:  map[string]string{},
		taskOfWorkflow: map[string]string{},
		launches:       map[string][]workflowLaunch{},
		workflowAgents: map[string]workflowAgent{},
		subagentByCall: map[string]string{},
		isMetaRead:     map[string]bool{},
		transcripts:    map[string]*transcriptSelector{},
	}
}

func (l *linker) Prepare(file source.File, selector source.Selector, atStart bool) (ready bool) {
	switch selector := selector.(type) {
	case *journalSelector:
		return l.prepareJournal(file, selector, atStart)
	case *transcriptSelector:
		l.prepareTranscript(file, selector, atStart)
	}
	return true
}

// prepareJournal makes a journal wait until a transcript has shown the launch of its workflow.
func (l *linker) prepareJournal(file source.File, journal *journalSelector, atStart bool) (ready bool) {
	journal.Run = filepath.Base(filepath.Dir(file.Name))
	journal.Task = l.taskOfWorkflow[journal.Run]
	if journal.Task == "" {
		return false
	}
	if atStart {
		journal.Session = l.sessionOfTask[journal.Task]
		journal.Phases = l.declaredPhases(journal.Run)
	}
	return true
}

func (l *linker) prepareTranscript(file source.File, transcript *transcriptSelector, atStart bool) {
	transcript.SubagentOfCall = l.subagentOfCall
	l.transcripts[file.Name] = transcript
	isMain := file.Name == ""
	if isMain {
		return
	}
	transcript.Agent = strings.TrimPrefix(strings.TrimSuffix(filepath.Base(file.Name), transcriptExt), "agent-")
	transcript.InWorkflow = !isOfSubagent(file)
	if atStart && isOfSubagent(file) {
		transcript.Session = l.sessionOfTask[transcript.Agent]
	}
}

// isOfSubagent reports whether a transcript is a subagent's, and not that of the session or of a workflow's agent.
func isOfSubagent(transcript source.File) bool {
	return filepath.Dir(transcript.Name) == subagentsFolder
}

// Collect takes the tasks and workflows that a transcript has launched. A task keeps its first session.
func (l *linker) Collect(file source.File, selector source.Selector) source.Kept {
	transcript, isTranscript := selector.(*transcriptSelector)
	if !isTranscript {
		return source.Kept{}
	}
	for task, session := range transcript.SessionByTask {
		if l.sessionOfTask[task] == "" {
			l.sessionOfTask[task] = session
		}
	}
	maps.Copy(l.taskOfWorkflow, transcript.Workflows)
	maps.Copy(l.launches, transcript.Launches)
	if transcript.InWorkflow {
		l.workflowAgents[file.Name] = workflowAgent{run: filepath.Base(filepath.Dir(file.Name)), meter: &transcript.Meter}
	}
	if !isOfSubagent(file) {
		return source.Kept{}
	}
	return transcript.lastCallSnapshot()
}

func (l *linker) Snapshot(finalFile wire.Object) source.Kept { return finalFileSnapshot(finalFile) }

func (l *linker) SessionOf(task string) string { return l.sessionOfTask[task] }

// declaredPhases returns the phases that a workflow's script declares. If it returns none, each phase is
// learned from the journal when the workflow reaches it.
func (l *linker) declaredPhases(run string) []string {
	for _, script := range l.host.List(filepath.Join(l.folder, scriptsFolder)) {
		if strings.HasSuffix(script.Name, run+".js") {
			return DeclaredPhases(string(l.host.ReadFile(script.Path, maxScriptSize)))
		}
	}
	return nil
}

// subagentOfCall returns the subagent that a call launched, or "" if the meta files do not tell. They are read
// only on demand, because a transcript lacks the id only if the call gave an error.
func (l *linker) subagentOfCall(call string) string {
	if subagent := l.subagentByCall[call]; subagent != "" {
		return subagent
	}
	for _, file := range l.host.List(filepath.Join(l.folder, subagentsFolder)) {
		name, isMeta := strings.CutSuffix(file.Name, metaFileSuffix)
		if !isMeta || l.isMetaRead[name] {
			continue
		}
		// If the file cannot be read, the selector counts the call's error as not understood.
		if launchedBy := wire.Peek(l.host.ReadFile(file.Path, frames.MaxSize), "toolUseId"); launchedBy != "" {
			l.subagentByCall[launchedBy] = strings.TrimPrefix(name, "agent-")
			l.isMetaRead[name] = true
		}
	}
	return l.subagentByCall[call]
}
