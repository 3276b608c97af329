package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// explainMove names the moves that the hub would take, the one that leads on first.
func (s Surroundings) explainMove(task *pb.Task) *pb.Explanation {
	moves := s.legalMoves(task, s.Machine(task).Onward(task))
	// Any task can be failed, so that is worth naming only as the last way out.
	if i := slices.IndexFunc(moves, func(move *pb.OfferedMove) bool { return operationOf(move) == workflow.Fail }); i > 0 {
		moves = slices.Delete(moves, i, i+1)
	}
	var options []string
	for _, move := range moves {
		options = append(options, fmt.Sprintf("%s (%s)", joined(", which ", move.GetOperation(), move.GetEffect()), s.Machine(task).Entitled(task, operationOf(move))))
	}
	advised := s.advised(task, moves)
	explanation := byPerson(vocab.ForPerson, moveCommand(advised, task), "It stays in state %s until someone moves it: %s.", task.GetState(), strings.Join(options, " or "))
	if operationOf(cmp.Or(moves...)) == workflow.Fail {
		explanation.Reason += " No move leads on from here, but a retry after failing it does, with its commits."
	}
	if s.Caller != nil && !s.mayMove(advised, task) {
		s.forOthers(explanation, "Your token may not make the move "+string(advised)+".")
	}
	return s.offering(explanation, task, moves...)
}

// legalMoves are those of some operations, all legal in the workflow, that the engine would take too.
func (s Surroundings) legalMoves(task *pb.Task, ops []workflow.Operation) (moves []*pb.OfferedMove) {
	machine := s.Machine(task)
	for _, op := range ops {
		move := workflow.Move{Op: op}
		to, _ := machine.Target(task, move) // It is legal.
		if s.Run == nil || engine.ByHand(proto.CloneOf(task), move, to, s.Run, machine) == nil {
			moves = append(moves, describeMove(task, op, to))
		}
	}
	return moves
}

// describeMove says what a workflow's own operation does, since its name need not.
func describeMove(task *pb.Task, op workflow.Operation, to workflow.State) *pb.OfferedMove {
	move := &pb.OfferedMove{Operation: string(op)}
	switch {
	case !op.Added():
		move.Against = op == workflow.Reject
	case to == workflow.Approved:
		move.Effect = "approves it"
	case to == workflow.Submitted && workflow.StateOf(task) == workflow.Failed:
		move.Effect = "retries it"
	case to == workflow.Submitted:
		move.Effect, move.Against = "sends it back", true
	case to == workflow.Failed:
		move.Effect, move.Against = "blocks it", true
	case to == workflow.Completed && task.GetPlacement() != nil:
		move.Effect, move.Against = "closes it and lands nothing", true
	default:
		move.Effect = "leads to " + string(to)
	}
	return move
}

func retry() *pb.OfferedMove { return &pb.OfferedMove{Operation: string(workflow.Retry)} }

func operationOf(move *pb.OfferedMove) workflow.Operation {
	return workflow.Operation(move.GetOperation())
}

// advised returns the first of some moves that the caller may make, or else the first.
// Nobody is advised to turn work down merely because that is all that they may do.
func (s Surroundings) advised(task *pb.Task, moves []*pb.OfferedMove) workflow.Operation {
	onward := slices.DeleteFunc(s.allowed(task, moves), (*pb.OfferedMove).GetAgainst)
	return operationOf(cmp.Or(slices.Concat(onward, moves)...))
}

func (s Surroundings) allowed(task *pb.Task, moves []*pb.OfferedMove) []*pb.OfferedMove {
	return slices.DeleteFunc(slices.Clone(moves), func(move *pb.OfferedMove) bool { return !s.mayMove(operationOf(move), task) })
}

// offering adds those of some legal moves that the caller may make.
func (s Surroundings) offering(explanation *pb.Explanation, task *pb.Task, legal ...*pb.OfferedMove) *pb.Explanation {
	explanation.Moves = s.allowed(task, legal)
	return explanation
}
