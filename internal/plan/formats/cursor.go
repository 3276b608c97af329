package formats

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var todosKey = lazy.Compile(`(?m)^todos:`)

// readCursor reads a plan that Cursor's plan mode saved, if its front matter lists todos.
func readCursor(src source) (*plan.Draft, error) {
	if !todosKey.MatchString(frontMatterText(src.text)) {
		return nil, nil
	}
	doc := markdown.Parse(src.text, ignore)
	front, err := parseFrontMatter(src, doc)
	todos := front.get("todos")
	if todos == nil || todos.kind != jsonArray || len(todos.items) == 0 {
		return nil, err
	}
	d := &plan.Draft{
		Format: cursor, Explicit: true, Reading: "each todo of the front matter", Title: markdown.OneLine(front.textOf("name")),
		// A model wrote the ids, and a person may have deleted todos since.
		LooseDependencies: true,
		Preamble:          markdown.Paragraphs(front.textOf("overview"), doc.Render(doc.All())),
	}
	for i, item := range plan.CapTasks(todos.items) {
		r := &record{node: item}
		id := cmp.Or(markdown.OneLine(r.scalar("id")), strconv.Itoa(i+1))
		content := cmp.Or(r.scalar("content"), r.scalar("title"), cleanText(item.text))
		title, _, _ := strings.Cut(content, "\n")
		u := titledUnit(id, title, item.at)
		u.Task.Description, u.Marks = cmp.Or(content, u.Task.Title), yamlStatus(item, "completed", "pending")
		r.readNeeds(u, "dependencies")
		if src.setStatus(u, r.scalar("status"), "pending"); r.err != nil {
			return nil, r.err
		}
		d.Units = append(d.Units, u)
	}
	trustDependencies(d.Units)
	return d, nil
}
