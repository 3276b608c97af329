package web

import (
	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// questionCard is an open question with its form.
type questionCard struct {
	*pb.Question
	MayAct bool
	// Back is the page that it is on.
	Back string
}

// Decides reports whether the question wants a yes or a no.
func (q questionCard) Decides() bool { return workflow.NeedsDecision(q.Question) }

func (v *visit) cards(f *frame, questions []*pb.Question) []questionCard {
	cards := make([]questionCard, len(questions))
	for i, question := range questions {
		theirs := workflow.Role(question.GetAddressee()) != workflow.Superuser || workflow.Holds(f.Who, workflow.Superuser)
		cards[i] = questionCard{question, f.MayAct() && theirs, v.r.URL.RequestURI()}
	}
	return cards
}

// trouble is why a run needs a person, apart from its questions.
type trouble struct {
	Run        *pb.Run
	Badge      badge
	Text, Hint string
	// ofTasks says that it only sums up what the run's stuck tasks say for themselves.
	ofTasks bool
}

// troubleOf returns nil for a run that is fine, or that someone stopped on purpose. open may hold other runs' questions too.
func (v *visit) troubleOf(run *pb.Run, unserved string, open []*pb.Question) *trouble {
	failure, tasks := run.GetError(), progressOf(run)
	for _, question := range open {
		if question.GetRunId() == run.GetId() && question.GetTaskId() != "" {
			tasks.Waiting--
		}
	}
	switch code := vocab.ErrorCode(failure.GetCode()); {
	case cancelled(run):
		return nil
	case failure != nil && vocab.RunState(run.GetState()).Ended():
		ofTasks := failure.GetTaskId() != "" && (code == vocab.CodeBlocked || code == vocab.CodeRetriesExhausted)
		return &trouble{run, badge{runTone(run), "Stopped"}, failure.GetMessage(), failure.GetSuggestion(), ofTasks}
	case failure != nil:
		return &trouble{run, badge{asking, "Waiting"}, failure.GetMessage(), failure.GetSuggestion(), false}
	case unserved != "" && v.config.Local:
		return &trouble{run, badge{asking, "No worker"}, "nothing is working on it", `run its "hub run" command again to go on`, false}
	case unserved != "":
		return &trouble{run, badge{asking, "No worker"}, unserved, `start one with "worker run"`, false}
	case tasks.Failed > 0:
		return &trouble{run, badge{bad, "Blocked"}, count(tasks.Failed, "task") + " cannot go on", "", true}
	case tasks.Waiting > 0:
		return &trouble{run, badge{asking, "Your move"}, count(tasks.Waiting, "task") + " can be moved only by a person", "", true}
	}
	return nil
}
