package open

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
	"github.com/tasklog-dev/tasklog/internal/store/stored"
)

// This file says in code what frame.schema.json says. A test holds the two to the same verdicts.

const (
	// maxElements is the most entries in an inventory, and the most phases or agents in one frame.
	maxElements = 10_000
	// maxInteger is the largest integer that every JSON library reads exactly.
	maxInteger = 1<<53 - 1
	// The bounds of lost_after_ms are a second and 30 days.
	minLostAfterMS = 1000
	maxLostAfterMS = 30 * 24 * 60 * 60 * 1000
)

// reservedSources names the agents that tasklog reads by itself. The list never grows, because a program that
// has chosen a name must keep working.
var reservedSources = []string{"claude-code", "codex", "exec", "lich", "opencode"}

var agentStates = []tasklog.AgentState{
	tasklog.AgentQueued, tasklog.AgentRunning, tasklog.AgentDone, tasklog.AgentFailed, tasklog.AgentStopped, tasklog.AgentEnded,
}

var timePattern = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:[0-5]\d(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// field is the rule for one member of an object. A member that is null counts as absent.
type field struct {
	name     string
	check    rule
	required bool
}

// rule returns what is wrong with a value, or nil. An error never quotes the value, because it is stored
// with the refusal and is not redacted.
type rule func(value gjson.Result) error

var (
	// runFields name the run of a frame.
	runFields = []field{
		{name: "source", check: checkSource, required: true},
		{name: "session", check: checkName, required: true},
	}
	// patchFields say something of the frame's task.
	patchFields = []field{
		{name: "status", check: word(tasklog.Statuses())},
		{name: "title", check: checkText},
		{name: "kind", check: word(tasklog.Kinds())},
		{name: "parent", check: orEmpty(checkName)},
		{name: "activity", check: checkText},
		{name: "command", check: checkText},
		{name: "prompt", check: checkText},
		{name: "model", check: checkText},
		{name: "summary", check: checkText},
		{name: "error", check: checkText},
		{name: "exit_code", check: integer(-maxInteger, maxInteger)},
		{name: "usage", check: object(usageFields)},
		{name: "spent", check: object(spentFields)},
		{name: "workflow", check: object(workflowFields)},
		{name: "background", check: checkBool},
	}
	frameFields = slices.Concat([]field{{name: "tasklog", check: checkVersion, required: true}}, runFields, []field{
		{name: "id", check: checkName},
		{name: "time", check: checkTime},
		{name: "task", check: checkName},
		{name: "live", check: array(checkName)},
		{name: "close", check: checkBool},
		{name: "lost_after_ms", check: integer(minLostAfterMS, maxLostAfterMS)},
	}, patchFields)

	usageFields = []field{
		{name: "tokens", check: checkCount},
		{name: "tool_uses", check: checkCount},
		{name: "duration_ms", check: checkCount},
	}
	spentFields = []field{
		{name: "input", check: checkCount},
		{name: "output", check: checkCount},
		{name: "cache_read", check: checkCount},
		{name: "cache_write", check: checkCount},
	}
	workflowFields = []field{
		{name: "name", check: checkText},
		{name: "phases", check: array(object(phaseFields))},
		{name: "agents", check: array(object(agentFields))},
	}
	phaseFields = []field{
		{name: "index", check: checkCount, required: true},
		{name: "title", check: checkText},
	}
	agentFields = []field{
		{name: "index", check: checkCount, required: true},
		{name: "phase", check: checkCount},
		{name: "label", check: checkText},
		{name: "model", check: checkText},
		{name: "state", check: orEmpty(word(agentStates))}, // A tasklog.Agent without a state has an empty one.
		{name: "attempt", check: checkCount},
		{name: "tokens", check: checkCount},
		{name: "tool_calls", check: checkCount},
		{name: "duration_ms", check: checkCount},
		{name: "queued_at", check: checkTime},
		{name: "started_at", check: checkTime},
		{name: "last_tool", check: checkText},
		{name: "prompt_preview", check: checkText},
		{name: "result_preview", check: checkText},
		{name: "error", check: checkText},
		{name: "cached", check: checkBool},
	}

	checkCount = integer(0, maxInteger)
)

// Check returns the first thing that is wrong with a frame, or nil. The message starts with the path of the
// field, as in "workflow.agents[0].state must be …".
func Check(frame wire.Object) error {
	if err := checkMembers(frame, frameFields); err != nil {
		return err
	}
	if frame.Has("task") {
		return nil
	}
	for _, field := range patchFields {
		if frame.Has(field.name) {
			return fmt.Errorf("task is required with %s", field.name)
		}
	}
	return nil
}

// fieldError is a problem with the value at a path.
type fieldError struct {
	path    string
	problem error
}

func (e *fieldError) Error() string { return e.path + " " + e.problem.Error() }

// at returns err as a problem of the member or the element that a step leads to, such as "usage" or "[2]".
func at(step string, err error) error {
	inner, isNested := errors.AsType[*fieldError](err)
	switch {
	case !isNested:
		return &fieldError{path: step, problem: err}
	case strings.HasPrefix(inner.path, "["):
		return &fieldError{path: step + inner.path, problem: inner.problem}
	default:
		return &fieldError{path: step + "." + inner.path, problem: inner.problem}
	}
}

func checkMembers(members wire.Object, fields []field) error {
	for _, field := range fields {
		if err := checkMember(members, field); err != nil {
			return at(field.name, err)
		}
	}
	return nil
}

func checkMember(members wire.Object, field field) error {
	isField := func(member wire.Member) bool { return member.Name == field.name }
	first := slices.IndexFunc(members, isField)
	switch {
	case first >= 0 && slices.ContainsFunc(members[first+1:], isField):
		return errors.New("is given twice") // JSON libraries differ on which of the two counts.
	case members.Has(field.name):
		return field.check(gjson.Parse(members[first].JSON))
	case field.required:
		return errors.New("is required")
	default:
		return nil
	}
}

func object(fields []field) rule {
	return func(value gjson.Result) error {
		if !value.IsObject() {
			return errors.New("must be an object")
		}
		return checkMembers(wire.Split([]byte(value.Raw)), fields)
	}
}

func array(checkElement rule) rule {
	return func(value gjson.Result) error {
		if !value.IsArray() {
			return errors.New("must be an array")
		}
		index := 0
		for _, element := range value.ForEach {
			if index == maxElements {
				return fmt.Errorf("must have at most %d elements", maxElements)
			}
			if err := checkElement(element); err != nil {
				return at(fmt.Sprintf("[%d]", index), err)
			}
			index++
		}
		return nil
	}
}

func word[Word ~string](words []Word) rule {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return func(value gjson.Result) error {
		if !slices.Contains(texts, value.Str) {
			return fmt.Errorf("must be one of %s", strings.Join(texts, ", "))
		}
		return nil
	}
}

func integer(least, most int64) rule {
	return func(value gjson.Result) error {
		switch {
		case value.Type != gjson.Number || value.Num != math.Trunc(value.Num):
			return errors.New("must be an integer")
		case value.Num < float64(least):
			return fmt.Errorf("must be at least %d", least)
		case value.Num > float64(most):
			return fmt.Errorf("must be at most %d", most)
		default:
			return nil
		}
	}
}

func orEmpty(check rule) rule {
	return func(value gjson.Result) error {
		if value.Raw == `""` {
			return nil
		}
		return check(value)
	}
}

func checkVersion(value gjson.Result) error {
	if value.Num != 1 {
		return errors.New("must be the number 1, which is the only version that this release reads")
	}
	return nil
}

func checkSource(value gjson.Result) error {
	switch {
	case !source.IsValidName(tasklog.Source(value.Str)):
		return errors.New("must be a string that matches " + source.NamePattern)
	case slices.Contains(reservedSources, value.Str):
		return fmt.Errorf("must be a name of your own; %s are taken", strings.Join(reservedSources, ", "))
	default:
		return nil
	}
}

// checkName checks the id of a session, a task or a frame.
func checkName(value gjson.Result) error {
	isControl := func(r rune) bool { return r < ' ' || r == 0x7f }
	switch {
	case value.Str == "":
		return errors.New("must be a string that is not empty")
	case len(value.Str) > stored.MaxID:
		return fmt.Errorf("must be at most %d bytes", stored.MaxID)
	case strings.ContainsFunc(value.Str, isControl):
		return errors.New("must have no control characters")
	default:
		return nil
	}
}

func checkTime(value gjson.Result) error {
	_, err := time.Parse(time.RFC3339, strings.ToUpper(value.Str))
	if err != nil || !timePattern.MatchString(value.Str) {
		return errors.New("must be an RFC 3339 time with a zone, such as 2026-01-02T03:04:05Z")
	}
	return nil
}

func checkText(value gjson.Result) error {
	if value.Type != gjson.String {
		return errors.New("must be a string")
	}
	return nil
}

func checkBool(value gjson.Result) error {
	if !value.IsBool() {
		return errors.New("must be true or false")
	}
	return nil
}
