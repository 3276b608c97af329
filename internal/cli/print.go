package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/felloe-hq/felloe/internal/report"
)

// diverted is global because the terminal is.
var diverted atomic.Pointer[io.Writer]

// Divert sends what is written to any Stream to w, until restore is called. It is for a view that has the terminal.
func Divert(w io.Writer) (restore func()) {
	diverted.Store(&w)
	return func() { diverted.Store(nil) }
}

// Stream is standard output or standard error, for whole lines.
type Stream struct{ File *os.File }

func (s Stream) Write(lines []byte) (int, error) {
	if w := diverted.Load(); w != nil {
		return (*w).Write(lines)
	}
	return s.File.Write(lines)
}

// Message is a record of the API as encoding/json takes it: every field is present, and an absent message is null.
type Message struct{ proto.Message }

// MarshalJSON implements json.Marshaler.
func (m Message) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(m.Message)
}

// Messages returns records as a list that is never null.
func Messages[M proto.Message](records []M) []Message {
	list := make([]Message, len(records))
	for i, record := range records {
		list[i] = Message{record}
	}
	return list
}

// JSON encodes a value, on one line when indent is empty. Unlike protojson's, its spacing is stable.
func JSON(value any, indent string) ([]byte, error) {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	// JSON lets these stand bare, and a terminal would obey them.
	for _, r := range encoded.String() {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes(), err
}

// PrintJSON prints a value as a command's result.
func PrintJSON(value any) error {
	encoded, err := JSON(value, "  ")
	if err == nil {
		_, err = os.Stdout.Write(encoded)
	}
	return err
}

// Print prints a line of a command's result, with no control sequence in it.
func Print(format string, args ...any) {
	fmt.Fprintln(Stream{os.Stdout}, report.Plain(fmt.Sprintf(format, args...)))
}

// PrintTable prints rows in columns, which line up also where characters are double width.
func PrintTable(rows [][]string) {
	const maxCell = 100
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = report.Clip(row[i], maxCell)
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)+2))
		}
		fmt.Println(strings.TrimRight(line.String(), " "))
	}
}
