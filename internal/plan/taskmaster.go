package plan

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const defaultTag = "master"

// tag is one list of tasks in a Task Master file.
type tag struct {
	name  string
	tasks *node
}

// taskMasterTags returns the file's tags, or none if it is not Task Master's.
func taskMasterTags(name string, root *node) []tag {
	if strings.EqualFold(path.Base(name), manifestFile) || root.kind != jsonObject {
		return nil
	}
	if tasks := root.get("tasks"); tasks != nil && tasks.kind == jsonArray {
		if strings.Contains(name, ".taskmaster/") || slices.ContainsFunc(tasks.items, func(t *node) bool {
			return cmp.Or(t.get("status"), t.get("details"), t.get("subtasks"), t.get("teststrategy"), t.get("priority")) != nil
		}) {
			return []tag{{defaultTag, tasks}}
		}
		return nil
	}
	var tags []tag
	for _, member := range root.items {
		if tasks := member.get("tasks"); tasks != nil && tasks.kind == jsonArray {
			tags = append(tags, tag{member.key, tasks})
		}
	}
	return tags
}

// currentTag returns the tag that Task Master's state file selects.
func currentTag(fsys fs.FS, taskFile string) string {
	_, text, err := readText(fsys, path.Join(path.Dir(path.Dir(taskFile)), "state.json"), MaxBytes)
	if err != nil {
		return defaultTag
	}
	if state, err := parseJSON(source{text: text}); err == nil && state.get("currenttag") != nil {
		return state.get("currenttag").text
	}
	return defaultTag
}

// chooseTag takes the current tag, or the only one that has tasks.
func chooseTag(src source, tags []tag, current string) (tag, error) {
	filled := slices.DeleteFunc(slices.Clone(tags), func(t tag) bool { return len(t.tasks.items) == 0 })
	i := slices.IndexFunc(filled, func(t tag) bool { return t.name == current })
	switch {
	case len(filled) == 0:
		return tags[0], nil
	case i < 0 && len(filled) > 1:
		var names []string
		for _, t := range filled {
			names = append(names, t.name)
		}
		return tag{}, src.at(0).errorf(`the tag %q has no tasks; choose one of %s with "task-master use-tag"`, current, strings.Join(names, ", "))
	case i < 0:
		if len(tags) > 1 {
			src.warnings.add(filled[0].tasks.at, "the tag %q has no tasks, so %q is read", current, filled[0].name)
		}
		return filled[0], nil
	}
	for _, other := range filled {
		if other.name != current {
			src.warnings.add(other.tasks.at, `the tag %q is not run; choose it with "task-master use-tag"`, other.name)
		}
	}
	return filled[i], nil
}

// progress is what a Task Master status means for a run.
type progress uint8

const (
	toDo progress = iota
	finished
	// dropped work is not run, and holds nothing up.
	dropped
	// held work is not run, and neither is what needs it.
	held
)

func statusOf(r *record) (progress, string) {
	status := r.scalar("status")
	switch foldKey(status) {
	case "", "pending", "inprogress", "todo":
		return toDo, status
	case "done", "completed":
		return finished, status
	case "cancelled", "canceled":
		return dropped, status
	case "review", "blocked", "deferred":
		return held, status
	}
	r.fail(r.get("status").at, "the status %q is unknown; use pending, in-progress, review, blocked, deferred or done", status)
	return held, status
}

func readTaskMaster(src source, t tag) (*draft, error) {
	d := &draft{format: taskMaster}
	if t.name != defaultTag {
		d.variant = t.name
	}
	var waiting []*unit
	for i, item := range enough(t.tasks.items) {
		r := newRecord(item)
		u := taskMasterUnit(r, i, d.variant)
		state, status := statusOf(r)
		if r.err != nil {
			return nil, r.err
		}
		if u.task.Done = state != toDo; u.task.Done {
			u.ticks = nil
		}
		if state == held {
			waiting = append(waiting, u)
		}
		if state == held || state == dropped {
			u.skip("its status is " + status)
			src.warnings.add(u.at, "task %s has the status %q and is not run; set it to pending to run it", u.task.Id, status)
		}
		d.units = append(d.units, u)
	}
	holdDependants(src, d.units, waiting)
	return d, nil
}

// holdDependants keeps back every open task that needs one of waiting, directly or not.
func holdDependants(src source, units, waiting []*unit) {
	dependants := map[string][]*unit{}
	for _, u := range units {
		for _, d := range u.dependencies {
			if !d.ofStep {
				dependants[d.id] = append(dependants[d.id], u)
			}
		}
	}
	for ; len(waiting) > 0; waiting = waiting[1:] {
		id := waiting[0].task.Id
		for _, u := range dependants[id] {
			if !u.task.Done {
				u.skip(fmt.Sprintf("it needs task %s, which is neither done nor run", id))
				waiting = append(waiting, u)
				src.warnings.add(u.at, "task %s is not run, because it needs task %s, which is neither done nor run", u.task.Id, id)
			}
		}
		delete(dependants, id)
	}
}

func taskMasterUnit(r *record, position int, tagName string) *unit {
	id := cmp.Or(oneLine(r.scalar("id")), strconv.Itoa(position+1))
	u := newUnit(id, cmp.Or(r.scalar("title"), "Task "+id), r.at)
	u.listed, u.ticks = r.get("dependencies") != nil, []tick{{statusEdit(r.node), &stepPath{}}}
	for _, needed := range r.list("dependencies") {
		u.dependencies = append(u.dependencies, dependency{id: needed.text, at: needed.at})
	}
	u.accepts = append(r.list("teststrategy"), r.list("acceptancecriteria")...)
	if files := r.get("relevantfiles"); files != nil {
		for _, file := range files.items {
			if action := file.get("action"); action == nil || action.text != "reference" {
				u.paths = append(u.paths, mention{cmp.Or(file.get("path"), file).text, file.at})
			}
		}
	}
	// The tag is part of the text because a copied tag repeats ids and titles.
	heading := fmt.Sprintf("## Task %s: %s", id, u.task.Title)
	if tagName != "" {
		heading += fmt.Sprintf(" (tag %s)", tagName)
	}
	parts := []string{heading, r.scalar("description"), r.scalar("details")}
	if subtasks := r.get("subtasks"); subtasks != nil {
		for i, item := range subtasks.items {
			sub := newRecord(item)
			parts = append(parts, u.addSubtask(sub, i))
			r.err = cmp.Or(r.err, sub.err)
		}
	}
	u.task.Description = paragraphs(parts...)
	return u
}

// addSubtask adds a step, and returns its Markdown.
func (u *unit) addSubtask(r *record, position int) string {
	whole := func(id string) string {
		if strings.Contains(id, ".") {
			return id
		}
		return u.task.Id + "." + id
	}
	state, _ := statusOf(r)
	step := &pb.Step{
		Id:   whole(cmp.Or(oneLine(r.scalar("id")), strconv.Itoa(position+1))),
		Text: oneLine(r.scalar("title")), Done: state == finished, Optional: state == dropped || state == held,
	}
	u.task.Steps = append(u.task.Steps, step)
	if state == toDo {
		u.ticks = append(u.ticks, tick{statusEdit(r.node), &stepPath{stepName{step.Id, step.Text}, u.ticks[0].step}})
	}
	parts := []string{fmt.Sprintf("### %s %s", step.Id, step.Text), r.scalar("description"), r.scalar("details")}
	if check := r.scalar("teststrategy"); check != "" {
		parts = append(parts, "Test strategy: "+check)
	}
	var after []string
	for _, needed := range r.list("dependencies") {
		after = append(after, whole(needed.text))
		if !strings.HasPrefix(whole(needed.text), u.task.Id+".") {
			u.dependencies = append(u.dependencies, dependency{id: needed.text, at: needed.at, ofStep: true})
		}
	}
	if len(after) > 0 {
		parts = append(parts, "After: "+strings.Join(after, ", "))
	}
	return paragraphs(parts...)
}

func statusEdit(task *node) edit {
	if status := task.member("status"); status != nil {
		return edit{status.from, status.to, `"done"`}
	}
	if len(task.items) == 0 {
		return edit{task.from + 1, task.from + 1, `"status": "done"`}
	}
	end := task.items[0].to
	return edit{end, end, `, "status": "done"`}
}
