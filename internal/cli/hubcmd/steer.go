package hubcmd

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// steering returns a command that does one thing to a run.
func steering(verb, short, done string, act func(ctx context.Context, hub *connection, runID string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " [RUN]", Short: short, Long: short + ".\n" + runArgument,
		Example: fmt.Sprintf("  hub %s\n  hub %[1]s r3", verb), Args: cobra.MaximumNArgs(1),
	}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		run, err := hub.findRun(ctx, first(args))
		if err != nil {
			return err
		}
		if err := act(ctx, hub, run.GetId()); err != nil {
			return err
		}
		cli.Print("run %s %s", run.GetId(), done)
		return nil
	})
}

func pauseCommand() *cobra.Command {
	return steering("pause", "Stop a run's agents for now, keeping their work", `is paused; "hub resume" lets it go on`,
		func(ctx context.Context, hub *connection, runID string) error {
			_, err := hub.PauseRun(ctx, &pb.PauseRunRequest{RunId: runID})
			return err
		})
}

func resumeCommand() *cobra.Command {
	return steering("resume", "Let a paused run go on", "goes on", func(ctx context.Context, hub *connection, runID string) error {
		_, err := hub.ResumeRun(ctx, &pb.ResumeRunRequest{RunId: runID})
		if err == nil {
			hub.warnIfUnattended(ctx, runID)
		}
		return err
	})
}

func cancelCommand() *cobra.Command {
	var reason string
	cmd := steering("cancel", "Stop a run's agents and end it, keeping their work", `is cancelled; its "hub run" command takes it up again`,
		func(ctx context.Context, hub *connection, runID string) error {
			_, err := hub.CancelRun(ctx, &pb.CancelRunRequest{RunId: runID, Reason: reason})
			return err
		})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the audit trail")
	return cmd
}

func (c *connection) warnIfUnattended(ctx context.Context, runID string) {
	if res, err := c.GetRun(ctx, &pb.GetRunRequest{RunId: runID}); err == nil && (res.GetUnserved() != "" || vocab.RunState(res.GetRun().GetState()) == vocab.RunPaused) {
		cli.Say("%s", nextStep(res, c))
	}
}

func questionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "questions [RUN]", Short: "List the questions that tasks wait on", Example: "  hub questions", Args: cobra.MaximumNArgs(1)}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		req := &pb.ListQuestionsRequest{}
		if len(args) > 0 {
			run, err := hub.findRun(ctx, args[0])
			if err != nil {
				return err
			}
			req.RunId = run.GetId()
		}
		res, err := hub.ListQuestions(ctx, req)
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cli.Messages(res.GetQuestions()))
		}
		for _, q := range res.GetQuestions() {
			cli.Print("%s  task %s, %s\n    %s", q.GetId(), q.GetTaskId(), report.OneLine(q.GetTaskTitle()), strings.ReplaceAll(q.GetText(), "\n", "\n    "))
		}
		if len(res.GetQuestions()) == 0 {
			cli.Say("no task waits on a question")
		} else {
			cli.Say(`answer with: hub answer %s "..."`, res.GetQuestions()[0].GetId())
		}
		return nil
	})
}

func answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "answer QUESTION TEXT", Short: "Answer a question, so that its task goes on",
		Long:    "Answer a question, so that its task goes on. QUESTION is its id, or its task's.",
		Example: `  hub answer q1 "Use the existing session table."`, Args: cobra.MinimumNArgs(2),
	}
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		id := args[0]
		if task, err := hub.findTask(ctx, *runName, id); err == nil && workflow.StateOf(task) == workflow.Waiting {
			id = task.GetId()
		}
		res, err := hub.AnswerQuestion(ctx, &pb.AnswerQuestionRequest{QuestionId: id, Answer: strings.Join(args[1:], " ")})
		if err != nil {
			return err
		}
		cli.Print("task %s has its answer", res.GetTask().GetId())
		hub.warnIfUnattended(ctx, res.GetTask().GetRunId())
		return nil
	})
}

func fetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "fetch [RUN | TASK]", Short: "Get a run's branch, or a task's unmerged commits",
		Long: `Bring a run's result branch into this repository, with the work of its tasks that did
not land, each under refs/felloe/tasks/. Given a TASK, bring only that task's commits.`,
		Example: "  hub fetch\n  hub fetch 2 && git switch --detach refs/felloe/tasks/r1-2", Args: cobra.MaximumNArgs(1),
	}
	runName := runFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		here, err := openCheckout(ctx)
		if err != nil {
			return err
		}
		run, err := hub.findRun(ctx, cmp.Or(first(args), *runName))
		if err != nil && len(args) > 0 {
			return here.fetchNamedTask(ctx, hub, *runName, args[0])
		}
		if err != nil {
			return err
		}
		return here.fetchRun(ctx, hub, run)
	})
}

func (c *checkout) fetchRun(ctx context.Context, hub *connection, run *pb.Run) error {
	_, where, err := c.deliver(ctx, hub, run)
	if err != nil {
		return err
	}
	cli.Print("%s", where)
	tasks, err := hub.AllTasks(ctx, run.GetId(), "")
	for _, task := range tasks {
		if err == nil && task.GetCycle().GetLandedCommit() == "" && workOf(task) != "" {
			err = c.fetchTask(ctx, hub, run, task)
		}
	}
	return err
}

func (c *checkout) fetchNamedTask(ctx context.Context, hub *connection, runName, id string) error {
	task, err := hub.findTask(ctx, runName, id)
	if err != nil {
		return err
	}
	if workOf(task) == "" {
		return fmt.Errorf("task %s has made no commits", task.GetId())
	}
	run, err := hub.findRun(ctx, task.GetRunId())
	if err != nil {
		return err
	}
	return c.fetchTask(ctx, hub, run, task)
}

func workOf(task *pb.Task) git.Commit {
	return git.Commit(cmp.Or(task.GetCycle().GetCheckpoint(), task.GetCycle().GetHead()))
}

func (c *checkout) fetchTask(ctx context.Context, hub *connection, run *pb.Run, task *pb.Task) error {
	// A plan's ids may hold what a ref may not.
	ref := "refs/felloe/tasks/" + strings.NewReplacer("~", "%7E", "..", "%2E%2E").Replace(url.QueryEscape(strings.TrimRight(task.GetId(), ".")))
	if err := c.download(ctx, hub, run, workOf(task)); err != nil {
		return err
	}
	if err := c.repo.SetRef(ctx, ref, workOf(task)); err != nil {
		return err
	}
	cli.Print("%s (%s)", ref, workOf(task).Short())
	return nil
}
