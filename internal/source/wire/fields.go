package wire

import "strings"

// Fields names members of an object. Each maps to the members that are named inside it, or to nil.
type Fields map[string]Fields

// ParseFields parses a list of names. A name may be followed by the list for its own members, in
// brackets: "id data(name input(command))". If a name has several such lists, they add up.
// The list is part of the program, so ParseFields panics if its brackets do not match.
func ParseFields(list string) Fields {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ").Replace(list)
	stack := []Fields{{}}
	var lastName string
	for token := range strings.FieldsSeq(spaced) {
		top := stack[len(stack)-1]
		switch token {
		case "(":
			if top[lastName] == nil {
				top[lastName] = Fields{}
			}
			stack = append(stack, top[lastName])
		case ")":
			stack = stack[:len(stack)-1]
		default:
			if !top.Has(token) {
				top[token] = nil
			}
			lastName = token
		}
	}
	if len(stack) != 1 {
		panic("wire: the brackets do not match in " + list)
	}
	return stack[0]
}

// Has reports whether a member is named.
func (f Fields) Has(name string) bool {
	_, named := f[name]
	return named
}
