package index

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/protocol"
)

// class holds the fields of a row that most filters use. There are few distinct classes, so the table
// counts the rows of each, and most lists get their totals without a scan.
type class struct {
	status, kind code
	// hidden is true for a task that a list leaves out by default.
	hidden bool
	// copy and duplicate are set only by row.effectiveClass. A duplicate is a copy that says nothing of its own,
	// so it is listed only by its id.
	copy, duplicate bool
}

func classOf(view *tasklog.Task) class {
	return class{
		status: codeOf(allStatuses, view.Status),
		kind:   codeOf(allKinds, view.Kind),
		hidden: !view.Background || view.Ambient,
	}
}

// classCounts counts rows by their effective class.
type classCounts map[class]int

// originals counts the rows that are not copies.
func (counts classCounts) originals() int {
	total := 0
	for c, rows := range counts {
		if !c.copy {
			total += rows
		}
	}
	return total
}

// These lists define the codes. Snapshots hold codes, so a change of order needs a new snapshotVersion.
var (
	allStatuses = tasklog.Statuses()
	allKinds    = tasklog.Kinds()
)

// code stands for a status or a kind. It is the value's position in its list, counting from 1.
type code uint8

const (
	// unknownCode stands for any value that is not in its list.
	unknownCode code = 0
	// codeLimit is above every code, so that a codeSet has a bit for each.
	codeLimit = 16
)

func codeOf[T comparable](list []T, value T) code { return code(slices.Index(list, value) + 1) }

// valueOf is the inverse of codeOf. The code must not be unknownCode.
func valueOf[T any](list []T, c code) T { return list[c-1] }

// codeSet has one bit for each code.
type codeSet uint16

// anyCode holds every code, including unknownCode.
const anyCode codeSet = math.MaxUint16

func (c code) asSet() codeSet { return 1 << c }

func (s codeSet) has(c code) bool { return s&c.asSet() != 0 }

// codeSetOf returns the codes of the values that a filter asks for, or anyCode if it asks for none.
// It fails as checkKnown does.
func codeSetOf[T ~string](noun string, known, wanted []T) (codeSet, error) {
	if len(wanted) == 0 {
		return anyCode, nil
	}
	if err := checkKnown(noun, known, wanted...); err != nil {
		return 0, err
	}
	var set codeSet
	for _, value := range wanted {
		set |= codeOf(known, value).asSet()
	}
	return set, nil
}

// checkKnown returns an error for the first value that is not a known one. The error calls it a noun.
func checkKnown[T ~string](noun string, known []T, values ...T) error {
	for _, value := range values {
		if !slices.Contains(known, value) {
			choices := strings.Trim(fmt.Sprint(known), "[]")
			return protocol.ErrInvalid.Withf("%.40q is not a %s; use one of %s", value, noun, choices)
		}
	}
	return nil
}
