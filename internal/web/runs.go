package web

import (
	"context"
	"slices"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

const (
	// lately is what the front page's figures cover.
	lately = 24 * time.Hour
	// stillNews is how long a run that has ended counts as needing a person, unless it is dismissed. It spans a long weekend.
	stillNews = 4 * 24 * time.Hour
)

type runsView struct {
	frame
	// Questions are those of no run in Pressing.
	Questions []questionCard
	// Pressing are the runs that are held up, or have left something for a person.
	Pressing []attention
	Tally    tally
	Runs     []runRow
	// Moving counts the listed runs that are.
	Moving int
	// Lately sums the runs that moved lately.
	Lately struct {
		Runs, Done, Total int
		Usage             *pb.Usage
	}
	Older string
}

type runRow struct {
	*pb.Run
	Badge    badge
	Progress progress
	Tally    tally
}

func loadRuns(ctx context.Context, v *visit) (view, error) {
	page := v.r.FormValue("page")
	runs, err := v.hub.ListRuns(ctx, &pb.ListRunsRequest{PageToken: page, WithLive: page == ""})
	if err != nil {
		return nil, err
	}
	questions, err := v.hub.ListQuestions(ctx, &pb.ListQuestionsRequest{})
	if err != nil {
		return nil, err
	}
	shown := &runsView{frame: v.frame("runs", "runs", "Runs"), Older: runs.GetNextPageToken()}
	asked := map[string][]*pb.Question{}
	for _, question := range questions.GetQuestions() {
		asked[question.GetRunId()] = append(asked[question.GetRunId()], question)
	}
	for _, run := range runs.GetRuns() {
		a := attention{Run: run}
		if outlook := report.OutlookOfDamaged(run); outlook != nil {
			a = v.attend(run, outlook, nil, nil, maxCardRows)
			a.Dismiss = false
		} else if isNews(run) {
			if a, err = v.attentionOf(ctx, run, asked[run.GetId()]); err != nil {
				return nil, err
			}
			delete(asked, run.GetId())
		}
		shown.add(a)
	}
	ended := func(row runRow) bool { return vocab.RunState(row.GetState()).Ended() }
	open := slices.DeleteFunc(slices.Clone(shown.Runs), ended)
	shown.Runs = slices.Concat(open, slices.DeleteFunc(shown.Runs, func(row runRow) bool { return !ended(row) }))
	shown.Questions = v.cards(slices.DeleteFunc(questions.GetQuestions(), func(q *pb.Question) bool { return asked[q.GetRunId()] == nil }))
	shown.Tally.Needs += len(shown.Questions)
	shown.Needs = shown.Tally.Needs
	// What waits for a person comes before what is only to be read.
	slices.SortStableFunc(shown.Pressing, func(a, b attention) int { return min(b.Needs, 1) - min(a.Needs, 1) })
	return shown, nil
}

// isNews reports whether a run may still need a person. To cancel one is to dismiss it.
func isNews(run *pb.Run) bool {
	return !vocab.RunState(run.GetState()).Ended() || !run.GetDismissed() && !engine.WasCancelled(run) && time.Since(run.GetUpdatedAt().AsTime()) < stillNews
}

func (v *visit) attentionOf(ctx context.Context, listed *pb.Run, questions []*pb.Question) (attention, error) {
	res, err := v.hub.GetRun(ctx, &pb.GetRunRequest{RunId: listed.GetId()})
	if err != nil {
		return attention{}, err
	}
	left, err := v.leftoversOf(ctx, res.GetRun(), res.GetRemoved())
	return v.attend(res.GetRun(), res.GetOutlook(), questions, left, maxCardRows), err
}

func (shown *runsView) add(a attention) {
	run := a.Run
	row := runRow{run, runBadge(run, a.Outlook), progressOf(run), a.tally}
	shown.Runs, shown.Tally = append(shown.Runs, row), shown.Tally.plus(a.tally)
	if a.HeldUp() || len(a.Left.Rows) > 0 {
		shown.Pressing = append(shown.Pressing, a)
	}
	if row.Badge.Tone == busy {
		shown.Moving++
	}
	if sum := &shown.Lately; time.Since(run.GetUpdatedAt().AsTime()) < lately {
		sum.Runs, sum.Done, sum.Total = sum.Runs+1, sum.Done+row.Progress.Done, sum.Total+row.Progress.Total
		sum.Usage = job.AddUsage(sum.Usage, run.GetUsage())
	}
}
