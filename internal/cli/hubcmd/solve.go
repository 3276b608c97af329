package hubcmd

import (
	"cmp"
	"io"
	"os"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/blueprint"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/formats"
	"github.com/felloe-hq/felloe/internal/runner"
	"github.com/felloe-hq/felloe/internal/usertext"
)

func solveCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "solve FILE",
		Short: "Run a blueprint: request JSON in, result JSON out",
		Long: `Run the blueprint that a JSON request names, and print the result as JSON, whatever
the outcome. FILE "-" is standard input. Progress goes to standard error, as one line
of JSON after each step and at the request's interval.`,
		Example: `  echo '{"blueprint": {"path": "changes/init"}, "options": {"timeoutMs": 3600000}}' | hub solve -`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.json = true
			return o.run(cmd.Context(), func(here runner.Folder) (*work, error) { return o.readBlueprint(here, args[0]) })
		},
	}
	o.register(cmd)
	cmd.Flag("json").Hidden = true
	// A request has defaults of its own.
	cmd.Flag("ahead").DefValue, cmd.Flag("ahead").Usage = "0", "how many unlanded tasks a task may build on (default: 0)"
	cmd.Flag("timeout").Usage = "time limit for the run (default: the request's, else 5m)"
	return cmd
}

func (o *runOptions) readBlueprint(here runner.Folder, file string) (*work, error) {
	req, err := readRequest(file)
	if err != nil {
		return nil, cli.Inputf("%s: %w", file, err)
	}
	blueprint.Inherit(req, here.Config.Settings)
	settings, err := blueprint.Settings(req)
	if err != nil {
		return nil, cli.Inputf("%s: %w", file, err)
	}
	if settings, err = o.settings.over(settings); err != nil {
		return nil, err
	}
	o.dryRun, o.request.Branch = o.dryRun || req.GetOptions().GetDryRun(), cmp.Or(o.request.Branch, req.GetBranch())
	o.request.ProgressEvery, o.request.Progress = blueprint.Interval(req), func(progress *pb.RunProgress) { _ = printJSONLines(os.Stderr, progress) }
	files, name, options, err := here.Locate(req.GetBlueprint().GetPath())
	if err != nil {
		return nil, cli.Inputf("%s: blueprint.path: %w", file, err)
	}
	req.Blueprint.Path = name
	p, err := formats.FromBlueprint(files, req.GetBlueprint(), req.GetContext(), options)
	if err != nil {
		return nil, cli.Input(err)
	}
	return newWork(here, p, settings)
}

func readRequest(file string) (*pb.SolveRequest, error) {
	input := os.Stdin
	if file != "-" {
		var err error
		if input, err = os.Open(file); err != nil {
			return nil, err
		}
		defer input.Close()
	}
	raw, err := io.ReadAll(io.LimitReader(input, plan.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > plan.MaxBytes {
		return nil, cli.Inputf("the request is larger than the limit of %d MiB: split the plan", plan.MaxBytes>>20)
	}
	return blueprint.Parse(usertext.Decode(raw))
}
