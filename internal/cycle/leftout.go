package cycle

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	byRule        = pb.LeftOutKind_LEFT_OUT_KIND_BY_RULE
	lost          = pb.LeftOutKind_LEFT_OUT_KIND_LOST
	ignoredSource = pb.LeftOutKind_LEFT_OUT_KIND_IGNORED_SOURCE
)

// Limits on what a task's record holds. Each kind has its own room, so that build output cannot crowd out lost work.
const (
	maxLeftOutOfKind = 50
	maxLeftOutPath   = 1000
	maxLeftOutReason = 300
	maxLeftOutDetail = 4000
)

// worthTelling reports whether people must hear of an entry. What git merely ignores is mostly build output.
func worthTelling(entry *pb.LeftOut) bool {
	return entry.GetKind() == byRule || entry.GetKind() == lost
}

func bounded(entries []*pb.LeftOut) (kept []*pb.LeftOut) {
	count, cut := map[pb.LeftOutKind]int{}, false
	for _, entry := range entries {
		if _, known := pb.LeftOutKind_name[int32(entry.GetKind())]; !known {
			continue
		}
		if count[entry.GetKind()]++; count[entry.GetKind()] > maxLeftOutOfKind {
			cut = cut || worthTelling(entry)
			continue
		}
		kept = append(kept, &pb.LeftOut{
			Path: fmt.Sprintf("%.*s", maxLeftOutPath, entry.GetPath()), Kind: entry.GetKind(),
			Reason: fmt.Sprintf("%.*s", maxLeftOutReason, entry.GetReason()), Detail: fmt.Sprintf("%.*s", maxLeftOutDetail, entry.GetDetail()),
		})
	}
	if more := (&pb.LeftOut{Path: "…", Kind: byRule, Reason: "there are more paths than can be listed"}); cut && !names(kept, more) {
		kept = append(kept, more)
	}
	return kept
}

func names(entries []*pb.LeftOut, entry *pb.LeftOut) bool {
	return slices.ContainsFunc(entries, func(e *pb.LeftOut) bool { return e.GetPath() == entry.GetPath() })
}

// overlaid returns later, and those of earlier whose paths it does not name.
func overlaid(earlier, later []*pb.LeftOut) []*pb.LeftOut {
	return bounded(slices.Concat(later, slices.DeleteFunc(slices.Clone(earlier), func(e *pb.LeftOut) bool { return names(later, e) })))
}

// NoteLeftOut keeps what a writer's attempt left out for the task's next finished result, and warns of what is new.
func NoteLeftOut(task *pb.Task, outcome *pb.Outcome) Decision {
	var d Decision
	c, entries := task.GetCycle(), bounded(outcome.GetLeftOut())
	c.LeftOutSince = overlaid(c.GetLeftOutSince(), entries)
	told := c.GetEverLeftOut()
	isTold := func(entry *pb.LeftOut) bool {
		return slices.ContainsFunc(told, func(e *pb.LeftOut) bool { return e.GetPath() == entry.GetPath() && e.GetKind() == entry.GetKind() })
	}
	c.EverLeftOut = bounded(slices.Concat(told, slices.DeleteFunc(entries, func(e *pb.LeftOut) bool { return !worthTelling(e) || isTold(e) })))
	for _, entry := range c.GetEverLeftOut() {
		if entry.Detail = ""; !isTold(entry) {
			d.warn(entry.GetPath() + " " + Fate(entry))
		}
	}
	return d
}

// Fate says what became of a change that is in no commit. It follows the change's path.
func Fate(entry *pb.LeftOut) string {
	if entry.GetKind() == lost {
		return "could not be committed, and was sent back to its agent: " + oneLine(entry.GetReason())
	}
	return "was left out of the commit: " + oneLine(entry.GetReason())
}

// takeLeftOut records what a new head lacks. The checks judge that too, so they run again even on a commit that was green.
func takeLeftOut(c *pb.Cycle, entries []*pb.LeftOut) {
	c.LeftOut, c.LeftOutSince = entries, nil
	if slices.ContainsFunc(entries, func(e *pb.LeftOut) bool { return e.GetKind() == lost || e.GetKind() == ignoredSource }) {
		c.GreenCommit = ""
	}
}

// LeftOutSoFar returns what a task's work lacks, be it finished or not.
func LeftOutSoFar(c *pb.Cycle) []*pb.LeftOut { return overlaid(c.GetLeftOut(), c.GetLeftOutSince()) }

// LeftOutForReview returns what a task's head lacks, with what earlier rounds left out.
func LeftOutForReview(c *pb.Cycle) []*pb.LeftOut {
	entries := slices.Clone(c.GetLeftOut())
	for _, earlier := range c.GetEverLeftOut() {
		if slices.ContainsFunc(c.GetLeftOut(), func(e *pb.LeftOut) bool { return e.GetPath() == earlier.GetPath() && e.GetKind() == earlier.GetKind() }) {
			continue
		}
		entry := proto.CloneOf(earlier)
		if entry.GetKind() == lost {
			entry.Kind, entry.Reason = byRule, "it was sent back in an earlier round: "+entry.GetReason()
		}
		entries = append(entries, entry)
	}
	return entries
}
