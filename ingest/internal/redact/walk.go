package redact

import "iter"

// place is where a string stands in a frame.
type place struct {
	// span covers the string with its quotes.
	span
	isName bool
	// member names the member whose value is the string, or an array that holds it.
	member []byte
	// inContent is true if that member, or one around it, is a prompt or a result.
	inContent bool
}

// stringsOf yields the place of each string in compact JSON.
func stringsOf(frame []byte) iter.Seq[place] {
	return func(yield func(place) bool) {
		var current place
		// outer holds, for each object that is open, the member that it is the value of.
		outer := make([]place, 1, 8)
		for i := 0; i < len(frame); i++ {
			switch frame[i] {
			case '{':
				outer = append(outer, current)
			case '}':
				current, outer = outer[len(outer)-1], outer[:max(len(outer)-1, 1)]
			case '"':
				from := i
				for i++; i < len(frame) && frame[i] != '"'; i++ {
					if frame[i] == '\\' {
						i++
					}
				}
				if i >= len(frame) {
					return
				}
				current.span, current.isName = span{from, i + 1}, i+1 < len(frame) && frame[i+1] == ':'
				if current.isName {
					current.member = frame[from+1 : i]
					current.inContent = isContent(current.member, outer[len(outer)-1])
				}
				if !yield(current) {
					return
				}
			}
		}
	}
}
