package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// readManifest reads task-manifest.json, the explicit format.
func readManifest(src source, root *node) (*draft, error) {
	tasks := root
	if root.kind == jsonObject {
		tasks = root.get("tasks")
	}
	if tasks == nil || tasks.kind != jsonArray {
		return nil, root.at.errorf(`there is no list of tasks; write {"tasks": [{"title": "…"}]}`)
	}
	d := &draft{format: manifest}
	known := []string{"id", "title", "description", "files", "dependencies", "steps", "specconstraints", "acceptancecriteria", "tier"}
	warned := map[string]bool{}
	for i, item := range enough(tasks.items) {
		u, err := manifestUnit(newRecord(item), i)
		if err != nil {
			return nil, err
		}
		d.units = append(d.units, u)
		for _, member := range item.items {
			if !slices.Contains(known, foldKey(member.key)) && !warned[member.key] {
				warned[member.key] = true
				src.warnings.add(member.at, "%q is not read; a task has id, title, description, files, dependencies, "+
					"steps, specConstraints, acceptanceCriteria and tier", member.key)
			}
		}
	}
	return d, nil
}

func manifestUnit(r *record, position int) (*unit, error) {
	u := newUnit(oneLine(r.scalar("id")), r.scalar("title"), r.at)
	u.task.Description, u.task.Tier = r.scalar("description"), r.scalar("tier")
	u.paths, u.accepts = r.list("files"), r.list("acceptancecriteria")
	u.listed = r.get("dependencies") != nil
	for _, id := range r.list("dependencies") {
		u.dependencies = append(u.dependencies, dependency{id: id.text, at: id.at})
	}
	for _, step := range r.list("steps") {
		u.task.Steps = append(u.task.Steps, &pb.Step{Text: step.text})
	}
	for _, constraint := range r.list("specconstraints") {
		u.task.SpecConstraints = append(u.task.SpecConstraints, constraint.text)
	}
	if r.err != nil {
		return nil, r.err
	}
	return u, u.finishExplicit(position)
}

// finishExplicit checks a task that was given field by field, and numbers it if it has no id.
func (u *unit) finishExplicit(position int) error {
	t := u.task
	t.Id, t.Tier = cmp.Or(t.Id, strconv.Itoa(position+1)), strings.ToLower(t.Tier)
	switch {
	case t.Title == "":
		return u.at.errorf(`task %s has no title; add "title"`, t.Id)
	case t.Tier != "" && !vocab.Tier(t.Tier).Known():
		return u.at.errorf("task %s has the unknown tier %q; use cheap, standard or capable", t.Id, t.Tier)
	}
	return nil
}
