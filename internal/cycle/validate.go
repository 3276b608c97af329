package cycle

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// maxFindings is far more than one fix could address. It bounds what a review costs the hub.
const maxFindings = 1000

// Validate turns an outcome whose result cannot be believed into a failed attempt: no verdict, no pass.
// Workers call it before they report, and the hub again, since it trusts no worker to.
func Validate(kind vocab.JobKind, outcome *pb.Outcome, criteria []*pb.Criterion) {
	outcome.Usage, outcome.LeftOut = Plausible(outcome.GetUsage()), bounded(outcome.GetLeftOut())
	if outcome.GetFailure() != nil {
		return
	}
	var err error
	switch {
	case len(outcome.GetReview().GetFindings())+len(outcome.GetRereview().GetFindings()) > maxFindings:
		err = fmt.Errorf("it has more than %d findings", maxFindings)
	case len(outcome.GetReport().GetStepsNotDone()) > maxFindings:
		err = fmt.Errorf("it has more than %d steps that are not done", maxFindings)
	case kind.Writes() && outcome.GetReport() != nil:
		err = validReport(outcome.GetReport())
	case kind == vocab.Review && outcome.GetReview() != nil:
		err = validReview(outcome.GetReview())
	case kind == vocab.Rereview && outcome.GetRereview() != nil:
		err = validRereview(outcome.GetRereview())
	case kind == vocab.Final && outcome.GetFinal() != nil:
		err = validFinal(outcome.GetFinal(), criteria)
	case kind == vocab.Check && outcome.GetChecks() != nil:
	case kind == vocab.Commit && outcome.GetCommitted() != nil:
		if (outcome.GetCommit() == "") == (len(outcome.GetCommitted().GetConflicts()) == 0) {
			err = errors.New("it must have either a commit or conflicts")
		}
	default:
		err = errors.New("it is missing, or of another kind")
	}
	if err != nil {
		Fail(outcome, pb.FailureKind_FAILURE_KIND_AGENT, fmt.Sprintf("the result of the %s job is not valid: %v", kind, err))
	}
}

// Fail replaces an outcome's result with a failure, and returns the outcome.
func Fail(outcome *pb.Outcome, kind pb.FailureKind, message string) *pb.Outcome {
	outcome.Result = &pb.Outcome_Failure{Failure: &pb.Failure{Kind: kind, Message: strings.ToValidUTF8(message, "\uFFFD")}}
	return outcome
}

func validReport(report *pb.Report) error {
	switch vocab.ReportStatus(report.GetStatus()) {
	case vocab.Done, vocab.DoneWithConcerns, vocab.NeedsContext, vocab.Blocked, vocab.InProgress:
		return nil
	}
	return fmt.Errorf("status is %q, and must be done, done_with_concerns, needs_context, blocked or in_progress", report.GetStatus())
}

func validReview(review *pb.Review) error {
	if review.SpecCompliant == nil || review.QualityApproved == nil {
		return errors.New("specCompliant and qualityApproved must both be true or false")
	}
	if err := validFindings(review.GetFindings()); err != nil {
		return err
	}
	favourable := review.GetSpecCompliant() && review.GetQualityApproved()
	if !favourable && !slices.ContainsFunc(review.GetFindings(), serious) {
		return errors.New("an unfavourable verdict needs a critical or important finding that says what to fix")
	}
	return nil
}

// validRereview is lenient on severity and description, which a finding that is merely marked need not repeat.
func validRereview(rereview *pb.Rereview) error {
	for _, finding := range rereview.GetFindings() {
		if finding.GetId() == "" && blank(finding.GetDescription()) {
			return errors.New("each finding needs the id of an open one, or a description")
		}
	}
	return nil
}

func validFinal(final *pb.FinalReview, criteria []*pb.Criterion) error {
	ruled := map[string]bool{}
	for _, verdict := range final.GetCriteria() {
		ruled[verdict.GetId()] = ruled[verdict.GetId()] || verdict.Met != nil
	}
	for _, criterion := range criteria {
		if !ruled[criterion.GetId()] {
			return fmt.Errorf("it does not say whether criterion %q is met", criterion.GetId())
		}
	}
	return validFindings(slices.DeleteFunc(slices.Clone(final.GetFindings()), (*pb.Finding).GetAddressed))
}

func validFindings(findings []*pb.Finding) error {
	for _, finding := range findings {
		if severity := vocab.Severity(finding.GetSeverity()); !severity.Serious() && severity != vocab.Minor {
			return fmt.Errorf("a finding has the severity %q, and must have critical, important or minor", severity)
		}
		if blank(finding.GetDescription()) {
			return errors.New("a finding has no description")
		}
	}
	return nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
