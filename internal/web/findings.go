package web

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

// raisings holds a task's findings by id, each with the commit that its line was given for.
type raisings map[string]raising

type raising struct {
	*pb.Finding
	commit string
}

// take returns the findings of a review, as the engine counted them.
func (known raisings) take(entry report.Entry) (findings []raising) {
	outcome, commit := entry.GetJobFinished().GetOutcome(), entry.GetJobFinished().GetJob().GetCommit()
	if round := entry.RoundClosed(); outcome.GetRereview() != nil && round != nil {
		for _, finding := range round.GetOpen() {
			findings = append(findings, known.marked(finding, false, entry.GetJobFinished()))
		}
		for _, finding := range known.closed(round, outcome.GetRereview()) {
			findings = append(findings, known.marked(finding, true, entry.GetJobFinished()))
		}
		for _, finding := range entry.Deferred() {
			findings = append(findings, raising{finding, commit})
		}
	} else {
		// It was given no open finding, so all that it says is new.
		for _, finding := range slices.Concat(outcome.GetReview().GetFindings(), outcome.GetRereview().GetFindings()) {
			findings = append(findings, raising{finding, commit})
		}
	}
	for _, finding := range findings {
		known[finding.GetId()] = finding
	}
	return findings
}

// closed returns the findings that a re-review closed. An older run does not record them, so its marks are looked up.
func (known raisings) closed(round *pb.RoundClosed, rereview *pb.Rereview) []*pb.Finding {
	findings := round.GetClosed()
	if len(findings) > 0 {
		return findings
	}
	for _, mark := range rereview.GetFindings() {
		same := func(f *pb.Finding) bool { return f.GetId() == mark.GetId() }
		if (mark.GetAddressed() || mark.GetMistaken()) && !slices.ContainsFunc(slices.Concat(round.GetOpen(), findings), same) {
			findings = append(findings, cmp.Or(known[mark.GetId()].Finding, mark))
		}
	}
	return findings
}

// marked gives a finding in its first words, with what a re-review said of it.
func (known raisings) marked(finding *pb.Finding, closed bool, rereview *pb.JobFinished) raising {
	shown := raising{proto.CloneOf(finding), cmp.Or(known[finding.GetId()].commit, rereview.GetJob().GetBase())}
	shown.Addressed, shown.Ruling = proto.Bool(closed), ""
	// A new finding may have had no id, or one that was taken.
	said := rereview.GetOutcome().GetRereview().GetFindings()
	i := slices.IndexFunc(said, func(f *pb.Finding) bool { return f.GetDescription() == finding.GetDescription() })
	if i < 0 {
		i = slices.IndexFunc(said, func(f *pb.Finding) bool { return f.GetId() == finding.GetId() })
	}
	if i < 0 {
		if !closed {
			shown.Ruling = "the re-review did not call it addressed, so it stays open"
		}
		return shown
	}
	if said[i].GetLine() == finding.GetLine() {
		shown.commit = rereview.GetJob().GetCommit()
	}
	switch words := said[i].GetDescription(); {
	case said[i].GetMistaken() && closed:
		shown.Ruling = "the re-review found it mistaken: " + cmp.Or(words, "no reason given")
	case words != "" && words != finding.GetDescription():
		shown.Ruling = "the re-review says: " + words
	}
	return shown
}

// fileView is one file of a diff, with findings at their lines.
type fileView struct {
	*diffFile
	// Findings name the file, and no line that the diff shows.
	Findings []raising
	// ByLine is by the line's new number, and ByOldLine by the one that it had before.
	ByLine, ByOldLine map[int][]raising
}

// At returns the findings about a line.
func (f fileView) At(line diffLine) []raising {
	return slices.Concat(f.ByOldLine[line.Old], f.ByLine[line.New])
}

// lay puts each finding as close to its place in a diff as it can go. A line of any other commit than the diff's two means nothing in it.
func (r *round) lay(changes *diff) {
	if r.Note = changes.note(); len(changes.files) == 0 {
		r.Patch = ""
	}
	byFile := map[*diffFile][]raising{}
	for _, finding := range r.Findings {
		file := changes.named(finding.GetFile())
		byFile[file] = append(byFile[file], finding)
	}
	r.Findings = byFile[nil]
	for _, file := range changes.files {
		shown := fileView{diffFile: file, ByLine: map[int][]raising{}, ByOldLine: map[int][]raising{}}
		for _, finding := range byFile[file] {
			switch line := int(finding.GetLine()); {
			case line > 0 && finding.commit == r.Head && slices.ContainsFunc(file.Lines, func(l diffLine) bool { return l.New == line }):
				shown.ByLine[line] = append(shown.ByLine[line], finding)
			case line > 0 && finding.commit == r.Base && slices.ContainsFunc(file.Lines, func(l diffLine) bool { return l.Old == line }):
				shown.ByOldLine[line] = append(shown.ByOldLine[line], finding)
			default:
				shown.Findings = append(shown.Findings, finding)
			}
		}
		r.Files = append(r.Files, shown)
	}
}
