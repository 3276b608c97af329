package hubcmd

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/host"
	"github.com/felloe-hq/felloe/internal/plan/formats"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// completionPatience is how long a shell is kept waiting for a hub.
const completionPatience = 3 * time.Second

func completions() cli.Completions {
	return cli.Completions{
		"PLAN": completePlans, "RUN": fromHub(offerRuns), "TASK": fromHub(offerTasks), "ID": fromHub(offerTasks), "QUESTION": fromHub(offerQuestions),
		"STATE": cli.OneOf(workflow.Submitted, workflow.Running, workflow.Review, workflow.Approved, workflow.Completed, workflow.Waiting, workflow.Failed),
		"ROLE": cli.OneOf("worker", workflow.Requirement, workflow.Design, workflow.Develop, workflow.Test, workflow.Deploy,
			workflow.PM, workflow.MainAgent, workflow.Reader, workflow.Operator, workflow.Superuser),
		"PIPELINE":    cli.OneOf(workflow.DefaultPipeline, workflow.SDLC),
		"EVENT":       cli.OneOf(strings.Split(webhookEvents, ", ")...),
		"OPERATION":   cli.OneOf(report.AuditOperations()...),
		"--pipeline":  cli.OneOf(workflow.DefaultPipeline, workflow.SDLC),
		"--type":      cli.OneOf(workflow.Information, workflow.Approval, workflow.Confirmation),
		"--log-level": cli.OneOf("debug", "info", "warn", "error"), "--log-format": cli.OneOf("text", "json"), "--format": cli.OneOf("json", "slack"),
	}
}

// inert matches words that no shell acts on. Ids come from plans, and bash's script puts what it is offered on the command line as it is.
var inert = regexp.MustCompile(`^[\pL\pN_./@+-]+$`)

// offers are words with their descriptions.
type offers [][2]string

func (o offers) starting(typed string) (words []string) {
	for _, offer := range o {
		if inert.MatchString(offer[0]) && strings.HasPrefix(offer[0], typed) {
			words = append(words, strings.TrimSuffix(offer[0]+"\t"+report.Clip(offer[1], 60), "\t"))
		}
	}
	return words
}

// completePlans leaves the shell to offer files when no plan fits.
func completePlans(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var found offers
	if here, err := runner.CurrentFolder(cmd.Context()); err == nil {
		plans, _ := formats.Find(os.DirFS(here.Root), ".")
		for _, path := range plans {
			found = append(found, [2]string{runner.FromHere(filepath.Join(here.Root, path))})
		}
	}
	return found.starting(typed), cobra.ShellCompDirectiveDefault
}

// fromHub offers what the hub that the command line selects has, and nothing if that fails.
func fromHub(list func(ctx context.Context, hub *connection, runName string) offers) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		given := func(flag string) string {
			value, _ := cmd.Flags().GetString(flag) // A flag that the command lacks is not given.
			return value
		}
		flags := connectFlags{HubFlags: cli.HubFlags{Token: given("token"), Address: given("hub")}, data: given("data")}
		if !flags.exists(ctx) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		hub, err := flags.connect(ctx)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer hub.Close()
		return list(ctx, hub, given("run")).starting(typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// exists keeps a press of Tab, or a dry run, from making a local hub.
func (f *connectFlags) exists(ctx context.Context) bool {
	if remote, _ := f.remote(); remote {
		return true
	}
	data, err := f.localFolder(ctx)
	if err == nil {
		_, err = os.Stat(filepath.Join(data, host.TokenFile))
	}
	return err == nil
}

func offerRuns(ctx context.Context, hub *connection, _ string) (found offers) {
	res, _ := hub.ListRuns(ctx, &pb.ListRunsRequest{Project: hub.project(ctx)})
	for _, run := range res.GetRuns() {
		found = append(found, [2]string{run.GetId(), run.GetPlanName() + ", " + run.GetState()})
	}
	return found
}

// offerTasks takes those of a run, by default the latest, and with no run a page of those that belong to none.
func offerTasks(ctx context.Context, hub *connection, runName string) (found offers) {
	run, _ := hub.findRun(ctx, runName)
	res, _ := hub.ListTasks(ctx, &pb.ListTasksRequest{RunId: run.GetId()})
	for _, task := range slices.DeleteFunc(res.GetTasks(), func(task *pb.Task) bool { return task.GetRunId() != run.GetId() }) {
		found = append(found, [2]string{task.GetId(), task.GetState() + ": " + task.GetTitle()})
	}
	return found
}

func offerQuestions(ctx context.Context, hub *connection, _ string) (found offers) {
	res, _ := hub.ListQuestions(ctx, &pb.ListQuestionsRequest{})
	for _, question := range res.GetQuestions() {
		found = append(found, [2]string{question.GetId(), question.GetText()})
	}
	return found
}
