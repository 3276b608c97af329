package mask

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const (
	// lead is how far from its keyword a credential may start, and reach how far from it one may end.
	lead  = 100
	reach = 8 << 10
	// keyGap is the most that stands between two lines of a private key, such as headers, quotes or line numbers.
	keyGap = 200
	// keyLine is the least that a full line of a private key holds.
	keyLine = 40
)

// span is the place of a secret in a text. It never holds a line break.
type span struct {
	start, end int
	// sure is set for one that is worth holding up a task for.
	sure bool
}

func byStart(a, b span) int { return a.start - b.start }

// shapes finds the credentials that have a well-known form, in order. They may overlap.
func shapes(text []byte) []span {
	if !hasLongWord(text) {
		return nil
	}
	found, index := privateKeys(text), keywords()
	// searched spares a rule the rest of a word in which its keyword comes again.
	searched := map[*rule]int{}
	for at := range len(text) - 1 {
		start := pair(lower(text[at]), lower(text[at+1]))
		if !index.starts[start] {
			continue
		}
		for _, k := range index.filed[start] {
			if !hasPrefixFold(text[at:], k.text) {
				continue
			}
			from, to := around(text, at)
			if searched[k.rule] != to && hasLongWord(text[from:to]) {
				searched[k.rule], found = to, append(found, k.rule.find(text, from, to)...)
			}
		}
	}
	slices.SortFunc(found, byStart)
	return found
}

// around returns the part of a keyword's line that may hold its credential.
func around(text []byte, at int) (from, to int) {
	from = max(0, at-lead)
	from += bytes.LastIndexAny(text[from:at], lineEnds) + 1
	for to = at; to < min(len(text), at+reach) && text[to] != '\n' && text[to] != '\r'; to++ {
		if to >= at+lead && !inWord(text[to]) && strings.IndexByte(":@%", text[to]) < 0 {
			break
		}
	}
	return from, to
}

func (r *rule) find(text []byte, from, to int) (found []span) {
	pattern, allowed := r.compiled()
	for _, match := range pattern.FindAllSubmatchIndex(unescaped(text[from:to]), -1) {
		start, end := match[0], match[1]
		for groups := match[2:]; len(groups) > 0; groups = groups[2:] {
			if groups[1]-groups[0] >= piece {
				start, end = groups[0], groups[1]
				break
			}
		}
		name := strings.ToUpper(string(text[from+match[0] : from+start]))
		// A service may have made its keys longer since the rule was written.
		for start, end = from+start, from+end; end < to && (isAlphanumeric(text[end]) || text[end] == '_' || text[end] == '-'); {
			end++
		}
		value := string(text[start:end])
		if r.needsName && name != "" && !secretName.MatchString(name) || entropy(value) < r.Entropy || isPlaceholder(value) || insideBase64(text, from+match[0], end) ||
			slices.ContainsFunc(allowed, func(example *regexp.Regexp) bool { return example.MatchString(value) }) {
			continue
		}
		found = append(found, span{start, end, !r.onlyHides && looksIssued(value)})
	}
	return found
}

var escape = regexp.MustCompile(`\\[nrt]|(\x1b|\\u001b)\[[\d;]*m`)

// unescaped blanks out the colours and the written line breaks, whose last letter would join the next word.
func unescaped(text []byte) []byte {
	if !bytes.ContainsAny(text, "\\\x1b") {
		return text
	}
	return escape.ReplaceAllFunc(text, func(found []byte) []byte { return bytes.Repeat([]byte(" "), len(found)) })
}

// insideBase64 reports whether a match is a chance part of encoded data.
func insideBase64(text []byte, start, end int) bool {
	const margin = 24
	encoded := func(from, to int) bool {
		return from >= 0 && to <= len(text) && !slices.ContainsFunc(text[from:to], func(b byte) bool { return !isBase64(b) })
	}
	return encoded(start-margin, end) || encoded(start, end+margin)
}

var (
	keyBegins = []byte("-----BEGIN")
	keyHeader = regexp.MustCompile(`^-----BEGIN[ A-Z\d]{0,40}PRIVATE KEY(?: BLOCK)?-----`)
	keyPart   = regexp.MustCompile(`-----|[A-Za-z\d+/]{8,}=*`)
)

// privateKeys finds the lines of each private key, however they are quoted or numbered. It does not wait for the last, which may be cut off.
func privateKeys(text []byte) (found []span) {
	for at := 0; ; {
		offset := bytes.Index(text[at:], keyBegins)
		if offset < 0 {
			return found
		}
		header := keyHeader.Find(text[at+offset:])
		if at += offset + max(len(header), len(keyBegins)); header == nil {
			continue
		}
		body := text[at:min(len(text), at+reach)]
		if next := bytes.Index(body, keyBegins); next >= 0 {
			body = body[:next]
		}
		for _, line := range keyLines(unescaped(body)) {
			found = append(found, span{at + line.start, at + line.end, line.sure})
		}
	}
}

func keyLines(body []byte) (lines []span) {
	last, size := 0, 0
	for _, at := range keyPart.FindAllIndex(body, -1) {
		part := string(body[at[0]:at[1]])
		if part[0] == '-' || at[0]-last > keyGap {
			break
		}
		if isPlaceholder(part) || len(lines) == 0 && (len(part) < keyLine || part == strings.ToLower(part)) {
			continue
		}
		lines, last = append(lines, span{start: at[0], end: at[1]}), at[1]
		if size += unforeseen(part); len(part) < keyLine {
			break
		}
	}
	// Manuals show the start of a key, which is much the same in all of them, and then dots.
	elided := len(lines) == 1 && (bytes.HasPrefix(bytes.TrimSpace(body[last:]), []byte("...")) || bytes.HasPrefix(bytes.TrimSpace(body[last:]), []byte("…")))
	for i := range lines {
		lines[i].sure = size >= keyLine && !elided
	}
	return lines
}

// hasLongWord is the cheap test that most text fails.
func hasLongWord(text []byte) bool {
	length := 0
	for _, b := range text {
		if length++; !inWord(b) {
			length = 0
		} else if length == piece {
			return true
		}
	}
	return false
}

func hasPrefixFold(text []byte, prefix string) bool {
	for i := range len(prefix) {
		if i == len(text) || lower(text[i]) != prefix[i] {
			return false
		}
	}
	return true
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

func isAlphanumeric(b byte) bool { return 'a' <= b|' ' && b|' ' <= 'z' || '0' <= b && b <= '9' }
func isBase64(b byte) bool       { return isAlphanumeric(b) || b == '+' || b == '/' }
func inWord(b byte) bool {
	return isBase64(b) || b == '_' || b == '-' || b == '.' || b == '=' || b == '~'
}
