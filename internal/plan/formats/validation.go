package formats

import (
	"path"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/markdown"
)

// maxValidationBytes bounds a file's "Validation Commands", since each line may be parsed again, and is then run for every commit.
const maxValidationBytes = 32 << 10

var validationTitle = lazy.Compile(`(?i)^[^\pL]*(?:validation\s+commands?|验证命令)[^\pL]*$`)

func isValidation(title string) bool {
	return (strings.Contains(title, "验证命令") || strings.Contains(strings.ToLower(title), "validation")) && validationTitle.MatchString(markdown.WithoutRemarks(title))
}

// readValidation takes the draft's checks from its "Validation Commands" sections, and returns the lines of those.
func (m *markdownFile) readValidation(d *plan.Draft) []markdown.Span {
	var read []markdown.Span
	room := maxValidationBytes
	for _, section := range m.validationSections(d.Units) {
		if room -= int(m.Offsets[section.To] - m.Offsets[section.From]); room < 0 {
			m.warn(section.From, "the validation commands are longer than the limit of %d KiB, so these and the rest are not run; put them in a script", maxValidationBytes>>10)
			break
		}
		// Its boxes make it look like a task to some grammars. It is one if it has a number, or asks for more than commands.
		own := slices.IndexFunc(d.Units, func(u *plan.Unit) bool { return u.From == section.From })
		if own >= 0 {
			isWork := func(b markdown.Box) bool {
				commands, _ := listedCommands(b.Text, true)
				return b.ID != "" || len(commands) == 0
			}
			if numberingOf(m.Lines[section.From].Text).id != "" || slices.ContainsFunc(markdown.Within(m.Boxes, section), isWork) {
				continue
			}
			d.Units = slices.Delete(d.Units, own, own+1)
		}
		d.Checks, read = append(d.Checks, m.sectionChecks(section)...), append(read, section)
	}
	return read
}

// validationSections returns what lies under each such heading, up to the next task. Outside a task, a bold line serves as a heading.
func (m *markdownFile) validationSections(tasks []*plan.Unit) (sections []markdown.Span) {
	isTitle := func(l markdown.Line) bool {
		return l.Kind == markdown.HeadingLine || l.Kind == markdown.ProseLine && strings.HasPrefix(l.Text, "**") && strings.HasSuffix(strings.TrimRight(l.Text, ":："), "**")
	}
	for at := m.Start; at < len(m.Lines); at++ {
		if !isTitle(m.Lines[at]) || !isValidation(m.Lines[at].Text) {
			continue
		}
		section := markdown.Span{From: at, To: at + 1}
		if h := markdown.Within(m.Headings, section); len(h) > 0 {
			section = h[0].Span
		} else if before := markdown.Within(tasks, markdown.Span{From: 0, To: at + 1}); len(before) > 0 && before[len(before)-1].Holds(at) {
			continue
		} else {
			for section.To < len(m.Lines) && !isTitle(m.Lines[section.To]) {
				section.To++
			}
		}
		if inside := markdown.Within(tasks, markdown.Span{From: at + 1, To: section.To}); len(inside) > 0 {
			section.To = inside[0].From
		}
		sections, at = append(sections, section), section.To-1
	}
	return sections
}

func (m *markdownFile) sectionChecks(section markdown.Span) []*pb.Check {
	var checks []*pb.Check
	list := m.newShell()
	for at := section.From + 1; at < section.To; at++ {
		l := m.Lines[at]
		if block := markdown.Within(m.Fences, markdown.Span{From: at, To: at + 1}); len(block) > 0 {
			checks = append(checks, m.blockChecks(block[0])...)
		}
		if l.Kind == markdown.ExampleLine || l.Kind == markdown.HeadingLine {
			continue
		}
		text := markdown.ListMarker.ReplaceAllString(l.Body(), "")
		if l.Kind == markdown.BoxLine {
			text = markdown.Within(m.Boxes, markdown.Span{From: at, To: at + 1})[0].Text
		} else if l.IsListItem() && strings.Count(text, "`")%2 == 1 {
			text = m.Wrapped(text, at)
		}
		commands, dir := listedCommands(text, l.IsListItem())
		for _, command := range commands {
			if dir != "" {
				command = "cd '" + dir + "' && " + command
			}
			checks = append(checks, list.read([]string{command}, at)...)
			list.leaveLine()
		}
	}
	if len(checks) == 0 {
		m.warn(section.From, "no command was found under this heading; list each in backticks, or in a fenced block")
	}
	return checks
}

func (m *markdownFile) blockChecks(block markdown.Fence) []*pb.Check {
	_, info, _ := strings.Cut(strings.ToLower(m.Lines[block.From].Text), block.Marker)
	language, _, _ := strings.Cut(strings.TrimSpace(info), " ")
	if !slices.Contains([]string{"", "sh", "bash", "zsh", "shell", "console", "shell-session", "terminal", "text", "txt"}, language) {
		m.warn(block.From, "this %s block is not run; mark it as sh if it holds shell commands", language)
		return nil
	}
	body := m.Lines[block.From+1 : block.To]
	if block.Closed {
		body = body[:len(body)-1]
	}
	prompted := slices.ContainsFunc(body, func(l markdown.Line) bool { return strings.HasPrefix(l.Body(), "$ ") })
	indent := strings.Repeat(" ", max(0, strings.Index(m.Lines[block.From].Text, block.Marker)))
	script := make([]string, len(body))
	for i, l := range body {
		text := strings.TrimPrefix(strings.TrimRight(markdown.WithoutPasted(l.Text), " \t"), indent)
		switch command, hasPrompt := strings.CutPrefix(strings.TrimSpace(text), "$ "); {
		case hasPrompt:
			script[i] = command
		case !prompted:
			script[i] = text
		case i > 0 && continued.MatchString(script[i-1]):
			// Where there are prompts, any other line is output.
			script[i] = strings.TrimPrefix(text, "> ")
		}
	}
	return m.newShell().read(script, block.From+1)
}

var (
	continued = lazy.Compile(`(?:\\|&&|\|)$`)
	codeSpan  = lazy.Compile("`+([^`]+)`+")
	// leadIn matches what may come before a command: nothing, a label or "Run".
	leadIn = lazy.Compile(`(?i)(?:^|[:：|–—→]|\s-|\b(?:run|execute)|运行|执行)[\s*_]*$`)
	// notToRun matches a label that forbids a command, or that opens what one prints.
	notToRun = lazy.Compile(`(?i)\b(?:not|never|don['’]t|avoid|skip|manual(?:ly)?|expect(?:ed|s)?|note|example)\b|^\W*(?:output|results?)\b|不要|禁止|手动|预期`)
	inFolder = lazy.Compile(`(?i)^[\s(,]*(?:run )?(?:in|from|inside)(?: the)?\s*$`)

	// A plain item is a command if a known tool opens it, and none of its words is that of a sentence.
	plainCommand = lazy.Compile(`^(?:[\pL *-]{1,40}[:：][\s*]+|Run |\$ )?((?:[A-Z_]+=\S+ )*(?:\./\S+|go (?:test|vet|build|run|tool)|cd \S+ &&|` +
		`make|just|npm|npx|pnpm|yarn|bunx?|deno|node|tsc|eslint|cargo|golangci-lint|staticcheck|pytest|python3?|uvx?|poetry|tox|ruff|mypy|` +
		`mvn|gradle|dotnet|mix|bundle exec|rake|rspec|composer|php|swift|bash|sh|shellcheck)(?: .*?)??)(?:\s+(?:[-–—#] .*|\(.*\)))?$`)
	sentence = lazy.Compile(`(?i)\s(?:an?|the|sure|is|are|should|must|pass(?:es)?|succeeds|works|and|or|to|with|for|in|on|it|that)(?:\s|$)|\pL[.。]$|\p{Han}`)
)

// listedCommands returns the commands that a line of text tells its reader to run, and the folder that it names for them.
func listedCommands(text string, isItem bool) (commands []string, dir string) {
	spans := codeSpan.FindAllStringSubmatchIndex(text, -1)
	if len(spans) == 0 {
		plain := plainCommand.FindStringSubmatchIndex(text)
		if !isItem || plain == nil || notToRun.MatchString(text[:plain[2]]) || sentence.MatchString(text[plain[2]:plain[3]]) {
			return nil, ""
		}
		return []string{text[plain[2]:plain[3]]}, ""
	}
	from, end := 0, 0
	for i, s := range spans {
		code, before, after := strings.TrimPrefix(strings.TrimSpace(text[s[2]:s[3]]), "$ "), text[end:s[0]], text[s[1]:]
		end = s[1]
		switch {
		case len(commands) > 0 && inFolder.MatchString(before) && !strings.ContainsAny(code, "' ") && !fileName.MatchString(code):
			return commands, code
		case len(commands) > 0 && !between.MatchString(strings.Replace(before, "then", "", 1)), notToRun.MatchString(text[from:s[0]]):
			return commands, ""
		case len(commands) == 0 && !leadIn.MatchString(text[:s[0]]), namesFile(code):
		case i+1 < len(spans) && !strings.Contains(code, " ") && strings.Trim(after[:spans[i+1][0]-end], "* ") == ":":
			// It is the label of the next.
		default:
			commands, from = append(commands, code), end
		}
	}
	return commands, ""
}

// namesFile reports whether code is a lone file or folder that is no script.
func namesFile(code string) bool {
	isScript := strings.HasPrefix(code, "./") || slices.Contains([]string{".sh", ".bash"}, path.Ext(code))
	return !strings.Contains(code, " ") && (strings.HasSuffix(code, "/") || fileName.MatchString(code) && !isScript)
}

// distinctChecks keeps the first of each command, since tasks often repeat one.
func distinctChecks(checks []*pb.Check) []*pb.Check {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(checks, func(check *pb.Check) bool {
		id := [2]string{check.GetDir(), check.GetCommand()}
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}
