package formats

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

var (
	openSpecRequirement = lazy.Compile(`(?i)^(?:requirement|需求)\s*[:：]\s*(.+)`)
	deltaHeading        = lazy.Compile(`^(?i:ADDED|MODIFIED|REMOVED|RENAMED)\b`)
	userStory           = lazy.Compile(`(?i)^[^\pL]*(?:user story|用户故事)\s*(\d+)`)
	kiroRequirement     = lazy.Compile(`(?i)^[^\pL\d]*(?:(?:requirement|需求|要件)\s*(\d+)|(\d+)[.:：]\s)`)
	kiroCriterion       = lazy.Compile(`^(?:[-*]\s+)?\**(?:(\d+)\.)?(\d+)(?:[.)]\**|\**)\s+(\S.*)`)
	presentDefect       = lazy.Compile(`(?i)current behaviou?r|defect`)
)

// readSpecification reads the requirements in the Markdown documents that accompany the task files.
func readSpecification(f string, documents []*pb.Document) *plan.Specification {
	spec := &plan.Specification{Defined: map[string]*pb.Criterion{}, Numbers: map[string]markdown.Span{}, Stories: map[string]string{}}
	// Requirements come first, since a design often lists their ids again in a table of its own.
	documents = slices.Clone(documents)
	slices.SortStableFunc(documents, func(a, b *pb.Document) int { return specRank(a.Path) - specRank(b.Path) })
	for _, document := range documents {
		name := strings.ToLower(document.Path)
		if !isMarkdown(name) || strings.HasPrefix(name, "checklists/") || strings.HasPrefix(name, rulesFolder) {
			continue
		}
		m := markdown.Parse(document.Content, ignore)
		readDefinitions(spec, m, f == specKit && name == "spec.md")
		switch {
		case f == specKit && name == "spec.md":
			readStories(spec, m)
		case f == kiro && (name == "requirements.md" || name == "bugfix.md"):
			readNumbered(spec, m)
		case strings.HasPrefix(name, "specs/"):
			readDelta(spec, m, document.Path)
		}
	}
	return spec
}

func specRank(name string) int {
	if base := strings.ToLower(path.Base(name)); base == "requirements.md" || base == "spec.md" {
		return 0
	}
	return 1
}

// readDelta reads one of an OpenSpec change's spec files.
func readDelta(s *plan.Specification, m *markdown.Document, name string) {
	if text := m.Render(m.All()); text != "" {
		s.Passages = append(s.Passages, fmt.Sprintf("From `%s`:\n\n%s", name, text))
	}
	capability := path.Base(strings.TrimSuffix(strings.TrimSuffix(name, ".md"), "/spec"))
	var delta markdown.Heading
	for _, h := range m.Headings {
		if deltaHeading.MatchString(h.Title) {
			delta = h
		}
		match := openSpecRequirement.FindStringSubmatch(h.Title)
		if match == nil {
			continue
		}
		title := h.Title
		if delta.Holds(h.From) {
			title = strings.ToUpper(deltaHeading.FindString(delta.Title)) + " " + title
		}
		s.Required = append(s.Required, &pb.Criterion{
			Id:   slug(capability) + "/" + slug(match[1]),
			Text: markdown.Paragraphs(title, m.Render(h.Body())),
		})
	}
}

// slug names a requirement by its first words, so that its id outlives edits around it.
func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	runes := []rune(strings.Join(words[:min(len(words), 5)], "-"))
	return strings.TrimSuffix(string(runes[:min(len(runes), 40)]), "-")
}

// readStories reads Spec Kit's user stories, which tasks cite as [US1].
func readStories(s *plan.Specification, m *markdown.Document) {
	var stories []*pb.Criterion
	for _, h := range m.Headings {
		if match := userStory.FindStringSubmatch(h.Title); match != nil && s.Defined["US"+match[1]] == nil {
			story := &pb.Criterion{Id: "US" + match[1], Text: markdown.Paragraphs(h.Title, m.Render(h.Body()))}
			s.Defined[story.Id], stories = story, append(stories, story)
		}
	}
	s.Required = append(stories, s.Required...)
}

// readDefinitions reads the headings, items and table rows that open with a criterion's id.
func readDefinitions(s *plan.Specification, m *markdown.Document, required bool) {
	for at := m.Start; at < len(m.Lines); at++ {
		l := m.Lines[at]
		if l.Kind == markdown.ExampleLine || l.Text == "" || l.Indent > 8 {
			continue
		}
		opening := strings.TrimPrefix(markdown.ListMarker.ReplaceAllString(strings.TrimLeft(l.Body(), "#|> "), ""), "[ ] ")
		if l.Kind == markdown.HeadingLine {
			opening = "**" + strings.TrimLeft(opening, "*")
		}
		id, text := plan.Definition(opening)
		if id == "" || s.Defined[id] != nil {
			continue
		}
		end := at + 1
		if l.Kind == markdown.HeadingLine {
			end = markdown.Within(m.Headings, markdown.Span{From: at, To: at + 1})[0].To
		}
		for l.Kind != markdown.HeadingLine && end < len(m.Lines) && m.Lines[end].Indent > l.Indent {
			end++
		}
		criterion := &pb.Criterion{Id: id, Text: strings.TrimSpace(text + "\n" + m.Render(markdown.Span{From: at + 1, To: end}))}
		if criterion.Text == "" {
			continue
		}
		s.Defined[id] = criterion
		if strings.HasPrefix(id, "AC") {
			s.Acceptance = append(s.Acceptance, criterion)
		}
		if required {
			s.Required = append(s.Required, criterion)
		}
	}
}

// readNumbered reads Kiro's requirements: criterion 2 under "Requirement 1" is 1.2.
func readNumbered(s *plan.Specification, m *markdown.Document) {
	var requirement, section markdown.Heading
	number := ""
	for at := m.Start; at < len(m.Lines); at++ {
		l := m.Lines[at]
		if l.Kind == markdown.HeadingLine {
			section = markdown.Within(m.Headings, markdown.Span{From: at, To: at + 1})[0]
			if match := kiroRequirement.FindStringSubmatch(section.Title); match != nil && !requirement.Holds(at) || match != nil && match[1] != "" {
				requirement, number = section, match[1]+match[2]
			}
		}
		match := kiroCriterion.FindStringSubmatch(l.Body())
		if l.Kind != markdown.ProseLine || match == nil || l.Indent > 1 || match[1] == "" && !requirement.Holds(at) {
			continue
		}
		parent := cmp.Or(match[1], number)
		id := parent + "." + match[2]
		if _, repeated := s.Numbers[id]; repeated {
			continue
		}
		end := at + 1
		for end < len(m.Lines) && m.Lines[end].Indent > l.Indent {
			end++
		}
		criterion := &pb.Criterion{Id: id, Text: strings.TrimSpace(match[3] + "\n" + m.Render(markdown.Span{From: at + 1, To: end}))}
		here := markdown.Span{From: len(s.Numbered), To: len(s.Numbered) + 1}
		whole, seen := s.Numbers[parent]
		if !seen {
			whole = here
			if requirement.Holds(at) {
				s.Stories[parent] = story(m, requirement, at)
			}
		}
		// A bug's present behaviour is numbered too, and must not be demanded of the fix.
		if presentDefect.MatchString(section.Title) && !requirement.Holds(at) {
			s.Numbers[id] = markdown.Span{}
			continue
		}
		s.Numbers[id], s.Numbers[parent] = here, markdown.Span{From: whole.From, To: here.To}
		s.Numbered, s.Required = append(s.Numbered, criterion), append(s.Required, criterion)
	}
}

// story returns a requirement's heading and the text before its criteria.
func story(m *markdown.Document, requirement markdown.Heading, firstCriterion int) string {
	s := markdown.Span{From: requirement.From, To: firstCriterion}
	if below := markdown.Within(m.Headings, s.Body()); len(below) > 0 {
		s.To = below[0].From
	}
	return m.Render(s)
}
