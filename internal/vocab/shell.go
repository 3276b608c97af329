package vocab

import (
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\p{L}\p{N}_./:@+,=-]+$`)

// ShellWord quotes text where it must, so that it is one word in a command that someone pastes into a shell.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return ShellQuote(text)
}

// ShellQuote always quotes, so that text is one word wherever it stands in a script.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
