package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/hub/store"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// resolve returns the workflow that a new task or run would follow.
func resolve(tx *store.Tx, pipeline string, layer *pb.Workflow) (workflow.Machine, error) {
	machine, err := workflow.Resolve(pipeline, tx.Pipeline(cmp.Or(pipeline, workflow.DefaultPipeline)), layer)
	if err != nil {
		return machine, refuse(Invalid, "the workflow cannot be used: %v", err)
	}
	return machine, nil
}

// adopt resolves a workflow and stores it whole, so that what follows it is safe from later changes, an upgrade's too.
func (c *change) adopt(pipeline string, layer *pb.Workflow) (workflow.Machine, error) {
	machine, err := resolve(c.tx, pipeline, layer)
	if err == nil {
		c.tx.PutWorkflow(machine.Workflow)
	}
	return machine, err
}

func storedMachine(tx *store.Tx, version string) workflow.Machine {
	whole := tx.Workflow(version)
	if whole == nil {
		tx.Fail(fmt.Errorf("the store lacks the workflow %q", version))
		return workflow.BuiltIn()
	}
	return workflow.Machine{Workflow: whole}
}

// machine returns a stored workflow, which the writer then keeps at hand.
func (c *change) machine(version string) workflow.Machine {
	machine, held := c.hub.machines[version]
	if !held {
		if machine = storedMachine(c.tx, version); !c.tx.Failed() {
			c.hub.machines[version] = machine
		}
	}
	return machine
}

// resumedFlow is the workflow that a resumed run goes on with: its own, and the gates that are new.
type resumedFlow struct {
	workflow.Machine
	added []*pb.Gate
	// asGiven means that a new run would follow just the same.
	asGiven bool
}

func (c *change) resumedWorkflow(run *pb.Run, given *pb.RunSettings) (resumedFlow, error) {
	own := c.machine(run.GetWorkflow())
	asked, err := resolve(c.tx, cmp.Or(given.GetPipeline(), run.GetSettings().GetPipeline()), given.GetWorkflow())
	// A pipeline that is gone must not strand the run, and a mistake in the project's layer must not hide a gate.
	gates := given.GetWorkflow().GetGates()
	if err == nil {
		gates = own.Placeable(asked.GetGates())
	}
	machine, added, err := own.WithGates(gates)
	if err != nil {
		return resumedFlow{}, refuse(Invalid, "the workflow cannot be used: %v", err)
	}
	return resumedFlow{machine, added, machine.SameAs(asked)}, nil
}

func (c *change) takeWorkflow(run *pb.Run, flow resumedFlow) {
	if !flow.asGiven {
		c.warn(run, "the run keeps the workflow that it started with, %s, with its stages and gates, and only gains new gates; --fresh starts anew with the one now given", run.GetWorkflow())
	}
	if len(flow.added) > 0 {
		c.tx.PutWorkflow(flow.Workflow)
		run.Workflow = flow.GetVersion()
	}
}

// applyGates puts a run's tasks under its workflow. What was asked or approved where a gate has been added is asked again.
func (c *change) applyGates(run *pb.Run, tasks []*pb.Task, added []*pb.Gate) {
	askAgain := func(questions *[]*pb.Question, task *pb.Task) {
		for _, question := range *questions {
			switch {
			case !workflow.Overtakes(added, question, task):
			case question.GetAnsweredBy() == "":
				c.dropQuestion(questions)
			default:
				question.Subject = ""
			}
		}
	}
	askAgain(&run.Questions, nil)
	for _, task := range tasks {
		task.Workflow = run.GetWorkflow()
		if workflow.StateOf(task) != workflow.Completed {
			askAgain(&task.Questions, task)
		}
	}
}

// GetWorkflow reads the workflow that a task or a run follows, or that a new one would.
func (h *Hub) GetWorkflow(_ context.Context, req *pb.GetWorkflowRequest) (*pb.GetWorkflowResponse, error) {
	res := &pb.GetWorkflowResponse{}
	return res, h.store.View(func(tx *store.Tx) (err error) {
		var machine workflow.Machine
		switch task, run := tx.Task(req.GetTaskId()), tx.Run(req.GetRunId()); {
		case task != nil:
			machine = storedMachine(tx, task.GetWorkflow())
		case req.GetTaskId() != "":
			return noTask(req.GetTaskId())
		case run != nil:
			machine = storedMachine(tx, run.GetWorkflow())
		case req.GetRunId() != "":
			return noRun(req.GetRunId())
		default:
			machine, err = resolve(tx, req.GetPipeline(), req.GetLayer())
		}
		res.Workflow = machine.Workflow
		return err
	})
}

// ListPipelines names the pipelines, built in or stored.
func (h *Hub) ListPipelines(context.Context, *pb.ListPipelinesRequest) (*pb.ListPipelinesResponse, error) {
	res := &pb.ListPipelinesResponse{}
	return res, h.store.View(func(tx *store.Tx) error {
		stored := tx.Pipelines()
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(workflow.BuiltInPipelines(), stored...)))) {
			machine, err := resolve(tx, name, nil)
			if err != nil {
				return err
			}
			pipeline := &pb.Pipeline{Name: name, Version: machine.GetVersion(), Stored: slices.Contains(stored, name)}
			for _, stage := range machine.GetStages() {
				pipeline.Stages = append(pipeline.Stages, stage.GetName())
			}
			res.Pipelines = append(res.Pipelines, pipeline)
		}
		return nil
	})
}

// PutPipeline stores a named layer.
func (h *Hub) PutPipeline(ctx context.Context, req *pb.PutPipelineRequest) (*pb.PutPipelineResponse, error) {
	layer := &pb.Workflow{}
	proto.Merge(layer, req.GetLayer())
	layer.Name, layer.Version = cmp.Or(req.GetName(), workflow.DefaultPipeline), ""
	machine, err := workflow.Resolve(layer.GetName(), layer, nil)
	if err != nil {
		return nil, refuse(Invalid, "the workflow cannot be used: %v", err)
	}
	res := &pb.PutPipelineResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		res.Workflow = machine.Workflow
		c.tx.PutPipeline(layer)
		c.administer("pipeline-put", layer.GetName(), machine.GetVersion())
		return nil
	})
}

// DeletePipeline removes a stored layer.
func (h *Hub) DeletePipeline(ctx context.Context, req *pb.DeletePipelineRequest) (*pb.DeletePipelineResponse, error) {
	res := &pb.DeletePipelineResponse{}
	return res, h.once(ctx, req.GetRequestId(), res, func(c *change) error {
		if c.tx.Pipeline(req.GetName()) == nil {
			return refuse(NotFound, `the hub stores no pipeline %.60q: "hub workflow list" shows those that it does`, req.GetName())
		}
		c.tx.DeletePipeline(req.GetName())
		c.administer("pipeline-delete", req.GetName(), "")
		return nil
	})
}
