package shell

import "strings"

// safeCharacters are the characters that are written without quotes.
const safeCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@%:,./"

// Quote returns a command line that a shell would split into argv. It quotes only the words that need it.
func Quote(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = quoteWord(arg)
	}
	return strings.Join(words, " ")
}

func quoteWord(word string) string {
	needsQuotes := word == "" || strings.ContainsFunc(word, isUnsafe)
	if !needsQuotes {
		return word
	}
	// Nothing can be escaped inside single quotes, so a single quote is written between two quoted parts.
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isUnsafe(r rune) bool { return !strings.ContainsRune(safeCharacters, r) }
