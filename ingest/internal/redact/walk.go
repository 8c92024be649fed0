package redact

import "iter"

// jsonString says where a string stands in a frame.
type jsonString struct {
	// span covers the string with its quotes.
	span
	// isName is true if the string is the name of a member, rather than a value.
	isName bool
	// member is the name of the member that the string belongs to: as its name, as its value, or as an
	// element of an array that is its value.
	member []byte
	// depth counts the objects that the string is inside.
	depth int
}

// stringsOf yields each string in a frame, which must be compact JSON. It scans the bytes instead of
// parsing them, and stops at a string that is not closed.
func stringsOf(frame []byte) iter.Seq[jsonString] {
	return func(yield func(jsonString) bool) {
		// current is the latest string. A value inherits its member from the name before it.
		var current jsonString
		// parents holds, for each open object, the member whose value it is. The first entry is never
		// removed, so that a stray closing brace does no harm.
		parents := make([]jsonString, 1, 8)

		for i := 0; i < len(frame); i++ {
			switch frame[i] {
			case '{':
				parents = append(parents, current)
			case '}':
				// If the object was in an array, the strings after it belong to the array's member again.
				current = parents[len(parents)-1]
				if len(parents) > 1 {
					parents = parents[:len(parents)-1]
				}
			case '"':
				opening := i
				closing := closingQuote(frame, opening)
				if closing < 0 {
					return
				}
				end := closing + 1
				current.span = span{opening, end}
				current.depth = len(parents) - 1
				current.isName = end < len(frame) && frame[end] == ':'
				if current.isName {
					current.member = frame[opening+1 : closing]
				}
				if !yield(current) {
					return
				}
				i = closing
			}
		}
	}
}

// closingQuote returns the index of the quote that ends the string which starts at opening, or -1.
func closingQuote(frame []byte, opening int) int {
	for i := opening + 1; i < len(frame); i++ {
		switch frame[i] {
		case '"':
			return i
		case '\\':
			i++ // The escaped byte may be a quote.
		}
	}
	return -1
}
