package plan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Decode turns a user's file into valid UTF-8 text. A byte order mark selects UTF-16.
func Decode(raw []byte) (string, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), runes.ReplaceIllFormed()), raw)
	return string(text), err
}

var (
	errTooLarge = errors.New("too large")
	errNotText  = errors.New("not text")
)

// readText reads a text file of at most limit bytes. It opens nothing that could block or is too large.
func readText(fsys fs.FS, name string, limit int) (raw []byte, text string, err error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, "", err
	case !info.Mode().IsRegular():
		return nil, "", errNotText
	case info.Size() > int64(limit):
		return nil, "", errTooLarge
	}
	if raw, err = fs.ReadFile(fsys, name); err != nil {
		return nil, "", err
	}
	text, err = Decode(raw)
	if strings.Contains(text, "\x00") {
		return nil, "", errNotText
	}
	return raw, text, err
}

// edit replaces a range of decoded text.
type edit struct {
	from, to int
	text     string
}

// rewrite applies edits, which are in order, to the bytes that text was decoded from.
func rewrite(raw []byte, text string, edits []edit) ([]byte, error) {
	var wide binary.AppendByteOrder
	rawAt := 0
	switch {
	case bytes.HasPrefix(raw, []byte("\xef\xbb\xbf")):
		rawAt = 3
	case bytes.HasPrefix(raw, []byte("\xff\xfe")):
		wide, rawAt = binary.LittleEndian, 2
	case bytes.HasPrefix(raw, []byte("\xfe\xff")):
		wide, rawAt = binary.BigEndian, 2
	}
	textAt := 0
	seek := func(offset int) int {
		for _, r := range text[textAt:offset] {
			size := 2 * utf16.RuneLen(r)
			if wide == nil {
				_, size = utf8.DecodeRune(raw[rawAt:])
			}
			rawAt += size
		}
		textAt = offset
		return rawAt
	}

	var out []byte
	var meant strings.Builder
	copied := 0
	for _, e := range edits {
		meant.WriteString(text[textAt:e.from] + e.text)
		out = append(out, raw[copied:seek(e.from)]...)
		if wide == nil {
			out = append(out, e.text...)
		} else {
			for _, unit := range utf16.Encode([]rune(e.text)) {
				out = wide.AppendUint16(out, unit)
			}
		}
		copied = seek(e.to)
	}
	out = append(out, raw[copied:]...)
	if got, err := Decode(out); err != nil || got != meant.String()+text[textAt:] {
		return nil, errors.New("its encoding is damaged; save it as UTF-8")
	}
	return out, nil
}

// oneLine collapses every run of white space.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// paragraphs joins the parts that are not empty with blank lines.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// distinct drops repeats and keeps the order.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	var kept []T
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}
