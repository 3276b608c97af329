package hubcmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/cli"
	"github.com/felloe-hq/felloe/internal/cycle"
	"github.com/felloe-hq/felloe/internal/detect"
	"github.com/felloe-hq/felloe/internal/report"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [PLAN]",
		Short:   "Show how a plan is read, and why each task waits",
		Long:    "Show how a plan is read, and why each task waits. It needs no hub, agent or repository.\nWith no PLAN, it takes the only one in the repository, or lists them.",
		Example: "  hub plan openspec/changes/add-auth\n  hub plan specs/001-search --parallel --json",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON, flags := jsonFlag(cmd), planningFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		here, err := currentFolder(cmd.Context())
		if err != nil {
			return err
		}
		w, err := here.readWork(first(args), flags)
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(w.toJSON())
		}
		w.print()
		return nil
	}
	return cmd
}

// work is a plan that has been read, ordered and given its settings.
type work struct {
	folder
	plan     *pb.Plan
	graph    *schedule.Graph
	settings *pb.RunSettings
}

func (f folder) readWork(path string, flags *settingFlags) (*work, error) {
	settings, err := flags.over(f.config.Settings)
	if err != nil {
		return nil, err
	}
	p, err := f.readPlan(path)
	if err != nil {
		return nil, err
	}
	return f.newWork(p, settings)
}

func (f folder) newWork(p *pb.Plan, settings *pb.RunSettings) (*work, error) {
	graph, err := schedule.Build(p, settings.GetParallel())
	if err != nil {
		return nil, cli.Input(err)
	}
	for _, warning := range p.GetWarnings() {
		cli.Say("warning: %s", report.OneLine(warning))
	}
	return &work{f, p, graph, settings}, nil
}

// gate returns the settings with what a worker would detect, going by the files as they are now.
func (w *work) gate() *pb.RunSettings {
	detected := detect.Project(os.DirFS(w.root))
	gate := cycle.Effective(&pb.Run{Settings: w.settings, Detected: detected}, nil)
	gate.Setup = cmp.Or(gate.Setup, &detected.Setup)
	return gate
}

func (w *work) headline() string {
	done := 0
	for _, task := range w.plan.GetTasks() {
		if task.GetDone() {
			done++
		}
	}
	return report.OneLine(fmt.Sprintf("%s (%s, %s); tasks: %d; marked done: %d", w.plan.GetName(), w.plan.GetFormat(), w.plan.GetSource(), len(w.plan.GetTasks()), done))
}

func (w *work) print() {
	cli.Print("%s; acceptance criteria: %d\n", w.headline(), len(w.plan.GetCriteria()))
	for position, task := range w.plan.GetTasks() {
		node := w.graph.Nodes[position]
		facts := []string{fmt.Sprintf("layer %d", node.Layer), string(node.Tier)}
		if steps := task.GetSteps(); len(steps) > 0 {
			open := slices.DeleteFunc(slices.Clone(steps), (*pb.Step).GetDone)
			facts = append(facts, fmt.Sprintf("%d of %d steps done", len(steps)-len(open), len(steps)))
		}
		if task.GetDone() {
			facts = append(facts, "skipped: "+cmp.Or(task.GetSkipReason(), "done"))
		}
		cli.Print("%s", report.OneLine(fmt.Sprintf("Task %s: %s [%s]", node.Key, task.GetTitle(), strings.Join(facts, ", "))))
		for _, edge := range w.graph.EdgesOf(position) {
			cli.Print("    %s", report.OneLine(fmt.Sprintf("%s %s: %s", edgeKind(edge), edge.GetKey(), edge.GetReason())))
		}
		if len(task.GetFiles()) > 0 {
			cli.Print("    files: %s", report.OneLine(strings.Join(task.GetFiles(), ", ")))
		}
	}
	gate := w.gate()
	cli.Print("\nWould run %s", report.Gate(gate.GetChecks(), gate.GetSetup()))
}

func edgeKind(edge *pb.Edge) string {
	if edge.GetNeeded() {
		return "needs"
	}
	return "after"
}

type planJSON struct {
	Format   string        `json:"format"`
	Name     string        `json:"name"`
	Source   string        `json:"source"`
	Warnings []string      `json:"warnings"`
	Tasks    []taskJSON    `json:"tasks"`
	Criteria []cli.Message `json:"criteria"`
	Checks   []string      `json:"checks"`
	Setup    string        `json:"setup"`
}

type taskJSON struct {
	ID    string        `json:"id"`
	Key   string        `json:"key"`
	Title string        `json:"title"`
	Done  bool          `json:"done"`
	Layer int           `json:"layer"`
	Tier  vocab.Tier    `json:"tier"`
	Needs []string      `json:"needs"`
	After []string      `json:"after"`
	Edges []cli.Message `json:"edges"`
	Files []string      `json:"files"`
	Steps []cli.Message `json:"steps"`
}

func (w *work) toJSON() planJSON {
	gate := w.gate()
	view := planJSON{
		Format: w.plan.GetFormat(), Name: w.plan.GetName(), Source: w.plan.GetSource(), Warnings: append([]string{}, w.plan.GetWarnings()...),
		Criteria: cli.Messages(w.plan.GetCriteria()), Checks: []string{}, Setup: gate.GetSetup(),
	}
	for _, c := range gate.GetChecks() {
		view.Checks = append(view.Checks, report.CheckName(c))
	}
	for position, task := range w.plan.GetTasks() {
		node := w.graph.Nodes[position]
		t := taskJSON{
			ID: task.GetId(), Key: node.Key, Title: task.GetTitle(), Done: task.GetDone(), Layer: node.Layer, Tier: node.Tier,
			Needs: []string{}, After: []string{}, Edges: cli.Messages(w.graph.EdgesOf(position)),
			Files: append([]string{}, task.GetFiles()...), Steps: cli.Messages(task.GetSteps()),
		}
		for _, edge := range node.Edges {
			if id := w.plan.GetTasks()[edge.On].GetId(); edge.Needed {
				t.Needs = append(t.Needs, id)
			} else {
				t.After = append(t.After, id)
			}
		}
		view.Tasks = append(view.Tasks, t)
	}
	return view
}
