package plan

import (
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// A plan beyond these limits is refused.
const (
	// MaxBytes is the size of a plan's task files.
	MaxBytes = 16 << 20
	// MaxTasks is the number of a plan's tasks.
	MaxTasks = 10_000

	// Reading costs far more for a line than for a byte, and more again for a heading, a box or a JSON value.
	maxLines    = 1_000_000
	maxHeadings = 100_000
	maxBoxes    = 500_000
	maxValues   = 1_000_000

	// maxIDBytes leaves room in a task's key for the mark of a repeat.
	maxIDBytes = 90
	// maxWireBytes leaves room for the rest of a message that carries a plan.
	maxWireBytes = vocab.MaxMessage - 4<<20
)

// bulk counts what makes Markdown costly to read. It goes by the first bytes of a line, so examples count too.
type bulk struct{ lines, headings, boxes int }

// add counts a file, unless that would pass a limit.
func (b *bulk) add(src source) error {
	const tooMany = "the plan has more than the limit of %d %s; split it"
	sum := *b
	for at, rest := 0, src.text; rest != ""; at++ {
		length := lineLength(rest)
		body := strings.TrimSpace(rest[:length])
		rest = rest[length:]
		sum.lines++
		if strings.HasPrefix(body, "#") {
			sum.headings++
		} else if strings.HasPrefix(strings.TrimLeft(body, "-*+•0123456789.)T \t"), "[") {
			sum.boxes++
		}
		switch {
		case sum.lines > maxLines:
			return src.at(at).errorf(tooMany, maxLines, "lines")
		case sum.headings > maxHeadings:
			return src.at(at).errorf(tooMany, maxHeadings, "headings")
		case sum.boxes > maxBoxes:
			return src.at(at).errorf(tooMany, maxBoxes, "boxes")
		}
	}
	*b = sum
	return nil
}

// enough cuts a list of tasks just past the limit, so that a plan which will be refused is not read in full.
func enough[T any](tasks []T) []T { return tasks[:min(len(tasks), MaxTasks+1)] }

func (d *draft) checkSize(at place) error {
	switch n := len(d.units); {
	case n > MaxTasks:
		return d.units[MaxTasks].at.errorf("the plan has more than the limit of %d tasks; split it", MaxTasks)
	case n == 0 && (d.format == manifest || d.format == taskMaster):
		return at.errorf(`the plan has no tasks; add one to "tasks", such as {"title": "Sessions"}`)
	case n == 0:
		return at.errorf(`the plan has no tasks; write each as a "## 1. Title" section with "- [ ] 1.1 step" boxes, ` +
			`or under a "### Task 1: Title" heading, outside code fences and comments`)
	}
	for _, u := range d.units {
		if len(u.task.Id) > maxIDBytes {
			return u.at.errorf("the id %.20q… is longer than the limit of %d bytes; shorten it", u.task.Id, maxIDBytes)
		}
	}
	return nil
}

// checkWireSize refuses a plan that could not be sent. One passage may be in it as a document, a description, a step and a criterion.
func checkWireSize(plan *pb.Plan) error {
	if proto.Size(plan) > maxWireBytes {
		return place{file: plan.Source}.errorf(
			"with each task's steps, criteria and specification, the plan is larger than the limit of %d MiB; split it", maxWireBytes>>20)
	}
	return nil
}
