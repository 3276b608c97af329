package web

import (
	"context"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

var errNewerWork = problem{codes.Aborted, "the work has changed since this page was loaded, so load it again and read the newer work first"}

// reviewRun serves the form of a run's changes.
func reviewRun(ctx context.Context, v *visit, id, note string) error {
	text := withComments(note, v.r.PostForm)
	if operation := vocab.Steering(v.r.PathValue("operation")); operation == vocab.Tell || operation == vocab.Revise {
		return steerRun(ctx, v, id, text)
	}
	w, err := v.workOfRun(ctx, id)
	if err != nil {
		return err
	}
	return v.decide(ctx, w, text)
}

// reviewTask serves the form of a task's changes.
func reviewTask(ctx context.Context, v *visit, id, note string) error {
	text := withComments(note, v.r.PostForm)
	switch vocab.Steering(v.r.PathValue("operation")) {
	case vocab.Tell:
		return tellTask(ctx, v, id, text)
	case vocab.Revise:
		return reviseTask(ctx, v, id, text)
	}
	w, err := v.workOfTask(ctx, id)
	if err != nil {
		return err
	}
	return v.decide(ctx, w, text)
}

// decide approves or rejects only the work that the page showed. Should it change after this look, the hub refuses
// the question or the attempt that the form names. A tell or a revision needs no such care, since it judges nothing.
func (v *visit) decide(ctx context.Context, w work, text string) error {
	question := v.r.PostFormValue("question")
	switch op := workflow.Operation(v.r.PathValue("operation")); {
	case op != workflow.Approve && op != workflow.Reject && op != ownMove && op != ownObjection:
		return problem{codes.NotFound, "a review approves, rejects, tells or revises"}
	case v.r.PostFormValue("seen") != w.Version():
		return errNewerWork
	case question != "" || w.Task == nil:
		return answer(ctx, v, question, text)
	}
	return moveTask(ctx, v, w.Task.GetId(), text)
}

// withComments adds a form's comments to a note, each with its place and its line.
func withComments(note string, form url.Values) string {
	parts, places, quotes := []string{note}, form["place"], form["quote"]
	for i, comment := range form["comment"] {
		comment = strings.TrimSpace(strings.ReplaceAll(comment, "\r\n", "\n"))
		if comment != "" && i < min(len(places), len(quotes)) {
			parts = append(parts, places[i]+": "+comment+"\n> "+quotes[i])
		}
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}
