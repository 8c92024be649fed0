package fold

import (
	"cmp"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// This file gives a task what its launch and its runs say of where it came from.

// maxPromptBytes is where a prompt is cut. A view is stored again at every change, and the frame has all of it.
const maxPromptBytes = 4096

// inheritFrom takes from a run what the task does not know yet, and reports whether that was anything.
// The first value stands, so a task keeps the branch that its run had at the launch.
func (t *foldedTask) inheritFrom(run *foldedRun) (changed bool) {
	task, from := &t.view, &run.view
	for _, field := range []struct{ own, inherited *string }{
		{&task.Folder, &from.Folder}, {&task.Host, &from.Host}, {&task.User, &from.User},
		{&task.Commit, &from.Commit}, {&task.Branch, &from.Branch},
		{&task.AgentVersion, &from.AgentVersion}, {&task.RunModel, &from.Model},
	} {
		if *field.own == "" && *field.inherited != "" {
			*field.own = *field.inherited
			changed = true
		}
	}
	for key, value := range from.Labels {
		if own, has := task.Labels[key]; !has || (own != value && task.Run == from.ID) {
			task.Labels = mergeMaps(task.Labels, map[string]string{key: value})
			changed = true
		}
	}
	return changed
}

// passOnOrigin gives a run's tasks what has just become known of the run.
func (s *Session) passOnOrigin(run *foldedRun) {
	for _, task := range run.tasks {
		if task.inheritFrom(run) {
			s.touch(task)
		}
	}
}

// mergePrompt keeps the prompt that began a life. That of the first life is the task's.
func (t *foldedTask) mergePrompt(life *foldedLife, update *source.Update) {
	if update.Prompt == "" {
		return
	}
	prompt := textfmt.Head(update.Prompt, maxPromptBytes)
	if life == t.state.Lives[0] && !update.Resumes {
		t.view.Prompt = cmp.Or(t.view.Prompt, prompt)
	} else {
		life.ResumePrompt = cmp.Or(life.ResumePrompt, prompt)
	}
}
