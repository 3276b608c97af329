// Package chunk carries a byte stream in the messages of a gRPC stream.
package chunk

import (
	"bytes"
	"io"
	"slices"
)

// size is far below the 4 MiB that any gRPC client takes by default.
const size = 256 << 10

// Writer sends what is written to it. Each piece is the function's to keep.
type Writer func(piece []byte) error

func (send Writer) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, size) {
		if err := send(bytes.Clone(piece)); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

type reader[Message any] struct {
	receive func() (Message, error)
	piece   func(Message) []byte
	rest    []byte
}

// NewReader reads the pieces of the messages that receive returns, until it fails or gives io.EOF.
func NewReader[Message any](receive func() (Message, error), piece func(Message) []byte) io.Reader {
	return &reader[Message]{receive: receive, piece: piece}
}

func (r *reader[Message]) Read(into []byte) (int, error) {
	for len(r.rest) == 0 {
		message, err := r.receive()
		if err != nil {
			return 0, err
		}
		r.rest = r.piece(message)
	}
	read := copy(into, r.rest)
	r.rest = r.rest[read:]
	return read, nil
}
