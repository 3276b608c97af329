package formats

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	backlogFolder = lazy.Compile(`(?:^|/)\.?backlog/(?:tasks|completed|drafts)$`)
	backlogID     = lazy.Compile(`(?m)^id:`)
	backlogFields = lazy.Compile(`(?ms)^assignee:.*^created_date:`)
	backlogMarker = lazy.Compile(`(?m)^<!-- [A-Z_:]+:(?:BEGIN|END) -->\n?`)
	backlogNumber = lazy.Compile(`\d+(?:\.\d+)*`)
	itemNumber    = lazy.Compile(`^#\d+\s+`)
)

func isBacklogFolder(dir string) bool { return backlogFolder.MatchString(dir) }

func isBacklogTask(file, text string) bool {
	front := frontMatterText(text)
	return backlogID.MatchString(front) && (isBacklogFolder(path.Dir(file)) || backlogFields.MatchString(front))
}

// readBacklog reads one task file of Backlog.md.
func readBacklog(src source) (*plan.Draft, error) {
	if !isBacklogTask(src.path, src.text) {
		return nil, nil
	}
	doc := markdown.Parse(src.text, ignore)
	front, err := parseFrontMatter(src, doc)
	if front.textOf("id") == "" {
		return nil, err
	}
	r := newRecord(front)
	u := titledUnit(markdown.OneLine(r.scalar("id")), r.scalar("title"), r.at)
	u.Task.Description = markdown.Paragraphs("# "+u.Task.Title, strings.TrimSpace(backlogMarker.ReplaceAllString(doc.Render(doc.All()), "")),
		titledText("References", markdown.Paragraphs(r.get("references").prose(""), r.get("documentation").prose(""))))
	u.Marks = yamlStatus(front, "Done", "To Do")
	end := 0
	for _, h := range doc.Headings {
		if h.From < end || markdown.FieldNamed(h.Title) != markdown.AcceptanceField {
			continue
		}
		end = h.To
		for _, b := range markdown.Within(doc.Boxes, h.Span) {
			u.Accepts = append(u.Accepts, plan.Mention{Text: itemNumber.ReplaceAllString(strings.TrimSpace(b.ID+" "+b.Text), ""), At: src.at(b.From)})
			if len(u.Marks) > 0 {
				u.Marks = append(u.Marks, &plan.Mark{Edit: plan.Edit{From: b.MarkFrom, To: b.MarkTo, Text: "x"}, Open: " ", Done: b.Done, Parent: u.Marks[0]})
			}
		}
	}
	r.readNeeds(u, "dependencies")
	u.Listed, src.parents[u] = true, cmp.Or(r.scalar("parenttaskid"), r.textOf("parent"))
	src.setStatus(u, r.scalar("status"), "To Do")
	return &plan.Draft{Format: backlog, Explicit: true, Reading: "each task file", Title: u.Task.Title, Units: []*plan.Unit{u}}, r.err
}

// backlogKey makes the spellings of an id equal, as Backlog.md does: BACK-007, task-7 and 7. It sorts in their order.
func backlogKey(id string) string {
	var key strings.Builder
	for part := range strings.SplitSeq(backlogNumber.FindString(id), ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return id
		}
		fmt.Fprintf(&key, "%012d.", n)
	}
	return key.String()
}

// backlogIn returns all tasks of the Backlog.md folder dir, or of the tasks folder in it, as one plan.
func (r *reader) backlogIn(dir string) (at location, found bool) {
	if !isBacklogFolder(dir) {
		dir = path.Join(dir, "tasks")
	}
	if !isBacklogFolder(dir) {
		return at, false
	}
	keys := map[string]string{}
	for _, file := range r.glob(dir, "*.md") {
		if _, text, err := readText(r.fsys, file, plan.MaxBytes); err == nil && isBacklogTask(file, withLineFeeds(text)) {
			at.files, keys[file] = append(at.files, file), backlogKey(path.Base(file))
		}
	}
	slices.SortStableFunc(at.files, func(a, b string) int { return cmp.Compare(keys[a], keys[b]) })
	at.dir, at.name, at.alone = dir, backlog, true
	return at, len(at.files) > 0
}

// linkBacklog resolves the ids that task files name. A task outside the plan is not waited for.
func (r *reader) linkBacklog(at location, d *plan.Draft) {
	if len(at.files) > 1 {
		d.Title = ""
	}
	ids, outside := map[string]string{}, map[string]string{}
	for _, u := range d.Units {
		ids[backlogKey(u.Task.Id)] = u.Task.Id
	}
	for _, file := range r.glob(path.Dir(at.dir), "tasks/*.md", "completed/*.md") {
		outside[backlogKey(path.Base(file))] = file
	}
	done := map[string]bool{}
	isDone := func(file string) bool {
		if _, known := done[file]; !known {
			other := r.peek(file)
			done[file] = path.Base(path.Dir(file)) == "completed" || other != nil && len(other.Units) > 0 && other.Units[0].Task.Done && other.Units[0].Task.SkipReason == ""
		}
		return done[file]
	}
	for _, u := range d.Units {
		named := u.Dependencies
		u.Dependencies, r.parents[u] = nil, ids[backlogKey(r.parents[u])]
		for _, needed := range named {
			if key := backlogKey(needed.ID); ids[key] != "" {
				u.Dependencies = append(u.Dependencies, plan.Dependency{ID: ids[key], At: needed.At})
			} else if !u.Task.Done && !isDone(outside[key]) {
				r.warnings.Add(needed.At, "task %s depends on %s, which is neither done nor in this plan, and does not wait for it", u.Task.Id, needed.ID)
			}
		}
	}
	r.awaitSubtasks(d.Units)
}
