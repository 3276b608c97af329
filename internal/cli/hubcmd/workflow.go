package hubcmd

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const pipelineUsage = "the `NAME` of the pipeline: \"default\", \"sdlc\" or one stored on the hub (default: the project's, else \"default\")"

func workflowCommand() *cobra.Command {
	return cli.Group("workflow", "Show workflows, and keep the hub's pipelines",
		showWorkflowCommand(), listPipelinesCommand(), putPipelineCommand(), deletePipelineCommand())
}

// pipelineName reads a name as felloe.yaml does.
func pipelineName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

func readWorkflow(path string) (*pb.Workflow, error) {
	layer, err := config.LoadWorkflow(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	return layer, cli.Input(err)
}

func showWorkflowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show [PIPELINE]", Short: "Print the workflow in force",
		Long: `Print the workflow that a new run of this repository would follow: what is built in, the
hub's pipeline over that, and the project's own on top. One that is not sound is refused.`,
		Example: "  hub workflow show\n  hub workflow show sdlc --mermaid\n  hub workflow show --run r3", Args: cobra.MaximumNArgs(1),
	}
	flags, asJSON := cmd.Flags(), jsonFlag(cmd)
	mermaid, pipeline := flags.Bool("mermaid", false, "print a Mermaid state diagram"), flags.String("pipeline", "", pipelineUsage)
	file := flags.String("file", "", "try this `FILE` in place of the project's workflow")
	runName, taskID := flags.String("run", "", "show the one that this `RUN` started with"), flags.String("task", "", "show the one that this `TASK` follows")
	cmd.MarkFlagsMutuallyExclusive("json", "mermaid")
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		req := &pb.GetWorkflowRequest{Pipeline: pipelineName(cmp.Or(first(args), *pipeline))}
		if err := hub.aimAtWorkflow(ctx, req, *runName, *taskID, *file); err != nil {
			return err
		}
		res, err := hub.GetWorkflow(ctx, req)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return cli.PrintJSON(cli.Message{Message: res.GetWorkflow()})
		case *mermaid:
			cli.Print("%s", workflow.Machine{Workflow: res.GetWorkflow()}.Mermaid())
			return nil
		}
		text, err := config.FormatWorkflow(res.GetWorkflow())
		cli.Print("%s", strings.TrimSpace(text))
		return err
	})
}

func (c *connection) aimAtWorkflow(ctx context.Context, req *pb.GetWorkflowRequest, runName, taskID, file string) error {
	switch {
	case runName+taskID != "" && req.GetPipeline()+file != "":
		return cli.Inputf("a run or a task keeps the workflow that it started with: give no pipeline and no --file with it")
	case taskID != "":
		task, err := c.findTask(ctx, runName, taskID)
		req.TaskId = task.GetId()
		return err
	case runName != "":
		run, err := c.findRun(ctx, runName)
		req.RunId = run.GetId()
		return err
	}
	here, err := runner.CurrentFolder(ctx)
	if err != nil {
		return err
	}
	req.Pipeline, req.Layer = cmp.Or(req.GetPipeline(), here.Config.Settings.GetPipeline()), here.Config.Settings.GetWorkflow()
	if file != "" {
		req.Layer, err = readWorkflow(file)
	}
	return err
}

func listPipelinesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the hub's pipelines", Example: "  hub workflow list", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return connected(cmd, func(ctx context.Context, hub *connection, _ []string) error {
		res, err := hub.ListPipelines(ctx, &pb.ListPipelinesRequest{})
		return printList(res.GetPipelines(), err, *asJSON, []string{"PIPELINE", "SOURCE", "STAGES", "VERSION"}, func(pipeline *pb.Pipeline) []string {
			source := "built in"
			if pipeline.GetStored() {
				source = "stored"
			}
			return []string{pipeline.GetName(), source, strings.Join(pipeline.GetStages(), ", "), pipeline.GetVersion()}
		})
	})
}

func putPipelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "put PIPELINE FILE", Short: "Store a workflow on the hub, under a name",
		Long: `Store a workflow on the hub, under a name that projects select with "pipeline:" or --pipeline.
It is laid over the built-in pipeline of that name, or else over "default". Runs under way are not changed.`,
		Example: "  hub workflow put guarded guarded.yaml", Args: cobra.ExactArgs(2),
	}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		layer, err := readWorkflow(args[1])
		if err != nil {
			return err
		}
		res, err := hub.PutPipeline(ctx, &pb.PutPipelineRequest{Name: pipelineName(args[0]), Layer: layer})
		if err == nil {
			cli.Print("stored %s: %s", res.GetWorkflow().GetVersion(), strings.Join(workflow.Machine{Workflow: res.GetWorkflow()}.Route(), " → "))
		}
		return err
	})
}

func deletePipelineCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete PIPELINE", Short: "Remove a stored workflow; runs under way keep it", Example: "  hub workflow delete guarded", Args: cobra.ExactArgs(1)}
	return connected(cmd, func(ctx context.Context, hub *connection, args []string) error {
		_, err := hub.DeletePipeline(ctx, &pb.DeletePipelineRequest{Name: pipelineName(args[0])})
		if err == nil {
			cli.Print("deleted %s", pipelineName(args[0]))
		}
		return err
	})
}
