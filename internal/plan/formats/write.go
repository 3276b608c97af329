package formats

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
	"github.com/felloe-hq/felloe/internal/schedule"
)

// Both are far more than a person would read. They bound what a draft costs the hub.
const (
	maxDraftBytes = 1 << 20
	maxDraftItems = 2000
)

// Write renders an agent's manifest as Markdown that Read takes for the same tasks, numbered from 1, and for no check.
// Its error says what is wrong with the manifest.
func Write(manifest *structpb.Struct) (string, error) {
	encoded, err := json.MarshalIndent(manifest.AsMap(), "", "")
	if err != nil {
		return "", err
	}
	if len(encoded) > maxDraftBytes || strings.Count(string(encoded), "\n") > maxDraftItems {
		return "", fmt.Errorf("the plan is larger than the limit of %d MiB or %d values; write a shorter one", maxDraftBytes>>20, maxDraftItems)
	}
	src := sourceOf("task-manifest.json", string(encoded))
	if src.json, err = parseJSON(src, 0); err != nil {
		return "", err
	}
	d, err := readManifest(src)
	if err != nil {
		return "", err
	}
	if _, err := runnable(d, src); err != nil {
		return "", err
	}
	about := newRecord(src.json)
	var assumptions []string
	for _, assumption := range about.list("assumptions") {
		assumptions = append(assumptions, "- "+plainLine(assumption.Text))
	}
	level, wrapper := "## ", "## Tasks"
	if len(d.Units) == 1 {
		// In an OpenSpec change, a section around a single task would be taken for that task.
		level, wrapper = "### ", ""
	}
	parts := []string{
		// With the label, no title can be taken for a section that means something.
		strings.TrimSuffix("# Plan: "+plainLine(d.Title), ": "),
		labelled(level+"Goal\n\n", prose(about.scalar("goal"))), labelled(level+"Assumptions\n\n", prose(strings.Join(assumptions, "\n"))), wrapper,
	}
	numbers := map[string]string{}
	for i, u := range d.Units {
		numbers[u.Task.Key] = fmt.Sprint("Task ", i+1)
	}
	for i, u := range d.Units {
		section, err := writeTask(u, i+1, numbers)
		if err != nil {
			return "", err
		}
		parts = append(parts, section)
	}
	text := markdown.Paragraphs(parts...) + "\n"
	return text, cmp.Or(about.err, readsBack(text, len(d.Units)))
}

func sourceOf(name, text string) source {
	return source{reader: newReader(nil, plan.Options{}), path: name, shown: name, text: text}
}

// runnable resolves a draft, and refuses what a run would.
func runnable(d *plan.Draft, src source) (*pb.Plan, error) {
	p := &pb.Plan{Source: src.shown}
	if err := d.Resolve(p, src.Options, src.warnings); err != nil {
		return nil, err
	}
	if _, err := schedule.Build(p, false); err != nil {
		return nil, err
	}
	return d.Finish(p, &plan.Specification{}, src.warnings)
}

// readsBack guards the whole, whose parts were each tried alone.
func readsBack(text string, tasks int) error {
	src := sourceOf("plan.md", text)
	d, err := parse(src)
	if err != nil || len(d.Units) != tasks || len(d.Checks) > 0 {
		return errors.New("some of its text would be read as a part of the plan's structure; use plain sentences with no markup")
	}
	_, err = runnable(d, src)
	return err
}

// The forms of a task's lines.
const (
	headingForm   = "### Task %d: %s"
	filesLabel    = "- **Files:**"
	criteriaLabel = "- **Acceptance criteria:**"
	entryForm     = "\n  - %s"
	stepForm      = "\n- [ ] %d.%d %s"
)

func writeTask(u *plan.Unit, number int, numbers map[string]string) (string, error) {
	t := u.Task
	var fields []string
	if t.OrderStated {
		var needs []string
		for _, key := range t.Needs {
			needs = append(needs, numbers[key])
		}
		fields = append(fields, "- **Depends on:** "+cmp.Or(strings.Join(needs, ", "), "None"))
	}
	if t.Tier != "" {
		fields = append(fields, "- **Tier:** "+t.Tier)
	}
	var files, criteria, steps strings.Builder
	for _, file := range t.Files {
		// Only with the dot does a bare word look like a path.
		spellings := []string{"`" + file + "`", "`./" + file + "`"}
		at := slices.IndexFunc(spellings, func(s string) bool {
			return slices.Equal(readTask("x", filesLabel+fmt.Sprintf(entryForm, s)).GetFiles(), []string{file})
		})
		if at < 0 {
			return "", fmt.Errorf("task %s declares %q, which a plan cannot list; give its folder", t.Id, file)
		}
		fmt.Fprintf(&files, entryForm, spellings[at])
	}
	for _, criterion := range u.Accepts {
		fmt.Fprintf(&criteria, entryForm, spell(criterion.Text, func(s string) string {
			return only(readTask("x", criteriaLabel+fmt.Sprintf(entryForm, s)).GetCriteria()).GetText()
		}))
	}
	for i, step := range t.Steps {
		fmt.Fprintf(&steps, stepForm, number, i+1, spell(step.Text, func(s string) string {
			if numberingOf("1.1 "+s).word == taskWord {
				// It would also be the box of the task that it names.
				return ""
			}
			return only(readTask("x", fmt.Sprintf(stepForm, 1, 1, s)).GetSteps()).GetText()
		}))
	}
	return markdown.Paragraphs(
		fmt.Sprintf(headingForm, number, spell(t.Title, func(s string) string { return readTask(s, "").GetTitle() })),
		prose(markdown.Paragraphs(append([]string{t.Description}, t.SpecConstraints...)...)),
		strings.TrimSpace(strings.Join(fields, "\n")+labelled("\n"+filesLabel, files.String())+labelled("\n"+criteriaLabel, criteria.String())),
		labelled("**Steps:**\n", steps.String()),
	), nil
}

func labelled(label, body string) string {
	if body == "" {
		return ""
	}
	return label + body
}

// only returns the zero value unless there is just one item.
func only[T any](items []T) (item T) {
	if len(items) == 1 {
		return items[0]
	}
	return item
}

// readTask returns nil unless the text is read as one open task, with no warning.
func readTask(title, body string) *pb.PlanTask {
	src := sourceOf("plan.md", fmt.Sprintf(headingForm, 1, title)+"\n\n"+body+"\n")
	d, err := readMarkdown(src)
	if err != nil {
		return nil
	}
	p, _ := runnable(d, src)
	// That a task's tests are meant to fail is in its words, however they are spelt.
	warns := slices.ContainsFunc(p.GetWarnings(), func(warning string) bool { return !strings.Contains(warning, "meant to fail") })
	if task := only(p.GetTasks()); !task.GetDone() && !warns {
		return task
	}
	return nil
}

var markup = lazy.Compile("[-\\\\`*~\\[\\]()<>#&:]")

// spell puts text on one line, in the plainest Markdown for it that read gives back whole. Asking the reader keeps the two in step.
func spell(text string, read func(string) string) string {
	text = cmp.Or(plainLine(text), "…")
	for _, spelling := range []string{text, markup.ReplaceAllString(text, `\$0`)} {
		if !taskTag.MatchString(spelling) && read(spelling) == spelling {
			return spelling
		}
	}
	var entities strings.Builder
	for at, r := range text {
		if at > 0 && (r == ' ' || unicode.IsLetter(r) || unicode.IsDigit(r)) {
			entities.WriteRune(r)
		} else {
			fmt.Fprintf(&entities, "&#%d;", r)
		}
	}
	return entities.String()
}

// plainText has no control characters, which a terminal would obey, and none that the reader drops.
func plainText(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\ufeff' || r == unicode.ReplacementChar {
			return -1
		}
		return r
	}, withLineFeeds(markdown.WithoutPasted(text))))
}

func plainLine(text string) string { return markdown.OneLine(plainText(text)) }

var (
	// sentences matches lines that open as a sentence or a list item does, and so with no markup.
	sentences = lazy.Compile("^(?:[ \t]*(?:(?:[-*] )?(?:[\\pL\\d\"'(]|`[^`\n]).*)?(?:\n|$))*$")
	// taskTag is how a GSD plan is known.
	taskTag = lazy.Compile(`</?tasks?\b`)
)

// prose returns text as it is if nothing in it has a meaning in a plan, and otherwise in a fence.
func prose(text string) string {
	text = plainText(text)
	plain := sentences.MatchString(text) && !taskTag.MatchString(text)
	doc := markdown.Parse(text, func(int, string, ...any) { plain = false })
	if plain && len(doc.Boxes)+len(doc.Fields(doc.All())) == 0 &&
		strings.HasSuffix(markdown.OneLine(readTask("x", text).GetDescription()), markdown.OneLine(text)) {
		return text
	}
	return markdown.Quote(text)
}
