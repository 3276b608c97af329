package formats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// progress is what a task's status means for a run.
type progress uint8

const (
	toDo progress = iota
	finished
	// dropped work is not run, and holds nothing up.
	dropped
	// held work is not run, and neither is what needs it.
	held
)

// progressOf knows the statuses of all the tools. One that a project made up holds its task.
func progressOf(status string) (state progress, known bool) {
	switch foldKey(status) {
	case "", "pending", "inprogress", "todo", "open", "ready", "backlog", "notstarted":
		return toDo, true
	case "done", "completed", "complete", "closed":
		return finished, true
	case "cancelled", "canceled":
		return dropped, true
	case "review", "blocked", "deferred":
		return held, true
	}
	return held, false
}

// setProgress gives u its state. Its first mark, if any, is its status, and open is the status that would have it run.
func (r *reader) setProgress(u *plan.Unit, state progress, status, open string) {
	if u.Task.Done = state != toDo; len(u.Marks) > 0 {
		u.Marks[0].Done = state == finished
	}
	if state == held || state == dropped {
		r.leaveOut(u, state, "its status is "+status)
		r.warnings.Add(u.At, "task %s has the status %q and is not run; set it to %s to run it", u.Task.Id, status, open)
	}
}

// setStatus is setProgress for the tools that let a project have statuses of its own.
func (r *reader) setStatus(u *plan.Unit, status, open string) {
	state, _ := progressOf(status)
	r.setProgress(u, state, status, open)
}

// leaveOut keeps a task that is held or dropped from being run or ticked.
func (r *reader) leaveOut(u *plan.Unit, state progress, reason string) {
	u.Skip(reason)
	if u.Marks = nil; state == held {
		r.waiting = append(r.waiting, u)
	}
}

// holdDependants keeps back every open task that needs a held one, directly or not.
func (r *reader) holdDependants(units []*plan.Unit) {
	if len(r.waiting) == 0 {
		return
	}
	dependants := map[string][]*plan.Unit{}
	for _, u := range units {
		for _, d := range u.Dependencies {
			if !d.OfStep {
				dependants[d.ID] = append(dependants[d.ID], u)
			}
		}
	}
	for ; len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		id := r.waiting[0].Task.Id
		for _, u := range dependants[id] {
			if !u.Task.Done {
				r.leaveOut(u, held, fmt.Sprintf("it needs task %s, which is neither done nor run", id))
				r.warnings.Add(u.At, "task %s is not run, because it needs task %s, which is neither done nor run", u.Task.Id, id)
			}
		}
		delete(dependants, id)
	}
}

// readNeeds gives u the dependencies that these members list.
func (r *record) readNeeds(u *plan.Unit, keys ...string) {
	for _, key := range keys {
		u.Listed = u.Listed || r.get(key) != nil
		for _, id := range r.list(key) {
			u.Dependencies = append(u.Dependencies, plan.Dependency{ID: id.Text, At: id.At})
		}
	}
}

// trustDependencies lets dependencies alone give the order once one of them names a later task,
// since following the list as well could be a cycle.
func trustDependencies(units []*plan.Unit) {
	later, forward := map[string]bool{}, false
	for _, u := range slices.Backward(units) {
		forward = forward || slices.ContainsFunc(u.Dependencies, func(d plan.Dependency) bool { return later[d.ID] })
		later[u.Task.Id] = true
	}
	for _, u := range units {
		u.Listed = u.Listed || forward
	}
}

// awaitSubtasks makes each parent wait for its subtasks, unless one of them waits for the parent.
func (r *reader) awaitSubtasks(units []*plan.Unit) {
	subtasks, leads := map[string][]plan.Dependency{}, map[string]bool{}
	for _, u := range units {
		if parent := r.parents[u]; parent != "" && parent != u.Task.Id {
			subtasks[parent] = append(subtasks[parent], plan.Dependency{ID: u.Task.Id, At: u.At})
			leads[parent] = leads[parent] || slices.ContainsFunc(u.Dependencies, func(d plan.Dependency) bool { return d.ID == parent })
		}
	}
	for _, u := range units {
		if id := u.Task.Id; !leads[id] {
			u.Dependencies, subtasks[id] = append(u.Dependencies, subtasks[id]...), nil
		}
	}
}

// titledText is a part of a description, or nothing if it has no text.
func titledText(heading, text string) string {
	if text == "" {
		return ""
	}
	return "### " + heading + "\n\n" + text
}

func bullets(items []plan.Mention) string {
	var lines []string
	for _, item := range items {
		lines = append(lines, "- "+item.Text)
	}
	return strings.Join(lines, "\n")
}

// criteriaIn splits a text into its list items, and takes one that is no list as a whole.
func criteriaIn(text string, at plan.Place) (found []plan.Mention) {
	for _, item := range listItem.Split(text, -1) {
		if item = strings.TrimSpace(item); item != "" {
			found = append(found, plan.Mention{Text: markdown.OneLine(item), At: at})
		}
	}
	return found
}

var listItem = lazy.Compile(`(?m)^[ \t]*(?:[-*]|\d+\.) +(?:\[[ xX]\] +)?`)

// titledUnit starts a task, and makes up its title if it has none.
func titledUnit(id, title string, at plan.Place) *plan.Unit {
	u := plan.NewUnit(id, title, at)
	u.Task.Title = cmp.Or(u.Task.Title, "Task "+id)
	return u
}

// prose writes a value as a nested list, without some members, so that whatever a plan says reaches the agent.
func (n *node) prose(indent string, without ...string) string {
	if n == nil {
		return ""
	}
	if n.kind != jsonArray && n.kind != jsonObject {
		return cleanText(n.text)
	}
	var lines []string
	for _, item := range n.items {
		below := without
		if n.kind == jsonObject {
			below = nil
		}
		text, label := item.prose(indent+"  ", below...), strings.TrimPrefix(item.key+":", ":")
		switch {
		case text == "" || slices.Contains(without, foldKey(item.key)):
		case len(item.items) > 0:
			lines = append(lines, indent+"- "+label+"\n"+text)
		default:
			lines = append(lines, indent+"- "+strings.TrimSpace(label+" "+text))
		}
	}
	return strings.Join(lines, "\n")
}
