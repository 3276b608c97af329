package formats

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	gsdTask   = lazy.Compile(`(?m)(?:^|<tasks>|</task>)[ \t]*(<task(?:\s[^<>]*)?>)`)
	gsdField  = lazy.Compile(`<(?:name|n|action)>|\stype=["'](?:auto|checkpoint)`)
	gsdType   = lazy.Compile(`\stype=["']([^"']*)`)
	gsdStatus = lazy.Compile(`\sstatus=["']([^"']*)["']`)
	gsdNumber = lazy.Compile(`(?i)^task\s*\d[\w.]*\s*[:：–—-]\s*`)
	// gsdOwn is what tells GSD's own executor how to work.
	gsdOwn   = lazy.Compile(`(?ms)^<execution_context>.*?</execution_context>|^<output>.*?</output>|</?tasks>`)
	gsdTags  = lazy.Compile(`</?(?:automated|manual|human-check)>`)
	gsdPaths = lazy.Compile(`[,\n]`)
)

// readGSD reads the <task> blocks of a GSD plan. They only look like XML: their text holds bare "<" and "&".
func readGSD(src source) (*plan.Draft, error) {
	if !strings.Contains(src.text, "</task>") {
		return nil, nil
	}
	doc := markdown.Parse(src.text, ignore)
	masked := []byte(src.text)
	for at, l := range doc.Lines {
		if l.Kind == markdown.ExampleLine || at < doc.Start {
			copy(masked[doc.Offsets[at]:], strings.Repeat("\n", int(doc.Offsets[at+1]-doc.Offsets[at])))
		}
	}
	// outside is the text without its examples, at the same offsets.
	outside := string(masked)
	starts := gsdTask.FindAllStringSubmatchIndex(outside, plan.MaxTasks+1)
	if len(starts) == 0 || !gsdField.MatchString(outside[starts[0][2]:]) {
		return nil, nil
	}
	if !strings.Contains(outside, "<tasks>") && len((&markdownFile{Document: doc}).taskHeadings()) > 0 {
		// It only speaks of such blocks.
		return nil, nil
	}
	d := &plan.Draft{Format: gsd, Explicit: true, Reading: "each <task> block"}
	// GSD itself records a finished plan only by a summary beside it.
	stem, named := strings.CutSuffix(src.path, "PLAN.md")
	_, err := fs.Stat(src.fsys, stem+"SUMMARY.md")
	summarised := named && err == nil && !src.ticking

	var rest []string
	var gate []plan.Dependency
	end := int(doc.Offsets[doc.Start])
	for i, start := range starts {
		from, inside, next := start[2], start[3], len(outside)
		if i+1 < len(starts) {
			next = starts[i+1][2]
		}
		rest, end = append(rest, src.text[end:from]), next
		to := next
		if closing := strings.LastIndex(outside[inside:next], "</task>"); closing >= 0 {
			to, end = inside+closing, inside+closing+len("</task>")
		}
		line, _ := slices.BinarySearch(doc.Offsets, int32(from+1))
		u, tag := gsdUnit(src, strconv.Itoa(i+1), cleanText(src.text[inside:to]), src.at(line-1)), outside[from:inside]
		mark := &plan.Mark{Edit: plan.Edit{From: inside - 1, To: inside - 1, Text: ` status="done"`}}
		status := ""
		if at := gsdStatus.FindStringSubmatchIndex(tag); at != nil {
			mark.From, mark.To, status = from+at[0], from+at[1], tag[at[2]:at[3]]
		}
		if summarised {
			status = "done"
		}
		u.Marks, u.Dependencies = []*plan.Mark{mark}, slices.Clone(gate)
		src.setStatus(u, status, "pending")
		if kind := gsdType.FindStringSubmatch(tag); kind != nil && strings.HasPrefix(kind[1], "checkpoint") && !u.Task.Done {
			state, advice := dropped, "look at it once the run has ended"
			if !strings.HasSuffix(kind[1], "verify") {
				// What follows builds on a decision or a deed.
				state, advice, gate = held, `see to it, note the outcome in the plan, and give its tag status="done"`, []plan.Dependency{{ID: u.Task.Id, At: u.At}}
			}
			src.leaveOut(u, state, "it is a checkpoint for a person")
			src.warnings.Add(u.At, "task %s is a checkpoint for a person and is not run; %s", u.Task.Id, advice)
		}
		d.Units = append(d.Units, u)
	}
	// Front matter that cannot be read costs only this note.
	front, _ := parseFrontMatter(src, doc)
	prose := gsdOwn.ReplaceAllString(cleanText(strings.Join(append(rest, src.text[end:]), "")), "")
	around := markdown.Parse(prose, ignore)
	d.Preamble = markdown.Paragraphs(strings.TrimSpace(around.Render(around.All())), titledText("True once the plan is done", front.get("musthaves").prose("")))
	if phase := front.textOf("phase"); phase != "" {
		d.Title = markdown.OneLine(phase + " " + front.textOf("plan"))
	}
	return d, nil
}

func gsdUnit(src source, id, body string, at plan.Place) *plan.Unit {
	element := func(name string) string {
		_, after, _ := strings.Cut(body, "<"+name+">")
		text, _, _ := strings.Cut(after, "</"+name+">")
		return strings.TrimSpace(text)
	}
	// The options of a decision have names too.
	name := cmp.Or(element("decision"), element("name"), element("n"), element("what-built"))
	u := titledUnit(id, gsdNumber.ReplaceAllString(name, ""), at)
	u.Task.Description = body
	u.Accepts = append(criteriaIn(element("acceptance_criteria"), at), criteriaIn(element("done"), at)...)
	if verify := strings.TrimSpace(gsdTags.ReplaceAllString(element("verify"), "")); verify != "" {
		u.Accepts = append(u.Accepts, plan.Mention{Text: "Verified by: " + verify, At: at})
	}
	for _, item := range gsdPaths.Split(markdown.WithoutRemarks(element("files")), -1) {
		file := strings.Trim(strings.TrimPrefix(strings.TrimSpace(item), "- "), "` ")
		if file == "" {
			continue
		}
		if _, inside := plan.RepositoryPath(src.Checkout.Relative(file, ".")); !inside || strings.ContainsAny(file, " {}") || !strings.ContainsAny(file, "./") {
			// With a part of its files unknown, a task may write anywhere.
			u.Paths = nil
			break
		}
		u.Paths = append(u.Paths, plan.Mention{Text: file, At: at})
	}
	return u
}
