package httpapi

import (
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tasklog-dev/tasklog"
)

// This file lists the values of the views' words in the OpenAPI document, so that generated clients are typed.
// It works on the finished document, because the root package cannot import huma to describe its own types.

// enums holds the values of each type that has a fixed set of them. A source is not one: any program may name its own.
var enums = map[reflect.Type][]any{
	reflect.TypeFor[tasklog.Status]():   jsonValues(tasklog.Statuses()...),
	reflect.TypeFor[tasklog.Kind]():     jsonValues(tasklog.Kinds()...),
	reflect.TypeFor[tasklog.Grouping](): jsonValues(tasklog.Groupings()...),
	reflect.TypeFor[tasklog.EndCause](): jsonValues(
		tasklog.EndReported, tasklog.EndDropped, tasklog.EndRunClosed, tasklog.EndRunLost, tasklog.EndOrphaned),
	reflect.TypeFor[tasklog.ChangeType](): jsonValues(
		tasklog.ChangeTask, tasklog.ChangeRemoved, tasklog.ChangeReset, tasklog.ChangeSynced),
	reflect.TypeFor[tasklog.RunStatus](): jsonValues(tasklog.RunOpen, tasklog.RunClosed, tasklog.RunLost),
	reflect.TypeFor[tasklog.PhaseState](): jsonValues(
		tasklog.PhasePending, tasklog.PhaseRunning, tasklog.PhaseDone, tasklog.PhaseFailed, tasklog.PhaseEnded, tasklog.PhaseSkipped),
	reflect.TypeFor[tasklog.AgentState](): jsonValues(
		tasklog.AgentQueued, tasklog.AgentRunning, tasklog.AgentDone, tasklog.AgentFailed, tasklog.AgentStopped, tasklog.AgentEnded),
}

func jsonValues[T ~string](words ...T) []any {
	values := make([]any, len(words))
	for i, word := range words {
		values[i] = string(word)
	}
	return values
}

// listEnums must be called after every route has been added.
func listEnums(document *huma.OpenAPI) {
	schemas := document.Components.Schemas
	for name, schema := range schemas.Map() {
		of := schemas.TypeFromRef("#/components/schemas/" + name)
		if of == nil || of.Kind() != reflect.Struct {
			continue
		}
		for _, field := range reflect.VisibleFields(of) {
			member, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			property := schema.Properties[member]
			values := enums[field.Type]
			if property != nil && values != nil {
				property.Enum = values
			}
		}
	}
	for path, item := range document.Paths {
		if item.Get != nil {
			listParameterEnums(path, item.Get.Parameters)
		}
	}
}

// listParameterEnums gives the parameters new schemas. huma goes on checking requests against the old ones, which
// allow several values with commas between them.
func listParameterEnums(path string, parameters []*huma.Param) {
	types := map[string]reflect.Type{"status": reflect.TypeFor[tasklog.Status](), "kind": reflect.TypeFor[tasklog.Kind]()}
	if path == "/v1/runs" {
		types["status"] = reflect.TypeFor[tasklog.RunStatus]()
	}
	for _, parameter := range parameters {
		if values := enums[types[parameter.Name]]; values != nil {
			parameter.Schema = &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString, Enum: values}}
		}
	}
}
