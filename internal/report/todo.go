package report

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/workflow"
)

// LeftoverKind says what a Leftover is.
type LeftoverKind string

// The kinds of leftover.
const (
	ParkedLeftover LeftoverKind = "parked finding"
	AlarmLeftover  LeftoverKind = "alarm"
	TodoLeftover   LeftoverKind = "to-do"
	// WarningLeftover is a way in which the branch is less than whole, or less than checked.
	WarningLeftover LeftoverKind = "warning"
)

// Leftover is something that a person should know of before they merge a run's branch.
type Leftover struct {
	Kind LeftoverKind
	// PlanID is the plan's id for the task that it concerns, if any. TaskID is the hub's, if the run still has that task.
	PlanID, TaskID string
	Text           string
	// Ruling says what became of it, if it was ruled on.
	Ruling string
	// Open means that it is for a person to do or judge.
	Open bool
	// Unlanded means that it comes to the branch only if its task does.
	Unlanded bool
}

// Leftovers lists a run's parked findings, its current alarms, what is left for a person, and warnings.
func Leftovers(a Account) []Leftover {
	left := remains(a)
	for _, task := range a.Tasks {
		left = append(left, toCome(task)...)
	}
	current, _ := Alarms(a.everyTask()...)
	for _, alarm := range current {
		left = append(left, Leftover{Kind: AlarmLeftover, PlanID: alarm.Task.GetPlacement().GetPlanId(), TaskID: alarm.Task.GetId(), Text: alarm.Found(), Ruling: alarm.Fate()})
	}
	warn := func(task *pb.Task, text string) {
		left = append(left, Leftover{Kind: WarningLeftover, PlanID: task.GetPlacement().GetPlanId(), TaskID: task.GetId(), Text: text})
	}
	if unchecked(a.Run) {
		warn(nil, noChecks)
	} else if a.Run.GetTipUnproven() {
		warn(nil, "the checks changed after work had landed, and the branch has not passed them")
	}
	for _, check := range checksNotRun(a.Run, nil) {
		warn(nil, "a check is not run: "+check)
	}
	for _, task := range a.Tasks {
		for _, entry := range task.GetCycle().GetEverLeftOut() {
			warn(task, entry.GetPath()+" "+engine.Fate(entry))
		}
	}
	return left
}

// LeftoversOf lists those of one task.
func LeftoversOf(run *pb.Run, task *pb.Task) []Leftover {
	return slices.DeleteFunc(Leftovers(Account{Run: run, Tasks: []*pb.Task{task}}), func(item Leftover) bool { return item.TaskID != task.GetId() })
}

// toCome lists what a task that waits to land will leave when it does, which whoever lets it land should know.
func toCome(task *pb.Task) (left []Leftover) {
	if state := workflow.StateOf(task); state.Finished() || state != workflow.Approved && !engine.AwaitsPerson(task) {
		return nil
	}
	add := func(kind LeftoverKind, text string) {
		left = append(left, Leftover{Kind: kind, PlanID: task.GetPlacement().GetPlanId(), TaskID: task.GetId(), Text: text, Unlanded: true})
	}
	for _, step := range engine.StepsNotDone(task) {
		add(TodoLeftover, notDone+step)
	}
	for _, doubt := range engine.DoubtsAbout(task) {
		add(kindOfDoubt(doubt), describeDoubt(doubt))
	}
	return left
}

func kindOfDoubt(doubt *pb.Doubt) LeftoverKind {
	if doubt.GetParked() != nil {
		return ParkedLeftover
	}
	return TodoLeftover
}

// HasLeftovers reports whether Leftovers could name a task, whatever the final review rules.
func HasLeftovers(task *pb.Task) bool { return len(LeftoversOf(nil, task)) > 0 }

const (
	noChecks = "no checks were run: nothing but review judged this branch"
	notDone  = "not done: "
)

func unchecked(run *pb.Run) bool {
	return run.GetBaseChecked() && len(engine.Effective(run, nil).GetChecks()) == 0
}

// remains lists the tests that still fail, the steps that agents left to a person, the doubts about landed work, code that ships though it may not be wanted, and the reverse.
func remains(a Account) (left []Leftover) {
	open := func(task *pb.Task, text string) {
		left = append(left, Leftover{Kind: TodoLeftover, PlanID: task.GetPlacement().GetPlanId(), TaskID: task.GetId(), Text: text, Open: true})
	}
	for _, text := range stillFailing(a.Run) {
		open(nil, text)
	}
	ids := map[string]string{}
	for _, task := range a.Tasks {
		ids[task.GetPlacement().GetPlanId()] = task.GetId()
		for _, step := range engine.StepsLeft(task) {
			open(task, notDone+step)
		}
	}
	for _, doubt := range engine.Doubts(a.Run, a.Tasks) {
		item := Leftover{Kind: kindOfDoubt(doubt), PlanID: doubt.GetTaskId(), TaskID: ids[doubt.GetTaskId()], Text: describeDoubt(doubt), Open: true}
		if ruling := engine.RulingOn(currentFinal(a.Run), doubt); ruling.GetAccepted() {
			item.Open, item.Ruling = false, joined(": ", "the final review accepted it", ruling.GetReason())
		} else if ruling != nil {
			item.Ruling = joined(": ", "the final review rejected it", ruling.GetReason())
		}
		if item.Open || item.Kind == ParkedLeftover {
			left = append(left, item)
		}
	}
	for _, task := range a.everyTask() {
		switch title := Clip(task.GetTitle(), titleWidth); {
		case closedUnlanded(task) && !leftPlan(task):
			open(task, joined(": ", title+" counts as completed, but a person closed it without landing it", task.GetReason()))
		case len(engine.OnBranch(task)) == 0:
		case reverted(task):
			open(task, title+": it is to be reverted, but the revert has not landed, so its code is still on the branch")
		case leftPlan(task):
			open(task, fmt.Sprintf(`%s: it is no longer planned, but its code is still on the branch; "hub revert %s" takes it out`, title, vocab.ShellWord(task.GetId())))
		}
	}
	return left
}

// todo lists what is left for a person.
func todo(a Account) (left []*pb.Todo) {
	for _, item := range remains(a) {
		if item.Open {
			left = append(left, &pb.Todo{TaskId: item.PlanID, Text: joined("; ", item.Text, item.Ruling)})
		}
	}
	return left
}

// ofTask leads an entry with its task, if it has one.
func ofTask(lead string, entry *pb.Todo) string {
	if entry.GetTaskId() == "" {
		return entry.GetText()
	}
	return fmt.Sprintf(lead, entry.GetTaskId()) + entry.GetText()
}

func describeDoubt(doubt *pb.Doubt) string {
	if parked := doubt.GetParked(); parked != nil {
		return joined(" in ", parked.GetSeverity()+" finding", placeOf(parked)) + ": " + parked.GetDescription()
	}
	return "not verified: " + doubt.GetUnverified()
}

func placeOf(finding *pb.Finding) string {
	if finding.GetFile() != "" && finding.GetLine() > 0 {
		return fmt.Sprint(finding.GetFile(), ":", finding.GetLine())
	}
	return finding.GetFile()
}

// todo also has what keeps the branch from being whole or proven, which a result says in other fields.
func (d *document) todo(a Account) {
	var items []string
	for _, entry := range todo(a) {
		items = append(items, ofTask("Task %s, ", entry))
	}
	items = d.inlined(append(items, notDoneYet(a)...))
	if len(engine.Effective(a.Run, nil).GetChecks()) == 0 {
		items = append(items, "**No checks were run**: nothing but review judged this branch.")
	} else if a.Run.GetTipUnproven() {
		items = append(items, "**The checks changed after work had landed, and the branch has not passed them**: "+d.checkNames(a.Run)+".")
	}
	d.list("Left for you", items)
}

// notDoneYet names the tasks that are blocked, in the outlook's words all else that holds the run up, and what a run that has ended left undone.
// The error of such a run is left out, since the report begins with it.
func notDoneYet(a Account) (items []string) {
	ended, reasons := vocab.RunState(a.Run.GetState()).Ended(), map[string]string{}
	for _, obstacle := range a.Outlook.GetObstacles() {
		if id, reason := obstacle.GetTaskId(), obstacle.GetExplanation().GetReason(); id != "" {
			reasons[id] = reason
		} else if !ended {
			items = append(items, reason)
		}
	}
	undone := map[string]bool{}
	for _, task := range a.Tasks {
		switch state, reason := workflow.StateOf(task), reasons[task.GetId()]; {
		case engine.Excluded(task), state == workflow.Completed:
		case ended && engine.Cancelled(task):
			undone[task.GetId()] = true
		case state == workflow.Failed:
			items = append(items, joined(": ", nameOf(task)+" is "+Standing(a.Run, task), task.GetReason()))
		case reason != "" || engine.AwaitsPerson(task):
			// An outlook has room for only so many reasons.
			items = append(items, joined(". ", nameOf(task)+" is held up", reason))
		default:
			undone[task.GetId()] = ended
		}
	}
	items = append(items, grouped("Not done", a, func(task *pb.Task) bool { return undone[task.GetId()] })...)
	if final, passed := Final(a.Run); ended && !passed && a.Run.GetTip() != a.Run.GetBase() {
		// The rest are under the criteria.
		first := cmp.Or(engine.Shortfalls(final, nil)...)
		items = append(items, joined("; ", "Final review: "+finalVerdict(a.Run), Clip(first.GetDescription(), lineWidth)))
	}
	return items
}

func (d *document) accepted(run *pb.Run, tasks []*pb.Task) {
	var items []string
	for _, doubt := range engine.Doubts(run, tasks) {
		if ruling := engine.RulingOn(currentFinal(run), doubt); ruling.GetAccepted() {
			items = append(items, fmt.Sprintf("Task %s, %s (ruling: %s)", doubt.GetTaskId(), describeDoubt(doubt), cmp.Or(ruling.GetReason(), "no reason given")))
		}
	}
	d.list("Accepted by the final review", d.inlined(items))
}
