package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// span is the range of bytes from from up to, but not including, to.
type span struct{ from, to int }

// findSpans returns the groups of each match in text, or the whole matches if the pattern has no groups.
// It leaves out those that are empty.
func findSpans(re *regexp.Regexp, text string) (spans []span) {
	for _, offsets := range re.FindAllStringSubmatchIndex(text, -1) {
		// The offsets come in pairs: one for the whole match, and then one for each group.
		if hasGroups := len(offsets) > 2; hasGroups {
			offsets = offsets[2:]
		}
		for i := 0; i < len(offsets); i += 2 {
			if offsets[i] < offsets[i+1] {
				spans = append(spans, span{offsets[i], offsets[i+1]})
			}
		}
	}
	return spans
}

// replaceSpans puts a marker in place of each stretch of text that is in a span to remove and in no span to
// keep. A stretch of nothing but white space stays.
//
// The spans to remove may overlap and be in any order, and their slice is overwritten. The spans to keep
// must be in order and must not overlap.
func replaceSpans(text string, remove, keep []span, marker string) string {
	var out strings.Builder
	copied := 0 // The text before this offset has been written to out, or replaced.
	replace := func(from, to int) {
		if from < to && strings.TrimSpace(text[from:to]) != "" {
			out.WriteString(text[copied:from])
			out.WriteString(marker)
			copied = to
		}
	}

	for _, rest := range mergeSpans(remove) {
		for len(keep) > 0 && keep[0].from < rest.to {
			replace(rest.from, keep[0].from)
			rest.from = max(rest.from, keep[0].to)
			if rest.from >= rest.to {
				break // This span to keep may reach into the next span to remove, so it stays in the list.
			}
			keep = keep[1:]
		}
		replace(rest.from, rest.to)
	}
	return out.String() + text[copied:]
}

// mergeSpans sorts spans and joins those that overlap or touch. It works in place.
func mergeSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	merged := spans[:0]
	for _, next := range spans {
		last := len(merged) - 1
		if last >= 0 && next.from <= merged[last].to {
			merged[last].to = max(merged[last].to, next.to)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
