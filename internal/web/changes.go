package web

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// work is what a page of changes is about: a task of a run or, with a nil Task, the run.
type work struct {
	Run   *pb.Run
	Task  *pb.Task
	Badge badge
	// removed are the run's tasks that left its plan after they had landed.
	removed []*pb.Task
}

func (v *visit) workOfRun(ctx context.Context, id string) (work, error) {
	res, err := v.hub.GetRun(ctx, &pb.GetRunRequest{RunId: id})
	return work{Run: res.GetRun(), Badge: runBadge(res.GetRun(), res.GetOutlook()), removed: res.GetRemoved()}, err
}

func (v *visit) workOfTask(ctx context.Context, id string) (work, error) {
	res, err := v.hub.GetTask(ctx, &pb.GetTaskRequest{TaskId: id})
	if err != nil {
		return work{}, err
	}
	if res.GetTask().GetRunId() == "" {
		return work{}, problem{codes.NotFound, "this task belongs to no run, so the hub has no commits of it"}
	}
	w, err := v.workOfRun(ctx, res.GetTask().GetRunId())
	if err != nil {
		return work{}, err
	}
	return work{Run: w.Run, Task: res.GetTask(), Badge: badgeOf(w.Run, res.GetTask())}, nil
}

// Version names the commits that make up the work.
func (w work) Version() (version string) {
	for _, change := range report.Changes(w.Run, w.Task) {
		version += change.GetBase() + ".." + change.GetHead() + ";"
	}
	return version
}

type changesView struct {
	frame
	work
	// Page is the address of the task's or the run's own page.
	Page  string
	Parts []changePart
	// Gate is the open question that wants a yes or a no, if any.
	Gate *pb.Question
	// Whoever cannot reject sends comments as Offer, if there is one.
	judgments
	Offer *offer
	Left  list[report.Leftover]
	// Only a whole run has this.
	finalReview
}

// changePart is one range of commits. Most work has just one.
type changePart struct {
	report.Change
	Files          []fileView
	Added, Removed int
	// Note says why Files is not all of the diff, and Patch is the address of the whole.
	Note, Patch string
}

// MayComment reports whether comments have anywhere to go.
func (shown *changesView) MayComment() bool { return shown.Decide() || shown.Offer != nil }

func loadRunChanges(ctx context.Context, v *visit) (view, error) {
	w, err := v.workOfRun(ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	shown, err := v.changes(ctx, w, w.Run.GetPlanName(), runPath(w.Run.GetId()))
	if err != nil {
		return nil, err
	}
	left, err := v.leftoversOf(ctx, w.Run, w.removed)
	if err != nil {
		return nil, err
	}
	shown.finalReview, shown.Left = finalReviewOf(w.Run), head(left, maxRows)
	shown.choose(v.offers(w.Run, nil), vocab.Revise, vocab.Tell)
	return shown, nil
}

func loadTaskChanges(ctx context.Context, v *visit) (view, error) {
	w, err := v.workOfTask(ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	why, err := v.hub.ExplainTask(ctx, &pb.ExplainTaskRequest{TaskId: w.Task.GetId()})
	if err != nil {
		return nil, err
	}
	shown, err := v.changes(ctx, w, w.Task.GetTitle(), taskPath(w.Task.GetId()))
	if err != nil {
		return nil, err
	}
	shown.Left = head(report.LeftoversOf(w.Run, w.Task), maxRows)
	if shown.Gate == nil {
		shown.judgments = judgmentsOf(why.GetExplanation())
	}
	// A task that has landed a part and is at work again can still be told.
	shown.choose(v.offers(w.Run, w.Task), vocab.Tell, vocab.Revise)
	return shown, nil
}

func (v *visit) changes(ctx context.Context, w work, title, page string) (*changesView, error) {
	shown := &changesView{frame: v.frame("changes", "runs", "Changes: "+title), work: w, Page: v.home + page}
	shown.watch = &pb.WatchEventsRequest{RunId: w.Run.GetId(), AfterSeq: w.Run.GetLastEvent()}
	questions, err := v.openQuestions(ctx, w.Run.GetId(), w.Task.GetId())
	if err != nil {
		return nil, err
	}
	if len(questions) > 0 && questions[0].Decides() {
		shown.Gate = questions[0].Question
		shown.Approve, shown.Reject = shown.Gate.GetAnswerable(), shown.Gate.GetAnswerable()
	}
	// An open page keeps the diff that it was loaded with, so that nothing changes under its reader.
	if !v.accepts(eventStream) {
		for _, change := range report.Changes(w.Run, w.Task) {
			shown.Parts = append(shown.Parts, v.partOf(ctx, change))
		}
	}
	return shown, nil
}

// choose takes the first kind of steering that is on offer.
func (shown *changesView) choose(offers []offer, kinds ...vocab.Steering) {
	if shown.Reject {
		return
	}
	for _, kind := range kinds {
		if i := slices.IndexFunc(offers, func(o offer) bool { return o.Kind == kind }); i >= 0 {
			shown.Offer = cmp.Or(shown.Offer, &offers[i])
		}
	}
}

func (v *visit) partOf(ctx context.Context, change report.Change) changePart {
	part := changePart{Change: change, Patch: v.home + diffPath(change.GetProject(), change.GetBase(), change.GetHead())}
	changes, err := v.diffOf(ctx, change.DiffRequest)
	if err != nil {
		part.Note = "the diff cannot be read: " + err.Error()
		return part
	}
	part.Note = changes.note()
	for _, file := range changes.files {
		part.Files, part.Added, part.Removed = append(part.Files, fileView{diffFile: file}), part.Added+file.Added, part.Removed+file.Removed
	}
	return part
}
