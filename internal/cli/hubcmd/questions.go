package hubcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/client"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/workflow"
)

func questionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "questions [RUN]", Short: "List the questions and gates that wait for an answer", Example: "  hub questions", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		run, err := hub.findRunIfNamed(ctx, first(args))
		if err != nil {
			return err
		}
		res, err := hub.ListQuestions(ctx, &pb.ListQuestionsRequest{RunId: run.GetId()})
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cli.Messages(res.GetQuestions()))
		}
		for _, q := range res.GetQuestions() {
			cli.Print("%s  %s for %s, from %s\n%s", q.GetId(), q.GetType(), q.GetAddressee(), report.OneLine(askerOf(q)+" "+q.GetTaskTitle()), indented(q.GetText()))
			if q.GetEscalation() != "" {
				cli.Print("%s", indented("Passed up: "+q.GetEscalation()))
			}
		}
		if len(res.GetQuestions()) == 0 {
			cli.Say("no task waits on a question")
		}
		for _, q := range res.GetQuestions() {
			if hub.MayAnswer(ctx, q) {
				cli.Say("answer with: %s", workflow.AnswerCommand(q))
				break
			}
			cli.Say("%s", client.NotYours(q))
		}
		return nil
	})
}

// indented keeps the lines of an agent's text from posing as the command's own.
func indented(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimSpace(report.Plain(text)), "\n", "\n    ")
}

func askerOf(question *pb.Question) string {
	if question.GetTaskId() == "" {
		return "run " + question.GetRunId()
	}
	return "task " + question.GetTaskId()
}

// findQuestion turns a plan's id for a task into the hub's. The hub itself takes any other id.
func (c *connection) findQuestion(ctx context.Context, runName, id string) string {
	if task, err := c.findTask(ctx, runName, id); err == nil && workflow.OpenQuestion(task) != nil {
		return task.GetId()
	}
	return id
}

func answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "answer QUESTION [TEXT]", Short: "Answer a question, or approve or reject at a gate",
		Long: `Answer a question, so that its task goes on. QUESTION is its id, or its task's or run's.
A gate needs --approve or --reject. Rejecting sends the work back, with TEXT as the finding.`,
		Example: `  hub answer q1 "Use the existing session table."
  hub answer q2 --approve
  hub answer q2 --reject "The migration drops a column that is still read."`,
		Args: cobra.MinimumNArgs(1),
	}
	approve, reject := cmd.Flags().Bool("approve", false, "approve at a gate"), cmd.Flags().Bool("reject", false, "reject at a gate, with TEXT as the finding")
	cmd.MarkFlagsMutuallyExclusive("approve", "reject")
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		req := &pb.AnswerQuestionRequest{QuestionId: hub.findQuestion(ctx, *runName, args[0]), Answer: strings.Join(args[1:], " ")}
		switch {
		case *approve:
			req.Decision = string(workflow.Yes)
		case *reject:
			req.Decision = string(workflow.No)
		case len(args) == 1:
			return cli.Inputf("give the answer after %s, or --approve or --reject", args[0])
		}
		res, err := hub.AnswerQuestion(ctx, req)
		if err != nil {
			return err
		}
		question, outcome := res.GetQuestion(), "has its answer"
		if question.GetGate() != "" {
			outcome = fmt.Sprintf("is %sed at the gate before %s", strings.TrimSuffix(question.GetDecision(), "e"), question.GetGate())
		}
		cli.Print("%s %s", askerOf(question), outcome)
		hub.warnIfUnattended(ctx, question.GetRunId())
		return nil
	})
}

func escalateCommand() *cobra.Command {
	req := &pb.EscalateQuestionRequest{}
	cmd := &cobra.Command{
		Use: "escalate QUESTION", Short: "Pass a question up to owner.superuser",
		Example: `  hub escalate q1 --reason "This changes what customers pay."`, Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "what the superuser should know")
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		req.QuestionId = hub.findQuestion(ctx, *runName, args[0])
		res, err := hub.EscalateQuestion(ctx, req)
		if err == nil {
			cli.Print("question %s is now for %s", res.GetQuestion().GetId(), res.GetQuestion().GetAddressee())
		}
		return err
	})
}
