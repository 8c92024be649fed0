package frames

import "bytes"

// mask is what a CI system writes in its log in place of a secret.
const mask = "***"

// HasMask reports whether a CI system may have masked a part of text.
func HasMask(text []byte) bool { return bytes.Contains(text, []byte(mask)) }

// nullMaskedValues returns a line with null in place of each number or literal that has a mask in it, and
// whether there was any. Such a value is invalid JSON, and would cost the whole frame.
func nullMaskedValues(line []byte) (_ []byte, changed bool) {
	object := Find(line)
	if !HasMask(object) {
		return line, false
	}
	result := append(make([]byte, 0, len(line)), line[:len(line)-len(object)]...)
	var nest nesting
	for len(object) > 0 {
		length := bytes.IndexAny(object, "{}[],:\" \t")
		isBareValue := length > 0 && nest.depth > 0 && !nest.inString
		switch {
		case length < 0:
			return append(result, object...), changed
		case isBareValue && HasMask(object[:length]):
			result = append(result, "null"...)
			changed = true
		default:
			length = max(length, 1)
			for _, c := range object[:length] {
				nest.advance(c)
			}
			result = append(result, object[:length]...)
		}
		object = object[length:]
	}
	return result, changed
}
