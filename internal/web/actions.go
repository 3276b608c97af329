package web

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	// plainText is what the page's script accepts, to show a refusal beside the form.
	plainText = "text/plain"
	// maxForm leaves room for the hub's longest answer, of 1 MiB, with every byte escaped.
	maxForm = 4 << 20
	// ownMove is the path and the field for a workflow's own operation, whose name may be that of another action.
	// ownObjection is the path for one that turns the work down.
	ownMove, ownObjection = "move", "object"
)

// action serves a form, with or without the page's script. text is what the person wrote.
func action(act func(ctx context.Context, v *visit, id, text string) error) handler {
	return func(v *visit) error {
		if err := v.r.ParseForm(); err != nil {
			return problem{codes.InvalidArgument, "the form cannot be read, and may hold 1 MiB of text at most: " + err.Error()}
		}
		ctx, cancel := context.WithTimeout(v.r.Context(), patience)
		defer cancel()
		// Browsers send every line break as CRLF.
		text := strings.TrimSpace(strings.ReplaceAll(v.r.PostFormValue("text"), "\r\n", "\n"))
		if err := act(ctx, v, v.r.PathValue("id"), text); err != nil {
			return err
		}
		if v.accepts(plainText) {
			v.w.WriteHeader(http.StatusNoContent)
		} else {
			http.Redirect(v.w, v.r, v.home+ownPath(strings.TrimPrefix(v.r.PostFormValue("back"), v.home)), http.StatusSeeOther)
		}
		return nil
	}
}

func steerRun(ctx context.Context, v *visit, id, text string) (err error) {
	switch v.r.PathValue("operation") {
	case "pause":
		_, err = v.hub.PauseRun(ctx, &pb.PauseRunRequest{RunId: id})
	case "resume":
		_, err = v.hub.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: id})
	case "cancel":
		_, err = v.hub.CancelRun(ctx, &pb.CancelRunRequest{RunId: id, Reason: text})
	case "dismiss":
		_, err = v.hub.DismissRun(ctx, &pb.DismissRunRequest{RunId: id})
	case "tell":
		_, err = v.hub.Tell(ctx, &pb.TellRequest{RunId: id, Text: text})
	case "revise":
		_, err = v.hub.Revise(ctx, &pb.ReviseRequest{RunId: id, Text: text, Deferred: v.r.PostFormValue("deferred") != ""})
	default:
		err = problem{codes.NotFound, "a run can be paused, resumed, cancelled, dismissed, told something or revised"}
	}
	return err
}

func tellTask(ctx context.Context, v *visit, id, text string) error {
	_, err := v.hub.Tell(ctx, &pb.TellRequest{TaskId: id, Text: text})
	return err
}

func reviseTask(ctx context.Context, v *visit, id, text string) error {
	_, err := v.hub.Revise(ctx, &pb.ReviseRequest{TaskId: id, Text: text})
	return err
}

func revertTask(ctx context.Context, v *visit, id, text string) error {
	_, err := v.hub.RevertTask(ctx, &pb.RevertTaskRequest{TaskId: id, Reason: text})
	return err
}

// errNoReason refuses a rejection that would send an agent back to work with nothing to go on.
var errNoReason = problem{codes.InvalidArgument, "say what must change: whoever does the work is given your reason"}

// moveTask names the attempt that the person saw, so that a page which is out of date cannot judge newer work.
func moveTask(ctx context.Context, v *visit, id, text string) error {
	attempt, err := strconv.ParseInt(v.r.PostFormValue("attempt"), 10, 32)
	if err != nil {
		return problem{codes.InvalidArgument, "the form does not say which attempt it is about: load the page again"}
	}
	op := v.r.PathValue("operation")
	switch {
	case text == "" && workflow.Operation(op) == workflow.Reject:
		return errNoReason
	case text == "" && op == ownObjection:
		return problem{codes.InvalidArgument, "say why: this move turns the work down"}
	case op == ownMove || op == ownObjection:
		op = v.r.PostFormValue(ownMove)
	}
	_, err = v.hub.TransitionTask(ctx, &pb.TransitionTaskRequest{TaskId: id, Operation: op, Reason: text, ExpectedAttempt: int32(attempt)})
	return err
}

func answer(ctx context.Context, v *visit, id, text string) error {
	if workflow.Decision(v.r.PostFormValue("decision")) == workflow.No && text == "" {
		return errNoReason
	}
	_, err := v.hub.AnswerQuestion(ctx, &pb.AnswerQuestionRequest{QuestionId: id, Answer: text, Decision: v.r.PostFormValue("decision")})
	return err
}
