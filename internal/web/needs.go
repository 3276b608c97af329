package web

import (
	"context"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// questionCard is an open question with its form.
type questionCard struct {
	*pb.Question
	// Back is the page that it is on.
	Back string
}

// Decides reports whether the question wants a yes or a no.
func (q questionCard) Decides() bool { return workflow.NeedsDecision(q.Question) }

func (v *visit) cards(questions []*pb.Question) []questionCard {
	cards := make([]questionCard, len(questions))
	for i, question := range questions {
		cards[i] = questionCard{question, v.r.URL.RequestURI()}
	}
	return cards
}

// openQuestions returns that of a task or, with no task, of a run itself.
func (v *visit) openQuestions(ctx context.Context, runID, taskID string) ([]questionCard, error) {
	res, err := v.hub.ListQuestions(ctx, &pb.ListQuestionsRequest{RunId: runID})
	return v.cards(slices.DeleteFunc(res.GetQuestions(), func(q *pb.Question) bool { return q.GetTaskId() != taskID })), err
}

// obstacleCard is one thing that holds a run up, as the hub explains it.
type obstacleCard struct {
	*pb.Obstacle
	Run  *pb.Run
	Back string
}

// Badge names the kind of wait.
func (o obstacleCard) Badge() badge { return waitBadge(o.Run, o.GetExplanation()) }

// Retry is the form that retries its task, if the person may.
func (o obstacleCard) Retry() *retryForm {
	return retryOf(o.GetExplanation(), o.GetTaskId(), o.GetTaskAttempt(), o.Back)
}

// retryForm names the attempt that the person saw.
type retryForm struct {
	TaskID  string
	Attempt int32
	Back    string
	// WholeRun says that the retry takes up every task that was stopped with its run.
	WholeRun bool
}

func retryOf(why *pb.Explanation, taskID string, attempt int32, back string) *retryForm {
	if !allows(why, workflow.Retry) {
		return nil
	}
	return &retryForm{taskID, attempt, back, vocab.WaitsFor(why.GetWaitsFor()) != vocab.ForRetry}
}

// judgments are the moves by which the person may judge a task's work.
type judgments struct {
	Approve, Reject bool
	// OwnMoves are those that its workflow adds, such as a sign-off.
	OwnMoves []*pb.OfferedMove
}

func judgmentsOf(why *pb.Explanation) judgments {
	may := judgments{Approve: allows(why, workflow.Approve), Reject: allows(why, workflow.Reject)}
	for _, move := range why.GetMoves() {
		if workflow.Operation(move.GetOperation()).Added() {
			may.OwnMoves = append(may.OwnMoves, move)
		}
	}
	return may
}

// Decide reports whether there is any.
func (j judgments) Decide() bool { return j.Approve || j.Reject || len(j.OwnMoves) > 0 }

func allows(why *pb.Explanation, op workflow.Operation) bool {
	return slices.ContainsFunc(why.GetMoves(), func(move *pb.OfferedMove) bool { return move.GetOperation() == string(op) })
}

// attention is what one run asks of people.
type attention struct {
	Run       *pb.Run
	Outlook   *pb.Outlook
	Questions []questionCard
	// Obstacles leaves out the questions.
	Obstacles list[obstacleCard]
	Left      list[report.Leftover]
	tally
	// Dismiss says that the person may take the run off the front page, and Cancel that they may do so by ending it. Back is where that leads.
	Dismiss, Cancel bool
	Back            string
}

// HeldUp reports whether anything of the run is.
func (a attention) HeldUp() bool { return len(a.Questions)+len(a.Obstacles.Rows) > 0 }

// tally counts what the figures at the top of a page tell of.
type tally struct {
	// Needs is what waits for a person, and Waits what passes by itself.
	Needs, Waits int
	// Cancelled is for one run, which then asks nothing of anyone.
	Cancelled bool
	// kinds has that of each leftover.
	kinds []report.LeftoverKind
}

// Leftovers counts them.
func (t tally) Leftovers() int { return len(t.kinds) }

func (t tally) plus(other tally) tally {
	return tally{Needs: t.Needs + other.Needs, Waits: t.Waits + other.Waits, kinds: slices.Concat(t.kinds, other.kinds)}
}

// attend shows at most some of each kind, and counts all.
func (v *visit) attend(run *pb.Run, outlook *pb.Outlook, questions []*pb.Question, left []report.Leftover, most int) attention {
	a := attention{Run: run, Outlook: outlook, Questions: v.cards(questions), Left: head(left, most), Back: v.r.URL.RequestURI()}
	a.tally = tallyOf(left)
	a.Needs = len(questions) + int(outlook.GetMore())
	var cards []obstacleCard
	for _, obstacle := range outlook.GetObstacles() {
		switch why := obstacle.GetExplanation(); {
		case isQuestion(why):
			continue
		case why.GetNeedsPerson():
			a.Needs++
		default:
			a.Waits++
		}
		cards = append(cards, obstacleCard{obstacle, run, a.Back})
	}
	a.Obstacles = head(cards, most)
	a.Obstacles.More += int(outlook.GetMore())
	if a.Cancelled = engine.WasCancelled(run); a.Cancelled {
		a.Needs = 0
	} else if vocab.RunState(run.GetState()).Ended() {
		a.Dismiss = v.steers() && !run.GetDismissed() && a.Needs+len(left) > 0
	} else {
		a.Cancel = v.steers() && outlook.GetStalled() && slices.ContainsFunc(outlook.GetObstacles(), isAbandoned)
	}
	return a
}

// isAbandoned reports whether an obstacle is that nobody works on the run, as when another has replaced it.
func isAbandoned(obstacle *pb.Obstacle) bool {
	waitsFor := vocab.WaitsFor(obstacle.GetExplanation().GetWaitsFor())
	return obstacle.GetTaskId() == "" && (waitsFor == vocab.ForResume || waitsFor == vocab.ForWorker)
}

func isQuestion(why *pb.Explanation) bool {
	waitsFor := vocab.WaitsFor(why.GetWaitsFor())
	return waitsFor == vocab.ForAnswer || waitsFor == vocab.ForGate
}

func tallyOf(left []report.Leftover) (t tally) {
	for _, item := range left {
		t.kinds = append(t.kinds, item.Kind)
	}
	return t
}

// Remarks words the leftovers' counts.
func (t tally) Remarks() (words []string) {
	counts := map[report.LeftoverKind]int{}
	for _, kind := range t.kinds {
		counts[kind]++
	}
	for _, kind := range []report.LeftoverKind{report.ParkedLeftover, report.AlarmLeftover, report.TodoLeftover, report.WarningLeftover} {
		if counts[kind] > 0 {
			words = append(words, count(counts[kind], string(kind)))
		}
	}
	return words
}
