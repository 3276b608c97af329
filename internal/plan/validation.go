package plan

import (
	"path"
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// maxValidationBytes bounds a file's "Validation Commands", since each line may be parsed again, and is then run for every commit.
const maxValidationBytes = 32 << 10

var validationTitle = regexp.MustCompile(`(?i)^[^\pL]*(?:validation\s+commands?|验证命令)[^\pL]*$`)

func isValidation(title string) bool {
	return (strings.Contains(title, "验证命令") || strings.Contains(strings.ToLower(title), "validation")) && validationTitle.MatchString(withoutRemarks(title))
}

// readValidation takes the draft's checks from its "Validation Commands" sections, and returns the lines of those.
func (m *markdown) readValidation(d *draft) []span {
	var read []span
	room := maxValidationBytes
	for _, section := range m.validationSections(d.units) {
		if room -= int(m.offsets[section.to] - m.offsets[section.from]); room < 0 {
			m.warn(section.from, "the validation commands are longer than the limit of %d KiB, so these and the rest are not run; put them in a script", maxValidationBytes>>10)
			break
		}
		// Its boxes make it look like a task to some grammars. It is one if it has a number, or asks for more than commands.
		own := slices.IndexFunc(d.units, func(u *unit) bool { return u.span.from == section.from })
		if own >= 0 {
			isWork := func(b box) bool { commands, _ := listedCommands(b.text, true); return b.id != "" || len(commands) == 0 }
			if id, _ := sectionNumber(m.lines[section.from].text); id != "" || slices.ContainsFunc(within(m.boxes, section), isWork) {
				continue
			}
			d.units = slices.Delete(d.units, own, own+1)
		}
		d.checks, read = append(d.checks, m.sectionChecks(section)...), append(read, section)
	}
	return read
}

// validationSections returns what lies under each such heading, up to the next task. Outside a task, a bold line serves as a heading.
func (m *markdown) validationSections(units []*unit) []span {
	var tasks, sections []span
	for _, u := range units {
		tasks = append(tasks, u.span)
	}
	isTitle := func(l line) bool {
		return l.kind == headingLine || l.kind == prose && strings.HasPrefix(l.text, "**") && strings.HasSuffix(strings.TrimRight(l.text, ":："), "**")
	}
	for at := m.start; at < len(m.lines); at++ {
		if !isTitle(m.lines[at]) || !isValidation(m.lines[at].text) {
			continue
		}
		section := span{at, at + 1}
		if h := within(m.headings, section); len(h) > 0 {
			section = h[0].span
		} else if before := within(tasks, span{0, at + 1}); len(before) > 0 && before[len(before)-1].holds(at) {
			continue
		} else {
			for section.to < len(m.lines) && !isTitle(m.lines[section.to]) {
				section.to++
			}
		}
		if inside := within(tasks, span{at + 1, section.to}); len(inside) > 0 {
			section.to = inside[0].from
		}
		sections, at = append(sections, section), section.to-1
	}
	return sections
}

func (m *markdown) sectionChecks(section span) []*pb.Check {
	var checks []*pb.Check
	list := m.newShell()
	for at := section.from + 1; at < section.to; at++ {
		l := m.lines[at]
		if block := within(m.fences, span{at, at + 1}); len(block) > 0 {
			checks = append(checks, m.blockChecks(block[0])...)
		}
		if l.kind == example || l.kind == headingLine {
			continue
		}
		text := listMarker.ReplaceAllString(l.body(), "")
		if l.kind == checkboxLine {
			text = within(m.boxes, span{at, at + 1})[0].text
		} else if l.listItem() && strings.Count(text, "`")%2 == 1 {
			text = m.wrapped(text, at)
		}
		commands, dir := listedCommands(text, l.listItem())
		for _, command := range commands {
			if dir != "" {
				command = "cd '" + dir + "' && " + command
			}
			checks = append(checks, list.read([]string{command}, at)...)
			list.leaveLine()
		}
	}
	if len(checks) == 0 {
		m.warn(section.from, "no command was found under this heading; list each in backticks, or in a fenced block")
	}
	return checks
}

func (m *markdown) blockChecks(block fence) []*pb.Check {
	_, info, _ := strings.Cut(strings.ToLower(m.lines[block.from].text), block.marker)
	language, _, _ := strings.Cut(strings.TrimSpace(info), " ")
	if !slices.Contains([]string{"", "sh", "bash", "zsh", "shell", "console", "shell-session", "terminal", "text", "txt"}, language) {
		m.warn(block.from, "this %s block is not run; mark it as sh if it holds shell commands", language)
		return nil
	}
	body := m.lines[block.from+1 : block.to]
	if block.closed {
		body = body[:len(body)-1]
	}
	prompted := slices.ContainsFunc(body, func(l line) bool { return strings.HasPrefix(l.body(), "$ ") })
	indent := strings.Repeat(" ", max(0, strings.Index(m.lines[block.from].text, block.marker)))
	script := make([]string, len(body))
	for i, l := range body {
		text := strings.TrimPrefix(strings.TrimRight(withoutPasted(l.text), " \t"), indent)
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
	return m.newShell().read(script, block.from+1)
}

var (
	continued = regexp.MustCompile(`(?:\\|&&|\|)$`)
	codeSpan  = regexp.MustCompile("`+([^`]+)`+")
	// leadIn matches what may come before a command: nothing, a label or "Run".
	leadIn = regexp.MustCompile(`(?i)(?:^|[:：|–—→]|\s-|\b(?:run|execute)|运行|执行)[\s*_]*$`)
	// notToRun matches a label that forbids a command, or that opens what one prints.
	notToRun = regexp.MustCompile(`(?i)\b(?:not|never|don['’]t|avoid|skip|manual(?:ly)?|expect(?:ed|s)?|note|example)\b|^\W*(?:output|results?)\b|不要|禁止|手动|预期`)
	inFolder = regexp.MustCompile(`(?i)^[\s(,]*(?:run )?(?:in|from|inside)(?: the)?\s*$`)

	// A plain item is a command if a known tool opens it, and none of its words is that of a sentence.
	plainCommand = regexp.MustCompile(`^(?:[\pL *-]{1,40}[:：][\s*]+|Run |\$ )?((?:[A-Z_]+=\S+ )*(?:\./\S+|go (?:test|vet|build|run|tool)|cd \S+ &&|` +
		`make|just|npm|npx|pnpm|yarn|bunx?|deno|node|tsc|eslint|cargo|golangci-lint|staticcheck|pytest|python3?|uvx?|poetry|tox|ruff|mypy|` +
		`mvn|gradle|dotnet|mix|bundle exec|rake|rspec|composer|php|swift|bash|sh|shellcheck)(?: .*?)??)(?:\s+(?:[-–—#] .*|\(.*\)))?$`)
	sentence = regexp.MustCompile(`(?i)\s(?:an?|the|sure|is|are|should|must|pass(?:es)?|succeeds|works|and|or|to|with|for|in|on|it|that)(?:\s|$)|\pL[.。]$|\p{Han}`)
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
