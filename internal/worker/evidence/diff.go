package evidence

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
)

// maxLine is how much of a line is looked at.
const maxLine = 16 << 10

// lineReader is given one version of a file, line by line.
type lineReader interface {
	// read says whether the line is in this version only.
	read(line string, changed bool)
	end()
}

// readDiff parts a unified diff into the two versions of each file. The old version always ends first.
func readDiff(diff io.Reader, open func(file string) (was, now lineReader)) error {
	var was, now lineReader
	end := func() {
		if was != nil {
			was.end()
			now.end()
		}
	}
	defer end()
	lines, inHunks := bufio.NewReaderSize(diff, maxLine), false
	for {
		line, err := readLine(lines)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case strings.HasPrefix(line, "diff --git "):
			end()
			was, now = open(fileOf(line))
			inHunks = false
		case !inHunks:
			inHunks = was != nil && strings.HasPrefix(line, "@@")
		case strings.HasPrefix(line, "-"):
			was.read(line[1:], true)
		case strings.HasPrefix(line, "+"):
			now.read(line[1:], true)
		case strings.HasPrefix(line, " "):
			was.read(line[1:], false)
			now.read(line[1:], false)
		}
	}
}

// readLine returns the start of a line, and skips the rest.
func readLine(r *bufio.Reader) (string, error) {
	start, more, err := r.ReadLine()
	line := string(start)
	for more && err == nil {
		_, more, err = r.ReadLine()
	}
	return line, err
}

// fileOf reads "diff --git a/NAME b/NAME", in which both names are the same, and may be quoted as in C.
func fileOf(header string) string {
	names := strings.TrimPrefix(header, "diff --git ")
	name := names[:len(names)/2]
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	return strings.ToValidUTF8(strings.TrimPrefix(name, "a/"), "\uFFFD")
}
