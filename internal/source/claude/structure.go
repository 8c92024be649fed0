package claude

import (
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// This file keeps frames by their structure. A frame that names a task or an agent in a way that this release
// does not know is stored without its text, and with the member unknownMember. It is counted on its run, and
// a later release may read it.

const (
	unknownMember = "unknown"
	// maxOutlineDepth and maxOutlineText bound what is kept of such a frame.
	maxOutlineDepth = 3
	maxOutlineText  = 256
)

var (
	taskMemberPattern = lazyRegexp(`(?:^|_)(?:task|agent|teammate)(?:_id|Id)s?$|[a-z](?:Task|Agent)Ids?$`)
	// wordMemberPattern matches the names of members that hold ids, words and times, and titleMemberPattern
	// those that hold a title or a path, which may have spaces.
	wordMemberPattern  = lazyRegexp(`(?i)(?:ids?|type|status|state|kind|reason|mode|name|version|timestamp|_at)$`)
	titleMemberPattern = lazyRegexp(`(?i)(?:^description|file|path)$`)
)

// namedTask returns the id in an object's first member that is named like that of a task or an agent, or "".
func namedTask(object wire.Object) string {
	for _, member := range object {
		if !taskMemberPattern().MatchString(member.Name) {
			continue
		}
		if ids := object.Texts(member.Name); len(ids) > 0 {
			return ids[0]
		}
		if id := object.Text(member.Name); id != "" {
			return id
		}
	}
	return ""
}

// mayNameTask is a quick test of a line for the members that namedTask finds. The first `own` members that are
// named like "agentId" do not count.
func mayNameTask(line []byte, own int) bool {
	for _, tail := range []string{`Id"`, `Ids"`, `_id"`, `_ids"`} {
		if wire.Contains(line, "ask", tail) || wire.Contains(line, "mate", tail) {
			return true
		}
		if wire.Count(line, "gent", tail) > own {
			return true
		}
		own = 0
	}
	return false
}

// outline returns an object with only its numbers, booleans, ids, words, title and paths, down to a few levels.
func outline(object wire.Object) wire.Object { return outlineTo(object, maxOutlineDepth) }

func outlineTo(object wire.Object, depth int) wire.Object {
	kept := wire.Object{}
	for _, member := range object {
		isObject := strings.HasPrefix(member.JSON, "{")
		isTextOrList := strings.HasPrefix(member.JSON, `"`) || object.IsArray(member.Name)
		switch {
		case isObject && depth > 1:
			kept = append(kept, wire.Member{Name: member.Name, JSON: outlineTo(object.Object(member.Name), depth-1).JSON()})
		case !isObject && (!isTextOrList || isWordOrTitle(member)):
			kept = append(kept, member)
		}
	}
	return kept
}

// isWordOrTitle reports whether a member that is a string or an array holds no conversation.
func isWordOrTitle(member wire.Member) bool {
	if len(member.JSON) > maxOutlineText || strings.Contains(member.JSON, "{") {
		return false
	}
	isWord := wordMemberPattern().MatchString(member.Name) && !strings.Contains(member.JSON, " ")
	return isWord || titleMemberPattern().MatchString(member.Name)
}

// toolsWithoutTasks have results with members such as taskId, which are not about background work.
var toolsWithoutTasks = []string{"TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TeamCreate", "TeamDelete"}

// unknownResultTask returns the task that a tool's result names, if the tool is one that could have launched or
// ended it. The tool is "" if its call was not seen. The caller has found no known meaning in the result.
func unknownResultTask(tool string, fields wire.Object) string {
	isToDoItem := slices.Contains(toolsWithoutTasks, tool) || fields.Has("updatedFields")
	isOutputOfLiveTask := fields.Has("retrieval_status")
	if isToDoItem || isOutputOfLiveTask || strings.HasPrefix(tool, "mcp__") {
		return ""
	}
	return namedTask(fields)
}

// markUnknown returns a cut frame with the member by which Read knows to count it.
func markUnknown(cut wire.Object) wire.Object { return cut.With(unknownMember, "true") }
