package claude

import (
	"slices"

	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file selects from the rows that are neither prompts nor tool results.

const forkedSkillTag = "forked-skill-launch"

// rowsWithoutNews are the types of rows that name an agent only as the one that they belong to.
var rowsWithoutNews = []string{"progress", "call-started", "tools-used", "content-replacement", "fork-context-ref"}

// keepAttachment handles a row of the type "attachment".
func (s *transcriptSelector) keepAttachment(row wire.Object) []source.Kept {
	attachment := row.Object("attachment")
	switch attachment.Text("type") {
	case "queued_command":
		keep, _ := s.keepDelivery(row, attachment, plainText(attachment, "prompt"))
		return keep
	case "hook_additional_context":
		return s.keepHookContext(attachment)
	case "team_context":
		return nil
	case "task_status": // Compaction restates each task.
		task := attachment.Text("taskId")
		if task == "" || attachment.Text("taskType") == teammateType {
			return nil
		}
		s.assignSession(task, row, attachment.Text("outputFilePath"))
		cut := attachment.Pick("type", "taskId", "taskType", "description", "status", "outputFilePath")
		return []source.Kept{{Task: task, Cut: s.cutRow(row).With("attachment", cut.JSON())}}
	}
	task := namedTask(attachment)
	if task == "" || task == row.Text("agentId") {
		return nil
	}
	cut := s.cutRow(row).With("attachment", outline(attachment).JSON())
	return []source.Kept{{Task: task, Cut: markUnknown(cut)}}
}

// keepOtherRow keeps the launch of a skill that the user typed, and any row of an unknown kind that names a task.
func (s *transcriptSelector) keepOtherRow(row wire.Object) []source.Kept {
	if row.Text("subtype") == "local_command" {
		return s.keepTypedSkill(row)
	}
	others := row
	if s.Agent != "" || row.True("isSidechain") {
		others = row.Without("agentId")
	}
	task := namedTask(others)
	if task == "" || slices.Contains(rowsWithoutNews, row.Text("type")) {
		return nil
	}
	return []source.Kept{{Task: task, Cut: markUnknown(outline(row))}}
}

// keepTypedSkill keeps the launch in a row of the subtype "local_command", if it has one. It is stored in the
// form that the Skill tool's receipt has.
func (s *transcriptSelector) keepTypedSkill(row wire.Object) []source.Kept {
	content := row.Text("content")
	// What a command printed is inside its own element, and may quote anything.
	_, trailer, hasOutput := cutLast(content, "</local-command-stdout>")
	if !hasOutput {
		trailer = content
	}
	text := wire.Element(trailer, forkedSkillTag)
	if text == "" {
		return nil
	}
	launch, _ := wire.Parse([]byte(text))
	task := launch.Text("agentId")
	if task == "" {
		return []source.Kept{{Cut: markUnknown(s.cutRow(row).With("launch", outline(launch).JSON()))}}
	}
	s.assignLaunchSession(task, row, "")
	receipt := launch.Pick("agentId", "description").With("status", wire.Quote(forkedStatus)).With("background", "true")
	return []source.Kept{{Task: task, Cut: s.cutRow(row).With("toolUseResult", receipt.JSON())}}
}

// readTaskStatus returns what compaction says of a task. It knows that a task is over, but not since when, so
// the task's own notification is preferred.
func readTaskStatus(facts *source.Facts, task string, attachment wire.Object) {
	word := attachment.Text("status")
	update := source.Update{
		Task:       task,
		Signal:     source.Progress,
		Background: true,
		Title:      attachment.Text("description"),
		OutputFile: attachment.Text("outputFilePath"),
	}
	setType(&update, attachment.Text("taskType"))
	status := statusByWord[word]
	if status.Finished() {
		update.Signal = source.End
		update.Status = status
		update.NativeStatus = word
		update.Tentative = true
		update.IfKnown = true
		update.Background = false
	}
	facts.NotUnderstood = status == ""
	if status != "" {
		facts.Updates = []source.Update{update}
	}
}
