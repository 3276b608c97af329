package formats

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"sort"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// likelihood orders the ways in which one outline can be read.
type likelihood int

const (
	bulletsInTaskList    likelihood = 40
	bareList             likelihood = 45
	numberedSomewhere    likelihood = 52
	sectionsInTaskList   likelihood = 54
	listInWork           likelihood = 56
	listInTaskList       likelihood = 60
	boxesInTaskList      likelihood = 64
	sectionsWithBoxes    likelihood = 68
	numberedAtTop        likelihood = 72
	countedByAnyWord     likelihood = 76
	numberedInWork       likelihood = 80
	numberedBoxes        likelihood = 84
	backlogItems         likelihood = 88
	countedByStage       likelihood = 100
	lineInsteadOfHeading likelihood = -18
	insideBackground     likelihood = -26
	// closeCall is the widest gap at which the reading that lost is named.
	closeCall likelihood = 16
)

// part is one task of a reading: a section, or an item of a list in one.
type part struct {
	*section
	// item is empty for the whole section.
	item markdown.Span
}

func (p part) isItem() bool { return p.item != markdown.Span{} }

// home is the section that lists it.
func (p part) home() *section {
	if p.isItem() {
		return p.section
	}
	return p.parent
}

func (p part) span() markdown.Span { return cmp.Or(p.item, p.Span) }

// reading is one choice of the level that holds the work.
type reading struct {
	likelihood likelihood
	// each completes "a task is each …".
	each  string
	parts []part
}

func (r *reading) String() string { return fmt.Sprintf("each %s (%d)", r.each, len(r.parts)) }

// survey gathers the readings of one outline.
type survey struct {
	*markdownFile
	root *section
	// counted says how many sections each word numbers, not counting those inside one another.
	counted  map[string]int
	readings []*reading
	// isBacklog means that the file sorts its work by priority or status, or calls itself a to-do list.
	isBacklog, hasBuckets bool
}

var (
	toDoList      = lazy.Compile(`(?i)^[^\pL]*to[- ]?do(?:s| list)?\s*(?:$|[.:：(–—-])|\bTODOs?[^\pL]*$|\b(?:backlog|fix plan|wish ?list)\b|待办`)
	namesPriority = lazy.Compile(`(?i)priority|优先级|\bp\d\b`)
)

// readings returns the ways in which the sections under root can be read as tasks, the likeliest first.
func (m *markdownFile) readings(root *section) []*reading {
	v := &survey{markdownFile: m, root: root, counted: map[string]int{}}
	// Agents keep the steps of one change in a todo.md too, under a title of its own and with boxes.
	v.isBacklog = toDoList.MatchString(root.Title) || (root.Title == "" || len(m.Boxes) == 0) && toDoList.MatchString(strings.ReplaceAll(path.Base(m.path), "_", " "))
	v.count(root, nil)
	v.visit(root, 0)
	for _, r := range v.readings {
		slices.SortFunc(r.parts, func(a, b part) int { return a.span().From - b.span().From })
		v.settleRepeats(r)
	}
	found := slices.DeleteFunc(v.readings, func(r *reading) bool { return len(r.parts) < 2 && r.likelihood != backlogItems && !v.isLoneTask(r) })
	// A short checklist beside numbered work only sums that up, or follows it.
	heaviest := 0
	for _, r := range found {
		if slices.Contains([]likelihood{listInWork, listInTaskList, numberedAtTop, countedByAnyWord, numberedInWork}, r.likelihood) {
			heaviest = max(heaviest, v.weight(r.parts))
		}
	}
	for _, r := range found {
		if (r.likelihood == backlogItems || r.likelihood == sectionsWithBoxes || r.likelihood == numberedBoxes) && 2*v.weight(r.parts) < heaviest {
			r.likelihood = numberedSomewhere + 1
		}
	}
	slices.SortStableFunc(found, func(a, b *reading) int {
		return cmp.Or(int(b.likelihood-a.likelihood), v.weight(b.parts)-v.weight(a.parts))
	})
	return found
}

// isLoneTask reports whether a reading's one part stands by itself, and has all of the file's boxes.
func (v *survey) isLoneTask(r *reading) bool {
	return len(r.parts) == 1 && (r.parts[0].id != "" || r.likelihood == numberedBoxes || r.likelihood == sectionsWithBoxes) && len(v.Boxes) > 0 && len(markdown.Within(v.Boxes, r.parts[0].span())) == len(v.Boxes)
}

// weight is the lines that parts take, with a box as several.
func (v *survey) weight(parts []part) (lines int) {
	for _, p := range parts {
		lines += p.span().To - p.span().From + 3*len(markdown.Within(v.Boxes, p.span()))
	}
	return lines
}

func (v *survey) count(s *section, above []string) {
	buckets := 0
	for _, child := range s.children {
		switch {
		case child.id != "" && child.word != "" && !slices.Contains(above, child.word):
			v.counted[child.word]++
			v.count(child, append(above, child.word))
		case !child.role.neverWork():
			if child.role.isBucket() && !s.role.isContext() {
				buckets, v.hasBuckets = buckets+1, true
				v.isBacklog = v.isBacklog || buckets > 1 && (s == v.root || namesPriority.MatchString(child.Title)) || child.role == bucketRole && v.hasBoxes(child.Heading)
			}
			v.count(child, above)
		}
	}
}

func (v *survey) offer(l likelihood, each string, parts ...part) {
	if len(parts) == 0 {
		return
	}
	i := slices.IndexFunc(v.readings, func(r *reading) bool { return r.likelihood == l && r.each == each })
	if i < 0 {
		// Only a made-up file counts its headings by more words than this.
		if i = len(v.readings); i == 100 {
			return
		}
		v.readings = append(v.readings, &reading{likelihood: l, each: each})
	}
	v.readings[i].parts = append(v.readings[i].parts, parts...)
}

func whole(sections ...*section) (parts []part) {
	for _, s := range sections {
		parts = append(parts, part{section: s})
	}
	return parts
}

// visit offers what s holds. Numbered sections keep their insides to themselves: those are steps.
func (v *survey) visit(s *section, bias likelihood) {
	v.findAreas(s.children)
	chapters := v.areChapters(s.children)
	var series, others []*section
	for _, child := range s.children {
		switch {
		case v.isNumberedWork(child, chapters):
			series = append(series, child)
		case !child.role.neverWork() && !slices.Contains(notWorkWords, child.word):
			others = append(others, child)
		}
	}
	withBoxes := slices.DeleteFunc(slices.Clone(others), func(c *section) bool { return !v.hasBoxes(c.Heading) || c.role == testingRole })
	if len(series) > 0 {
		v.offerSeries(s, series, others, bias)
	}
	if v.isBacklog {
		v.offerBacklog(s, series, others)
	}
	// A lone section with boxes names the work only where the title does not.
	namesWork := s == v.root && len(withBoxes) == 1 && withBoxes[0].role == unknownRole && len(withBoxes[0].children) == 0 && (s.Title == "" || saysNothing.MatchString(s.Title))
	holdsWork := slices.ContainsFunc(withBoxes, func(c *section) bool { return !c.role.isContext() }) &&
		!slices.ContainsFunc(others, func(c *section) bool {
			return c.role.promisesWork() && !v.hasBoxes(c.Heading) && len(v.items(c.own(), numberedItem)) > 1
		})
	if (len(withBoxes) > 1 && holdsWork || namesWork) && !slices.ContainsFunc(withBoxes, func(c *section) bool { return c.role == taskListRole }) {
		v.offer(sectionsWithBoxes+bias, "section with boxes", whole(withBoxes...)...)
		// Their own subsections are no further tasks of this reading.
		bias--
	}
	plain := slices.DeleteFunc(slices.Clone(others), func(c *section) bool { return c.role.isContext() && (s.role != taskListRole || c.role != testingRole) })
	orders := slices.DeleteFunc(slices.Clone(plain), func(c *section) bool { return !isOrder(c.Title) })
	if len(series) == 0 && (s.role == taskListRole || s == v.root && v.isBacklog || (s.role == workRole || s == v.root) && 2*len(orders) > len(plain)) {
		v.offer(sectionsInTaskList+bias, "heading"+v.under(s), whole(plain...)...)
	}
	v.offerLists(s, bias)
	for _, child := range others {
		if child.role.isContext() {
			v.visit(child, min(bias, insideBackground))
		} else {
			v.visit(child, bias)
		}
	}
}

// findAreas takes a section such as "Testing" or "Dependencies" for work where its open boxes ask for some, as its siblings' do.
func (v *survey) findAreas(siblings []*section) {
	if !slices.ContainsFunc(siblings, func(s *section) bool { return !s.role.isContext() && v.hasBoxes(s.Heading) }) {
		return
	}
	for _, s := range siblings {
		if !s.role.isContext() || s.role.neverWork() && !mayBeArea.MatchString(s.Title) {
			continue
		}
		orders, claims, boxes := 0, 0, markdown.Within(v.Boxes, s.Span)
		for _, b := range boxes {
			if isOrder(b.Text) {
				orders++
			} else if claim.MatchString(b.Text) {
				claims++
			}
		}
		name := gist(s.name())
		if len(boxes) > 0 && (orders > claims || claims == 0 && (!strings.Contains(name, " ") || strings.HasSuffix(name, " tests"))) {
			s.role = unknownRole
		}
	}
}

// areChapters reports whether numbered siblings are the chapters of a document, such as "1. Goals" and "2. Plan", and not its tasks.
func (v *survey) areChapters(siblings []*section) bool {
	numbered, labelled, boxed, holdStages := 0, 0, 0, 0
	for _, s := range siblings {
		if s.id == "" || slices.Contains(stageWords, s.word) {
			continue
		}
		if numbered++; v.hasBoxes(s.Heading) {
			boxed++
		}
		if (s.role == asideRole || s.role == backgroundRole) && !s.parent.role.promisesWork() || s.role == taskListRole || s.role.isBucket() {
			labelled++
		}
		if slices.ContainsFunc(s.children, func(c *section) bool { return c.Level < lineLevel && slices.Contains(stageWords, c.word) }) {
			holdStages++
		}
	}
	return 3*boxed < 2*numbered && (labelled > 1 && 4*labelled >= numbered || 2*labelled >= numbered || holdStages == 1 && labelled > 0)
}

func (v *survey) isNumberedWork(s *section, amongChapters bool) bool {
	switch {
	case s.id == "" || slices.Contains(notWorkWords, s.word):
		return false
	case slices.Contains(stageWords, s.word):
		return v.counted[s.word] > 1 || len(s.children) < 2
	case amongChapters, s.role.neverWork() && !v.hasBoxes(s.Heading) && v.closes(s):
		return false
	case s.word != "":
		return v.counted[s.word] > 1
	}
	return len(s.parent.children) > 1 || len(s.children) == 0
}

// closes reports whether a numbered section with a title such as "Verification" stands before or after the work, and not in it.
func (v *survey) closes(s *section) bool {
	siblings := s.parent.children
	i, _ := slices.BinarySearchFunc(siblings, s.From, func(c *section, at int) int { return c.From - at })
	isLast := i+1 == len(siblings) || siblings[i+1].id == "" || siblings[i+1].role.neverWork() && i+2 >= len(siblings)
	if s.parent.role.promisesWork() {
		return isLast && s.role == criteriaRole && !mayBeArea.MatchString(s.rest)
	}
	return i == 0 || isLast
}

func (v *survey) offerSeries(parent *section, series, others []*section, bias likelihood) {
	boxed := 0
	for _, s := range series {
		if v.hasBoxes(s.Heading) {
			boxed++
		}
	}
	// One odd heading, such as "Bonus 1" after the phases, belongs with its siblings.
	lead := slices.MaxFunc(series, func(a, b *section) int { return v.counted[a.word] - v.counted[b.word] })
	l, each := numberedSomewhere, "numbered heading"
	switch {
	case slices.Contains(stageWords, lead.word):
		l = countedByStage
	case lead.word != "":
		l = countedByAnyWord
	case parent.role.promisesWork() || 2*boxed > len(series):
		l = numberedInWork
	case parent == v.root:
		l = numberedAtTop
	}
	if lead.word != "" {
		each = fmt.Sprintf("%q heading", cases.Title(language.Und).String(lead.word))
	}
	if lead.Level == lineLevel {
		l, each = l+lineInsteadOfHeading, strings.Replace(each, "heading", "line", 1)
	}
	// A section between or after them is a task too if it gives an order, or has boxes as they do.
	for _, s := range others {
		isWork := isOrder(s.Title) || 2*boxed > len(series) && v.hasBoxes(s.Heading) && (s.role == unknownRole || s.role == workRole)
		if isWork && s.Level == lead.Level && !slices.ContainsFunc(s.children, isNumbered) {
			series = append(series, s)
		}
	}
	v.offer(l+bias, each, whole(series...)...)
}

// offerBacklog takes the boxes of a backlog. A bucket with none has subsections or a plain list instead.
func (v *survey) offerBacklog(s *section, series, others []*section) {
	const each = "item of the backlog"
	if s.role.isContext() {
		return
	}
	items := v.items(s.own(), boxItem)
	switch {
	case s.role.isBucket() && s.role != doneBucketRole && len(s.children) == 0 && len(items) == 0, s.role == unknownRole && len(v.Boxes) == 0 && v.isOnlyList(s):
		items = v.items(s.own(), numberedItem, bulletItem)
	}
	v.offer(backlogItems, each, itemsOf(s, items)...)
	if !s.role.isBucket() {
		return
	}
	v.offer(backlogItems, each, whole(series...)...)
	holdsBuckets := slices.ContainsFunc(others, func(c *section) bool { return c.role.isBucket() })
	for _, child := range others {
		switch {
		case child.role.isBucket() || child.role.isContext() || v.hasBoxes(child.Heading):
		case holdsBuckets:
			child.role = bucketRole
		default:
			v.offer(backlogItems, each, part{section: child})
		}
	}
}

// isOnlyList reports whether a section of a file with no buckets has no paragraph, and so is an area of work and not one piece of it.
func (v *survey) isOnlyList(s *section) bool {
	own := s.own()
	return !v.hasBuckets && !isOrder(s.Title) && !slices.ContainsFunc(v.Lines[own.From:own.To], func(l markdown.Line) bool {
		return l.Kind == markdown.ProseLine && l.Indent == 0 && !l.IsListItem() && !markdown.IsRule(l)
	})
}

func itemsOf(s *section, items []markdown.Span) (parts []part) {
	for _, item := range items {
		parts = append(parts, part{s, item})
	}
	return parts
}

func (v *survey) under(s *section) string {
	if s == v.root {
		return ""
	}
	return fmt.Sprintf(" under %q", plainTitle(s.name()))
}

// offerLists offers the lists that are in s itself.
func (v *survey) offerLists(s *section, bias likelihood) {
	own := s.own()
	boxes, numbered := v.items(own, boxItem), v.items(own, numberedItem)
	if all := markdown.Within(v.Boxes, own); slices.ContainsFunc(all, isTopLevel) || len(all) > 0 && strings.Contains(all[0].ID, ".") {
		v.offer(numberedBoxes+bias, numberedBox, itemsOf(s, v.numberedSpans(all))...)
	}
	switch {
	case s.role.promisesWork():
		v.offer(boxesInTaskList+bias, "box"+v.under(s), itemsOf(s, boxes)...)
		l := listInWork
		if s.role == taskListRole {
			l = listInTaskList
			v.offer(bulletsInTaskList+bias, "item"+v.under(s), itemsOf(s, v.items(own, bulletItem))...)
		}
		if !v.isProcedure(numbered) {
			v.offer(l+bias, "numbered item"+v.under(s), itemsOf(s, numbered)...)
		}
	case s == v.root && v.isBacklog && len(v.Boxes) == 0 && len(s.children) == 0:
		v.offer(bareList, "item", itemsOf(s, v.items(own, numberedItem, bulletItem))...)
	case s == v.root && !slices.ContainsFunc(s.children, func(c *section) bool { return !c.role.isContext() }) && !v.isProcedure(numbered):
		v.offer(bareList, "numbered item", itemsOf(s, numbered)...)
	}
}

// isProcedure reports whether a list is the way through one change: over a third of its items leave nothing to review.
func (v *survey) isProcedure(items []markdown.Span) bool {
	idle := 0
	for _, item := range items {
		if b, _ := v.boxOf(item); changesNothing.MatchString(b.Text) {
			idle++
		}
	}
	return 3*idle > len(items)
}

// inner counts the numbered headings directly inside a reading's sections.
func (r *reading) inner() (n int) {
	for _, p := range r.parts {
		for _, child := range p.children {
			if !p.isItem() && child.id != "" && child.Level < lineLevel {
				n++
			}
		}
	}
	return n
}

// settleRepeats decides what it means that a reading's numbers start again in another section.
func (v *survey) settleRepeats(r *reading) {
	var runs [][]part
	var homes []*section
	for _, p := range r.parts {
		if len(homes) == 0 || homes[len(homes)-1] != p.home() {
			runs, homes = append(runs, nil), append(homes, p.home())
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], p)
	}
	if len(runs) < 2 || r.likelihood == backlogItems || v.idOf(runs[0][0]) == "" || !slices.ContainsFunc(runs[1:], func(run []part) bool { return v.idOf(run[0]) == v.idOf(runs[0][0]) }) {
		return
	}
	first, fullest := r.parts[0], slices.MaxFunc(runs, func(a, b []part) int { return v.weight(a) - v.weight(b) })
	switch isSmall := first.isItem() || first.Level == lineLevel; {
	case !first.isItem() && slices.ContainsFunc(runs, func(run []part) bool { return run[0] != fullest[0] && repeats(run, fullest) }):
		// A plan often lists its phases once in short and once in full.
		r.parts = slices.Concat(slices.DeleteFunc(runs, func(run []part) bool { return run[0] != fullest[0] && repeats(run, fullest) })...)
	case isSmall && !slices.ContainsFunc(homes, func(s *section) bool { return s.parent == nil || s.Level != homes[0].Level }):
		r.each, r.parts = "section with numbered steps", whole(homes...)
	}
}

// repeats reports whether most sections of a run have no name, or the number and the name of one in another.
func repeats(run, other []part) bool {
	same := 0
	for _, p := range run {
		i := sort.Search(len(other), func(i int) bool {
			return len(other[i].id) > len(p.id) || len(other[i].id) == len(p.id) && other[i].id >= p.id
		})
		name := gist(p.rest)
		if i < len(other) && other[i].id == p.id && (strings.Contains(gist(other[i].rest), name) || strings.Contains(name, gist(other[i].rest))) {
			same++
		}
	}
	return 2*same >= len(run)
}

func gist(title string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(markdown.WithoutRemarks(title)), isNoWord), " ")
}
