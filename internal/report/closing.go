package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/engine"
	"github.com/felloe-hq/felloe/internal/job"
)

// Readers is what the people who read a closing report can see, and what they should not.
type Readers struct {
	// SeePlan says that the result branch has the plan, as it was run.
	SeePlan bool
	// PrivateFolders are absolute paths of the user's machine.
	PrivateFolders []string
}

// Closing renders report.md, which is meant to serve as the description of a pull request.
func Closing(a Account, plan *pb.Plan, readers Readers) string {
	run, tasks := a.Run, a.Tasks
	d := document{paths: newPathFilter(a, readers.PrivateFolders)}
	title, goal := aim(plan)
	d.para("# %s", d.inline(cmp.Or(title, run.GetPlanName())))
	if goal != "" {
		d.para("**Goal:** %s", d.inline(goal))
	}
	completed, total := tally(run, tasks)
	var source, others string
	if readers.SeePlan {
		source = " of " + d.code(run.GetPlanSource())
	}
	for _, group := range leftOut(a) {
		others += " " + d.inline(group) + "."
	}
	d.para("**%s**: %d of %d tasks%s completed on %s (%s).%s Cost: %s.", RunWord(run, a.Outlook), completed, total, source,
		d.code(run.GetBranch()), commitRange(run.GetBase(), run.GetTip()), others, Cost(run.GetUsage()))
	if failure := run.GetError(); failure != nil {
		lead := "**Error:** "
		if engine.WasCancelled(run) {
			lead = ""
		}
		var suggestion string
		for _, task := range tasks {
			suggestion = cmp.Or(suggestion, suggestionFor(run, task))
		}
		d.para("> %s%s", lead, joined("\n>\n> ", d.inline(failure.GetMessage()), d.inline(suggestion)))
	}
	d.alarms(a)
	d.todo(a)
	d.list("Warnings", d.inlined(run.GetWarnings()))
	d.list("Checks that were not run", d.inlined(checksNotRun(run, tasks)))
	d.remarks(tasks)
	d.decisions(a)
	d.tasks(a)
	d.history(a)
	d.gate(run, tasks)
	d.criteria(run, plan, readers)
	d.accepted(run, tasks)
	d.findings("Open findings", findingsOf(tasks, (*pb.Cycle).GetOpen))
	d.findings("Parked findings", findingsOf(tasks, (*pb.Cycle).GetParked))
	d.findings("Deferred findings", findingsOf(tasks, (*pb.Cycle).GetDeferred))
	d.findings("Findings that a re-review called mistaken", findingsOf(tasks, (*pb.Cycle).GetMistaken))
	var shared []string
	changedBy := sharedFiles(tasks)
	for _, file := range slices.Sorted(maps.Keys(changedBy)) {
		shared = append(shared, fmt.Sprintf("%s: tasks %s", d.code(file), d.inline(strings.Join(changedBy[file], ", "))))
	}
	d.list("Files changed by several tasks", shared)
	return strings.TrimSuffix(d.String(), "\n")
}

// remarks are what a reader should look at in the tasks' work.
func (d *document) remarks(tasks []*pb.Task) {
	var tests, concerns, dropped []string
	for _, task := range tasks {
		for _, entry := range task.GetCycle().GetEverLeftOut() {
			dropped = append(dropped, fmt.Sprintf("Task %s: %s %s", d.inline(task.GetPlacement().GetPlanId()), d.code(entry.GetPath()), d.inline(engine.Fate(entry))))
		}
		if notes := engine.TestNotes(task); len(notes) > 0 {
			tests = append(tests, fmt.Sprintf("Task %s: %s", d.inline(task.GetPlacement().GetPlanId()), d.inline(strings.Join(notes, "; "))))
		}
		if text := task.GetCycle().GetReport().GetConcerns(); text != "" {
			concerns = append(concerns, fmt.Sprintf("Task %s: %s", d.inline(task.GetPlacement().GetPlanId()), d.inline(text)))
		}
	}
	d.list("Changes that were left out", dropped)
	d.list("Evidence about the tests", tests)
	d.list("Implementers' concerns", concerns)
}

type document struct {
	strings.Builder
	paths pathFilter
}

func (d *document) para(format string, args ...any) { fmt.Fprintf(d, format+"\n\n", args...) }

func (d *document) list(heading string, items []string) {
	if len(items) > 0 {
		d.para("## %s\n\n- %s", heading, strings.Join(items, "\n- "))
	}
}

func (d *document) table(rows [][]string) {
	rows = slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0])))
	for _, row := range rows {
		fmt.Fprintf(d, "| %s |\n", strings.Join(row, " | "))
	}
	d.WriteString("\n")
}

func (d *document) checkNames(run *pb.Run) string {
	var names []string
	for _, check := range engine.Effective(run, nil).GetChecks() {
		names = append(names, d.code(job.CheckName(check)))
	}
	return strings.Join(names, ", ")
}

func (d *document) gate(run *pb.Run, tasks []*pb.Task) {
	names := d.checkNames(run)
	if names == "" || run.GetTipUnproven() {
		return
	}
	d.para("## Checks")
	d.para("Felloe itself ran these checks, and a task landed only on a tree where the run's checks passed: %s.", names)
	if len(run.GetStillFailing()) > 0 {
		d.para("**Not every test passes.** Those that failed before a task did not count against it, and \"Left for you\" names them.")
	}
	for _, task := range tasks {
		for _, check := range task.GetCycle().GetChecks().GetResults() {
			if check.GetFlaky() {
				d.para("%s was flaky on task %s: it failed once, and then passed.", d.code(check.GetName()), d.inline(task.GetPlacement().GetPlanId()))
			}
		}
	}
}

func (d *document) criteria(run *pb.Run, plan *pb.Plan, readers Readers) {
	final := currentFinal(run)
	d.para("## Acceptance criteria")
	d.para("%s", joined(" ", "Final review: "+finalVerdict(run)+".", d.inline(final.GetSummary())))
	verdicts := map[string]*pb.CriterionVerdict{}
	for _, verdict := range final.GetCriteria() {
		verdicts[verdict.GetId()] = verdict
	}
	rows := [][]string{{"Id", "Criterion", "Verdict", "Evidence"}}
	for _, criterion := range slices.Concat(engine.Criteria(run, plan), engine.WaivedCriteria(run, plan)) {
		word, verdict := "**not met**", verdicts[criterion.GetId()]
		if verdict == nil {
			word = "not judged"
		} else if verdict.GetMet() {
			word = "met"
		}
		headline, _, _ := strings.Cut(strings.TrimSpace(criterion.GetText()), "\n")
		if !readers.SeePlan {
			// So ends the criterion that stands in for a task with none.
			headline = strings.Replace(headline, " is implemented as the plan describes it.", " is implemented.", 1)
		}
		rows = append(rows, []string{d.inline(criterion.GetId()), d.inline(Clip(headline, 300)), word, d.inline(verdict.GetEvidence())})
	}
	if len(rows) > 1 {
		d.table(rows)
	}
	var findings []taskFinding
	for _, finding := range final.GetFindings() {
		if !finding.GetAddressed() {
			findings = append(findings, taskFinding{Finding: finding})
		}
	}
	d.findings("Findings of the final review", findings)
}

func (d *document) tasks(a Account) {
	d.para("## Tasks")
	rows := [][]string{{"Task", "Title", "State", "Commits", "Fix rounds", "Cost"}}
	for _, task := range a.everyTask() {
		c, commits, cost := task.GetCycle(), "", ""
		if c.GetLandedOn() != "" {
			commits = commitRange(c.GetLandedOn(), c.GetLandedCommit())
		} else if work := cmp.Or(c.GetCheckpoint(), c.GetHead()); work != "" {
			commits = commitRange(c.GetBase(), work)
		}
		if task.GetUsage() != nil {
			cost = Cost(task.GetUsage())
		}
		rows = append(rows, []string{d.inline(task.GetPlacement().GetPlanId()), d.inline(task.GetTitle()), d.inline(Standing(a.Run, task)), commits, fmt.Sprint(c.GetRoundsSpent()), cost})
	}
	d.table(rows)
}

func (d *document) findings(heading string, findings []taskFinding) {
	var items []string
	for _, finding := range findings {
		item := joined(", ", d.inline(finding.GetSeverity()), d.code(placeOf(finding.Finding))) + ": " + d.inline(finding.GetDescription())
		if finding.taskID != "" {
			item = "Task " + d.inline(finding.taskID) + ", " + item
		}
		if ruling := finding.GetRuling(); ruling != "" && ruling != finding.GetSeverity() {
			item += " (ruling: " + d.inline(ruling) + ")"
		}
		items = append(items, item)
	}
	d.list(heading, items)
}

// inline keeps text as text in Markdown: it can open no tag, disguised link, image, emphasis, code span or
// table cell. The zero-width spaces keep a forge from notifying "@name", or acting on "closes #12".
func (d *document) inline(text string) string {
	return strings.NewReplacer(`\`, `\\`, "`", "\\`", "|", `\|`, "[", `\[`, "*", `\*`, "_", `\_`, "~", `\~`,
		"<", "&lt;", "&", "&amp;", "@", "@\u200b", "#", "#\u200b").Replace(d.paths.hide(OneLine(text)))
}

func (d *document) inlined(texts []string) []string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = d.inline(text)
	}
	return items
}

// code makes a code span, fenced by more backticks than the text holds in a row.
func (d *document) code(text string) string {
	text = d.paths.hide(OneLine(text))
	fence := "`"
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	switch {
	case text == "":
		return ""
	case len(fence) > 1:
		text = " " + text + " "
	}
	return fence + text + fence
}
