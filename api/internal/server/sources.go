package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api/internal/index"
	"github.com/tasklog-dev/tasklog/internal/protocol"
	"github.com/tasklog-dev/tasklog/internal/source"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
)

// maxNamedSources is the most sources that a message names in one list.
const maxNamedSources = 20

func (s *service) listSources(ctx context.Context, request protocol.SourcesRequest) (protocol.SourceList, error) {
	idx, _, err := s.awaitCaughtUp(ctx)
	if err != nil {
		return protocol.SourceList{}, err
	}
	return idx.Sources(request)
}

// sourceCheck decides what to do about the sources that a filter names and the log lacks.
//
// A built-in source is always accepted. Any other is most likely misspelt, so it is refused, unless the caller
// waits for what is yet to come. Even then a name that no source can have is refused.
type sourceCheck struct {
	wanted []tasklog.Source
	awaits bool
	// behind is how many events the index lacks, any of which could bring a source.
	behind uint64
}

// run returns an error if a source is refused, and otherwise a note, which is empty if the log has every source.
// Both name the sources that the log has.
func (c sourceCheck) run(idx *index.Index) (note string, err error) {
	absent := idx.AbsentSources(c.wanted)
	if len(absent) == 0 && canAllAppear(c.wanted) {
		return "", nil
	}
	present := describeSources(idx)
	if c.behind > 0 {
		present += fmt.Sprintf(", but the views are %s behind the log", textfmt.Count(c.behind, "event"))
	}
	if i := slices.IndexFunc(c.wanted, isInvalidName); i >= 0 {
		return "", protocol.ErrInvalid.Withf("%.40q is not a source, whose name must match %s; the log has %s", c.wanted[i], source.NamePattern, present)
	}
	unknown := slices.DeleteFunc(slices.Clone(absent), registry.IsBuiltIn)
	if len(unknown) > 0 && !c.awaits {
		return "", protocol.ErrInvalid.Withf("the log has nothing from %s; it has %s", nameSources(unknown, len(unknown)), present)
	}
	return fmt.Sprintf("the log has nothing from %s yet; it has %s", nameSources(absent, len(absent)), present), nil
}

func isInvalidName(name tasklog.Source) bool { return !source.IsValidName(name) }

// canAllAppear is false for names that a sourceCheck always refuses, so that a long poll need not wait first.
func canAllAppear(names []tasklog.Source) bool { return !slices.ContainsFunc(names, isInvalidName) }

// describeSources names the log's sources, from the one with the most tasks.
func describeSources(idx *index.Index) string {
	list, _ := idx.Sources(protocol.SourcesRequest{Limit: maxNamedSources}) // only a negative limit fails
	if list.Total == 0 {
		return "no sources"
	}
	names := make([]tasklog.Source, len(list.Sources))
	for i, counted := range list.Sources {
		names[i] = counted.Name
	}
	return nameSources(names, list.Total)
}

// nameSources lists the first few of total sources, as in `the sources "etl", "exec" and 3 more`.
func nameSources(names []tasklog.Source, total int) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNamedSources)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	text := strings.Join(quoted, ", ")
	switch {
	case total == 1:
		return "the source " + text
	case total > len(quoted):
		return fmt.Sprintf("the sources %s and %d more", text, total-len(quoted))
	}
	return "the sources " + text
}
