package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/vocab"
)

// partBreak separates the descriptions of joined tasks, so that Tick can find each part again.
const partBreak = "\n\n<!-- joined with the next task -->\n\n"

// join merges each red phase with the next, and each of groups, into one task at its first part's place.
func join(units []*unit, groups [][]string, settingsFile string, w *warnings) ([]*unit, error) {
	sets := newSets(len(units))
	for i, u := range units {
		switch {
		case u.red && i+1 < len(units):
			sets.unite(i, i+1)
		case u.red && !u.task.Done:
			w.add(u.at, "the tests of task %s are meant to fail, but no task follows to make them pass", u.task.Id)
		}
	}
	ids := indexUnits(units)
	for _, group := range groups {
		members, err := ids.joined(group, place{file: settingsFile}, w)
		if err != nil {
			return nil, err
		}
		for k := 1; k < len(members); k++ {
			first, next := members[k-1], members[k]
			sets.unite(first, next)
			// A task that relies on file order cannot move ahead of those before it.
			if units[next].listed || next <= first+1 {
				continue
			}
			for i := first + 1; i < next; i++ {
				sets.unite(first, i)
			}
			w.add(units[first+1].at, "the tasks between %s and %s are joined with them, to keep the plan's order",
				units[first].task.Id, units[next].task.Id)
		}
	}
	parts := make([][]*unit, len(units))
	for i, u := range units {
		first := sets.first(i)
		parts[first] = append(parts[first], u)
	}
	var joined []*unit
	for _, group := range parts {
		if len(group) > 0 {
			joined = append(joined, merge(group))
		}
	}
	return joined, nil
}

// joined returns the positions of a join's tasks, in order.
func (x index) joined(group []string, settings place, w *warnings) ([]int, error) {
	var members []int
	var missing []string
	for _, id := range group {
		found := x.find(id)
		if len(found) > 1 {
			return nil, settings.errorf("join names %q, which is ambiguous: %s; give them different ids", id, x.places(found))
		}
		if members = append(members, found...); len(found) == 0 {
			missing = append(missing, id)
		}
	}
	switch file := x.units[0].at.file; {
	case len(members) == 0:
		// The settings serve every plan in the repository.
		w.add(place{file: file}, "the join of %s in %s names no task of this plan", strings.Join(group, ", "), settings)
	case len(missing) > 0:
		return nil, settings.errorf("join names %q, which is no task of %s; correct or remove it", missing[0], file)
	}
	slices.Sort(members)
	return members, nil
}

// sets is a union-find whose roots are the lowest members.
type sets []int

func newSets(n int) sets {
	s := make(sets, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func (s sets) first(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

func (s sets) unite(a, b int) {
	a, b = s.first(a), s.first(b)
	s[max(a, b)] = min(a, b)
}

func merge(parts []*unit) *unit {
	if len(parts) == 1 {
		return parts[0]
	}
	u := newUnit("", "", parts[0].at)
	u.listed, u.task.Done = true, true
	var ids, titles, descriptions []string
	filesKnown := true
	for _, part := range parts {
		u.task.Done = u.task.Done && part.task.Done
	}
	for _, part := range parts {
		t := part.task
		ids, u.aliases = append(ids, t.Id), append(append(u.aliases, t.Id), part.aliases...)
		if t.SkipReason != "" && !u.task.Done {
			// Joining is no reason to run it, or to tick it.
			continue
		}
		titles, descriptions = append(titles, t.Title), append(descriptions, t.Description)
		u.task.SkipReason = cmp.Or(u.task.SkipReason, t.SkipReason)
		if u.task.Tier != string(vocab.Capable) && t.Tier != "" && t.Tier != string(vocab.Cheap) {
			u.task.Tier = t.Tier
		}
		u.task.Steps = append(u.task.Steps, t.Steps...)
		u.task.SpecConstraints = append(u.task.SpecConstraints, t.SpecConstraints...)
		u.paths, filesKnown = append(u.paths, part.paths...), filesKnown && len(part.paths) > 0
		u.accepts = append(u.accepts, part.accepts...)
		u.requirements = append(u.requirements, part.requirements...)
		u.dependencies = append(u.dependencies, part.dependencies...)
		u.listed, u.barrier, u.gate = u.listed && part.listed, u.barrier || part.barrier, u.gate || part.gate
	}
	if len(ids) > 4 {
		// An id ends up in file names, so it must stay short.
		ids = []string{ids[0], "", ids[len(ids)-1]}
	}
	u.task.Id, u.task.Title = strings.Join(ids, "+"), strings.Join(titles, " + ")
	u.task.Description = strings.Join(descriptions, partBreak)
	u.someFilesUnknown = !filesKnown
	return u
}
