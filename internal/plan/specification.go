package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// criterionID is an id such as AC-1, AC1.2, FR-001a or REQ-AUTH-3.
const criterionID = `(?:(?:[A-Z]{2,5}-){1,2}|AC|FR|SC)\d+[a-z]?(?:[.-]\d+)*`

// specification is what a plan's documents demand.
type specification struct {
	// passages bind every task.
	passages []string
	// required criteria are judged whether or not a task cites them.
	required []*pb.Criterion
	// defined holds the criteria that have an id such as FR-001, and acceptance those that start with AC.
	defined    map[string]*pb.Criterion
	acceptance []*pb.Criterion
	// numbered holds Kiro's criteria, and numbers the range of them that "2" or "2.1" stands for.
	numbered []*pb.Criterion
	numbers  map[string]span
	stories  map[string]string
}

var (
	openSpecRequirement = regexp.MustCompile(`(?i)^(?:requirement|需求)\s*[:：]\s*(.+)`)
	deltaHeading        = regexp.MustCompile(`^(?i:ADDED|MODIFIED|REMOVED|RENAMED)\b`)
	userStory           = regexp.MustCompile(`(?i)^[^\pL]*(?:user story|用户故事)\s*(\d+)`)
	kiroRequirement     = regexp.MustCompile(`(?i)^[^\pL\d]*(?:(?:requirement|需求|要件)\s*(\d+)|(\d+)[.:：]\s)`)
	kiroCriterion       = regexp.MustCompile(`^(?:[-*]\s+)?\**(?:(\d+)\.)?(\d+)(?:[.)]\**|\**)\s+(\S.*)`)
	presentDefect       = regexp.MustCompile(`(?i)current behaviou?r|defect`)
	definitionLine      = regexp.MustCompile(`^(\**)\[?(` + criterionID + `)\]?(\**\s*[:：.–—-]|\**\s*\|)?\**\s*(.*)`)
)

// readSpecification reads the requirements in the Markdown documents that accompany the task files.
func readSpecification(f format, documents []*pb.Document) *specification {
	spec := &specification{defined: map[string]*pb.Criterion{}, numbers: map[string]span{}, stories: map[string]string{}}
	// Requirements come first, since a design often lists their ids again in a table of its own.
	documents = slices.Clone(documents)
	slices.SortStableFunc(documents, func(a, b *pb.Document) int { return specRank(a.Path) - specRank(b.Path) })
	for _, document := range documents {
		name := strings.ToLower(document.Path)
		if !isMarkdown(name) || strings.HasPrefix(name, "checklists/") || strings.HasPrefix(name, rulesFolder) {
			continue
		}
		m := scanMarkdown(source{text: document.Content, warnings: &warnings{}})
		spec.readDefinitions(m, f == specKit && name == "spec.md")
		switch {
		case f == specKit && name == "spec.md":
			spec.readStories(m)
		case f == kiro && (name == "requirements.md" || name == "bugfix.md"):
			spec.readNumbered(m)
		case strings.HasPrefix(name, "specs/"):
			spec.readDelta(m, document.Path)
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
func (s *specification) readDelta(m *markdown, name string) {
	if text := m.render(m.all()); text != "" {
		s.passages = append(s.passages, fmt.Sprintf("From `%s`:\n\n%s", name, text))
	}
	capability := path.Base(strings.TrimSuffix(strings.TrimSuffix(name, ".md"), "/spec"))
	var delta heading
	for _, h := range m.headings {
		if deltaHeading.MatchString(h.title) {
			delta = h
		}
		match := openSpecRequirement.FindStringSubmatch(h.title)
		if match == nil {
			continue
		}
		title := h.title
		if delta.holds(h.from) {
			title = strings.ToUpper(deltaHeading.FindString(delta.title)) + " " + title
		}
		s.required = append(s.required, &pb.Criterion{
			Id:   slug(capability) + "/" + slug(match[1]),
			Text: paragraphs(title, m.render(span{h.from + 1, h.to})),
		})
	}
}

// slug names a requirement by its first words, so that its id outlives edits around it.
func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	runes := []rune(strings.Join(words[:min(len(words), 5)], "-"))
	return strings.TrimSuffix(string(runes[:min(len(runes), 40)]), "-")
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:3])
}

// readStories reads Spec Kit's user stories, which tasks cite as [US1].
func (s *specification) readStories(m *markdown) {
	var stories []*pb.Criterion
	for _, h := range m.headings {
		if match := userStory.FindStringSubmatch(h.title); match != nil && s.defined["US"+match[1]] == nil {
			story := &pb.Criterion{Id: "US" + match[1], Text: paragraphs(h.title, m.render(span{h.from + 1, h.to}))}
			s.defined[story.Id], stories = story, append(stories, story)
		}
	}
	s.required = append(stories, s.required...)
}

// definition splits "**AC-1**: text". The id must be set off by bold type or punctuation.
func definition(text string) (id, rest string) {
	match := definitionLine.FindStringSubmatch(text)
	if match == nil || match[1] == "" && match[3] == "" && !strings.HasPrefix(match[2], "AC") {
		return "", text
	}
	return match[2], strings.Trim(match[4], "| ")
}

// readDefinitions reads the headings, items and table rows that open with a criterion's id.
func (s *specification) readDefinitions(m *markdown, required bool) {
	for at := m.start; at < len(m.lines); at++ {
		l := m.lines[at]
		if l.kind == example || l.text == "" || l.indent > 8 {
			continue
		}
		opening := strings.TrimPrefix(listMarker.ReplaceAllString(strings.TrimLeft(l.body(), "#|> "), ""), "[ ] ")
		if l.kind == headingLine {
			opening = "**" + strings.TrimLeft(opening, "*")
		}
		id, text := definition(opening)
		if id == "" || s.defined[id] != nil {
			continue
		}
		end := at + 1
		if l.kind == headingLine {
			end = within(m.headings, span{at, at + 1})[0].to
		}
		for l.kind != headingLine && end < len(m.lines) && m.lines[end].indent > l.indent {
			end++
		}
		criterion := &pb.Criterion{Id: id, Text: strings.TrimSpace(text + "\n" + m.render(span{at + 1, end}))}
		if criterion.Text == "" {
			continue
		}
		s.defined[id] = criterion
		if strings.HasPrefix(id, "AC") {
			s.acceptance = append(s.acceptance, criterion)
		}
		if required {
			s.required = append(s.required, criterion)
		}
	}
}

// readNumbered reads Kiro's requirements: criterion 2 under "Requirement 1" is 1.2.
func (s *specification) readNumbered(m *markdown) {
	var requirement, section heading
	number := ""
	for at := m.start; at < len(m.lines); at++ {
		l := m.lines[at]
		if l.kind == headingLine {
			section = within(m.headings, span{at, at + 1})[0]
			if match := kiroRequirement.FindStringSubmatch(section.title); match != nil && !requirement.holds(at) || match != nil && match[1] != "" {
				requirement, number = section, match[1]+match[2]
			}
		}
		match := kiroCriterion.FindStringSubmatch(l.body())
		if l.kind != prose || match == nil || l.indent > 1 || match[1] == "" && !requirement.holds(at) {
			continue
		}
		parent := match[1]
		if parent == "" {
			parent = number
		}
		id := parent + "." + match[2]
		if _, repeated := s.numbers[id]; repeated {
			continue
		}
		end := at + 1
		for end < len(m.lines) && m.lines[end].indent > l.indent {
			end++
		}
		criterion := &pb.Criterion{Id: id, Text: strings.TrimSpace(match[3] + "\n" + m.render(span{at + 1, end}))}
		here := span{len(s.numbered), len(s.numbered) + 1}
		whole, seen := s.numbers[parent]
		if !seen {
			whole = here
			if requirement.holds(at) {
				s.stories[parent] = m.story(requirement, at)
			}
		}
		// A bug's present behaviour is numbered too, and must not be demanded of the fix.
		if presentDefect.MatchString(section.title) && !requirement.holds(at) {
			s.numbers[id] = span{}
			continue
		}
		s.numbers[id], s.numbers[parent] = here, span{whole.from, here.to}
		s.numbered, s.required = append(s.numbered, criterion), append(s.required, criterion)
	}
}

// story returns a requirement's heading and the text before its criteria.
func (m *markdown) story(requirement heading, firstCriterion int) string {
	s := span{requirement.from, firstCriterion}
	if below := within(m.headings, span{s.from + 1, s.to}); len(below) > 0 {
		s.to = below[0].from
	}
	return m.render(s)
}
