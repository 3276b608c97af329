package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxEdges bounds the dependencies of a plan, since "all", ranges and waves multiply them.
const maxEdges = 1_000_000

// index finds tasks by the ids that people call them.
type index struct {
	units []*unit
	// exact holds ids as written, loose their other spellings, and inner the ids of steps and joined parts.
	exact, loose, inner map[string][]int
}

func indexUnits(units []*unit) index {
	x := index{units, map[string][]int{}, map[string][]int{}, map[string][]int{}}
	add := func(to map[string][]int, id string, i int) {
		if found := to[id]; len(found) == 0 || found[len(found)-1] != i {
			to[id] = append(found, i)
		}
	}
	for i, u := range units {
		add(x.exact, u.task.Id, i)
		add(x.loose, canonical(u.task.Id), i)
		for _, id := range u.aliases {
			add(x.inner, canonical(id), i)
		}
		for _, step := range u.task.Steps {
			// "Step 2" is numbered within its task, so it names nothing outside it.
			if strings.ContainsAny(step.Id, ".T") {
				add(x.inner, canonical(step.Id), i)
			}
		}
	}
	return x
}

func (x index) find(id string) []int {
	if found := x.exact[id]; found != nil {
		return found
	}
	if found := x.loose[canonical(id)]; found != nil {
		return found
	}
	return x.inner[canonical(id)]
}

func (x index) places(found []int) string {
	return fmt.Sprintf("the tasks at %s and %s both have it", x.units[found[0]].at, x.units[found[1]].at)
}

// assignKeys gives each task a key of its own, and warns of repeated ids.
func (x index) assignKeys(w *warnings) {
	copies := map[string]int{}
	steps := map[string]bool{}
	for i, u := range x.units {
		id := u.task.Id
		u.task.Key = id
		if first := x.exact[id][0]; first != i {
			for x.exact[u.task.Key] != nil {
				copies[id]++
				u.task.Key = fmt.Sprintf("%s~%d", id, copies[id]+1)
			}
			w.add(u.at, "the id %s is also used at %s; both tasks are kept, this one as %s", id, x.units[first].at, u.task.Key)
			continue
		}
		for _, step := range u.task.Steps {
			if key := u.at.file + " " + step.Id; strings.ContainsAny(step.Id, ".T") {
				if steps[key] {
					w.add(u.at, "task %s repeats the step id %s; both steps are kept", id, step.Id)
				}
				steps[key] = true
			}
		}
	}
}

// needs returns the positions of the tasks that a dependency of task i names.
func (x index) needs(i int, d dependency) ([]int, error) {
	one := func(id string) (int, error) {
		switch found := x.find(id); len(found) {
		case 0:
			return 0, d.at.errorf("task %s depends on %q, which is not in the plan; correct or remove the dependency", x.units[i].task.Id, id)
		case 1:
			return found[0], nil
		default:
			return 0, d.at.errorf("task %s depends on %q, which is ambiguous: %s; give them different ids", x.units[i].task.Id, id, x.places(found))
		}
	}
	from, to := 0, i-1
	if !d.everything {
		var err error
		if from, err = one(d.id); err != nil {
			return nil, err
		}
		if to = from; d.through != "" {
			if to, err = one(d.through); err != nil {
				return nil, err
			}
		}
		from, to = min(from, to), max(from, to)
	}
	// A task that names itself outright is a cycle, which the scheduler reports.
	selfMeant := from == to && !d.ofStep && canonical(d.id) == canonical(x.units[i].task.Id)
	var found []int
	for k := from; k <= to; k++ {
		if k != i || selfMeant {
			found = append(found, k)
		}
	}
	return found, nil
}

// ordering works out needs and after, one task at a time in file order.
type ordering struct {
	index
	warnings *warnings
	format   format
	// before holds the tasks of the wave that precedes each wave.
	before map[int][]int

	// floor is what the current run of peers waits for, and open the tasks since then.
	floor, open []int
	gate        []int
	// forward holds the tasks that wait for a later one, and furthest is the last position waited for.
	forward  map[int]bool
	furthest int
	edges    int
}

func order(x index, f format, w *warnings) error {
	o := &ordering{index: x, warnings: w, format: f, before: map[int][]int{}, forward: map[int]bool{}}
	waves := map[int][]int{}
	for i, u := range x.units {
		if u.wave > 0 {
			waves[u.wave] = append(waves[u.wave], i)
		}
	}
	numbers := slices.Sorted(maps.Keys(waves))
	for k := 1; k < len(numbers); k++ {
		o.before[numbers[k]] = waves[numbers[k-1]]
	}
	for i, u := range x.units {
		needs, err := o.needsOf(i)
		if err != nil {
			return err
		}
		after, stated := o.afterOf(i)
		u.task.OrderStated = stated
		for n, k := range distinct(slices.Concat(needs, after)) {
			if k > i {
				o.forward[i], o.furthest = true, max(o.furthest, k)
			}
			if n < len(needs) {
				u.task.Needs = append(u.task.Needs, x.units[k].task.Key)
			} else {
				u.task.After = append(u.task.After, x.units[k].task.Key)
			}
		}
		if err := o.spend(u, len(after)); err != nil {
			return err
		}
	}
	return nil
}

func (o *ordering) spend(u *unit, edges int) error {
	if o.edges += edges; o.edges > maxEdges {
		return tooManyEdges(u.at)
	}
	return nil
}

func tooManyEdges(at place) error {
	return at.errorf("the plan has more than %d dependencies; name only the tasks that each one needs directly", maxEdges)
}

func (o *ordering) needsOf(i int) ([]int, error) {
	u := o.units[i]
	var all []int
	for _, d := range u.dependencies {
		found, err := o.needs(i, d)
		switch {
		case err != nil && (u.task.Done || o.format == openSpec):
			// A done task is not run, and OpenSpec has no such field, so its numbers may mean anything.
			u.listed = u.listed && o.format != openSpec
			o.warnings.add(d.at, "%s", strings.TrimPrefix(err.Error(), d.at.String()+": "))
		case err != nil:
			return nil, err
		case d.ofStep && len(found) > 0 && found[len(found)-1] > i:
			// Steps of two tasks can interleave where whole tasks cannot.
			o.warnings.add(d.at, "a step of task %s depends on %s, which comes later; the file's order is kept, so join the tasks if that matters", u.task.Id, d.id)
		default:
			all = append(all, found...)
		}
		if err := o.spend(u, len(found)); err != nil {
			return nil, err
		}
	}
	return distinct(all), nil
}

// afterOf returns what task i follows beside its needs, and whether that is the plan's own word.
func (o *ordering) afterOf(i int) (after []int, stated bool) {
	u := o.units[i]
	switch {
	case o.format == manifest || o.format == taskMaster:
		// In these a task that says nothing follows the previous one alone.
		return nil, u.listed
	case u.barrier:
	case u.listed:
		o.open = append(o.open, i)
		return o.gate, true
	case u.wave > 0:
		o.open = append(o.open, i)
		return slices.Concat(o.floor, o.before[u.wave]), true
	case u.peers != "":
		if i == 0 || o.units[i-1].peers != u.peers || o.units[i-1].barrier || len(o.open) > 0 && o.units[o.open[0]].peers != u.peers {
			o.floor = o.closeOpen(i)
		}
		o.open = append(o.open, i)
		return o.floor, true
	}
	after = o.closeOpen(i)
	if o.floor = []int{i}; u.gate {
		o.gate = o.floor
	}
	if !u.barrier && (i == 0 || slices.Equal(after, []int{i - 1})) {
		return nil, false
	}
	return after, true
}

// closeOpen returns the tasks that stand for everything before task i.
// Those that may be waiting for i or a later task stay open, since waiting for them could be a cycle.
func (o *ordering) closeOpen(i int) []int {
	end := len(o.open)
	if first := slices.IndexFunc(o.open, func(k int) bool { return o.forward[k] }); first >= 0 && o.furthest >= i {
		end = first
	}
	closed := o.open[:end:end]
	o.open = o.open[end:]
	if slices.ContainsFunc(closed, func(k int) bool { return !o.units[k].listed }) {
		return closed
	}
	return slices.Concat(o.floor, closed)
}
