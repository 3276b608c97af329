package evidence

import (
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// edits is what a change did to the logic of its code.
type edits struct {
	// added holds the lines that it wrote or altered, and did not merely move or reformat.
	added []placed
	// functions counts the new ones.
	functions int
	// cuts is set if it takes logic out of a file, with nothing in its place.
	cuts bool
}

type placed struct {
	*line
	in *source
}

var (
	functionLine = lazy.Compile(`^(?:(?:export|default|pub|\( \w+ \)|async|const|unsafe|static|public|private|protected|override|get|set) )*` +
		`(?:(?:def|fn|function(?: \*)?|fun|func(?: \( [^()]* \))?) (\w+) |(?:\w+ \. )*(\w+) (?:: .* )?= (?:async )?(?:function|\(.*\) (?:: .* )?=>|\w+ =>)|(?:[\w<> ]+ )?(\w+) \( [^()]*\) (?:: .* )?\{$)`)
	// hollowLine only gives a file its structure, or declares a field or a parameter.
	hollowLine = lazy.Compile(`^(?:(?:[^\w"]|else|try|finally|pass|default|do|end|fi|done|const|var)+|(?:export |default |abstract |pub |public )*(?:class|impl|trait|mod|namespace) .*|` +
		`(?:readonly |private |public )*\w+ (?:\? )?: (?:[A-Z]\w*|str|int|float|bool|bytes|list|dict|string|number|boolean)(?: [\[<|][^=(]*)?(?: ;)?|var \w+ [^=]*|var _ .*|\) (?:->|:) .*)$`)
	// prose is a string that is written for people, or a version.
	prose = lazy.Compile(`\pL{2}[:,.]? +\S|\S +\pL{2}|^.v?\d+\.\d+\.\d+|://`)
)

// function returns the name of the one that a line opens, if any.
func (l *line) function() string {
	match := functionLine.FindStringSubmatch(l.shape)
	if match == nil || among(l.tokens[0].text, "if for while switch catch match else return go defer case func") && match[1]+match[2] == "" {
		return ""
	}
	return match[1] + match[2] + match[3]
}

// isSignature reports whether a line holds nothing but part of a function's signature.
func (l *line) isSignature() bool {
	if l.open == "(" && l.parent != nil && strings.HasSuffix(l.parent.shape, "(") {
		l = l.parent
	}
	return l.function() != "" && (strings.ContainsAny(l.shape[len(l.shape)-1:], "{(:,>") || !strings.ContainsAny(l.shape, "{:="))
}

func (l *line) acts() bool {
	return l.shape != "" && (l.use == logic || l.use == failing) && !hollowLine.MatchString(l.shape) && !l.isSignature()
}

// key is the same for lines that differ only in their layout.
func (l *line) key() string {
	var key strings.Builder
	for _, t := range l.tokens {
		if t.text != ";" && t.text != "," {
			key.WriteString(t.plain() + " ")
		}
	}
	return key.String()
}

// AddedLogic counts the added or altered lines of Code that do something, and the new functions that hold them.
func (c *Change) AddedLogic() (lines int, functions int) {
	return len(c.logicEdits().added), c.logicEdits().functions
}

func (c *Change) logicEdits() *edits {
	if c.edits != nil {
		return c.edits
	}
	var added, removed []placed
	known, cuts, renamed := map[string]bool{}, false, c.renames()
	for _, f := range c.Files(Code) {
		before, after := c.source(f.Path, f.Before), c.source(f.Path, f.After)
		was, wasKeys := before.keyed()
		now, nowKeys := after.keyed()
		for _, hunk := range hunks(wasKeys, nowKeys, maxRediffs) {
			old, written := was[hunk.Start:hunk.End], now[hunk.ReplStart:hunk.ReplEnd]
			altered := markFresh(old, written, renamed)
			for _, l := range old {
				if l.acts() {
					removed = append(removed, placed{l, before})
				}
			}
			for _, l := range written {
				if l.acts() && altered[l] {
					added = append(added, placed{l, after})
				}
			}
			if len(written) == 0 && slices.ContainsFunc(old, (*line).acts) && !f.Deleted {
				cuts = true
			}
		}
		for _, l := range was {
			known[f.Path+" "+l.function()] = true
		}
	}
	key := func(p placed) string {
		texts, _, _ := stream([]*line{p.line})
		return strings.Join(texts, " ")
	}
	c.edits = &edits{added: surplus(added, removed, key), cuts: cuts}
	counted := map[*line]bool{}
	for _, p := range c.edits.added {
		if owner := p.owner(); owner != nil && !counted[owner] && !known[p.in.path+" "+owner.function()] {
			counted[owner] = true
			c.edits.functions++
		}
	}
	return c.edits
}

// renames returns a test of whether one name, declared and used, has given way to another throughout the change.
func (c *Change) renames() func(was, now string) bool {
	var uses [2]map[string]int
	for side := range uses {
		uses[side] = map[string]int{}
		for _, f := range c.Files(Code) {
			for _, l := range c.source(f.Path, []string{f.Before, f.After}[side]).lines {
				for _, t := range l.tokens {
					if t.kind == word && opposites[t.text] == "" {
						uses[side][t.text]++
					}
				}
			}
		}
	}
	return func(was, now string) bool {
		return uses[0][was] > 1 && uses[1][was] == 0 && uses[0][now] == 0 && uses[1][now] > 1
	}
}

// maxRediffs bounds the time that a rewritten file takes.
const maxRediffs = 10

// hunks compares two lists. The library gives up after 100 edits and leaves the middle as one hunk, so that is compared again.
func hunks(was, now []string, rediffs int) []lcs.Diff {
	var all []lcs.Diff
	for _, h := range lcs.DiffLines(was, now) {
		size := h.End - h.Start + h.ReplEnd - h.ReplStart
		if rediffs == 0 || size == len(was)+len(now) || h.Start == h.End || h.ReplStart == h.ReplEnd {
			all = append(all, h)
			continue
		}
		for _, inner := range hunks(was[h.Start:h.End], now[h.ReplStart:h.ReplEnd], rediffs-1) {
			all = append(all, lcs.Diff{Start: h.Start + inner.Start, End: h.Start + inner.End, ReplStart: h.ReplStart + inner.ReplStart, ReplEnd: h.ReplStart + inner.ReplEnd})
		}
	}
	return all
}

// keyed returns the lines that have tokens, and their keys.
func (s *source) keyed() (lines []*line, keys []string) {
	for _, l := range s.lines {
		if l.shape != "" {
			lines, keys = append(lines, l), append(keys, l.key())
		}
	}
	return lines, keys
}

// owner returns the line that opens the function in which a line stands, or nil.
func (l *line) owner() *line {
	for l != nil && l.function() == "" {
		l = l.parent
	}
	return l
}

// stream returns the tokens of some lines that no formatter or copy editor would touch, each with its line.
func stream(lines []*line) (texts []string, tokens []*token, homes []*line) {
	for _, l := range lines {
		for i, t := range l.tokens {
			text := t.plain()
			if t.kind == quoted && (l.use == failing || prose.MatchString(text)) {
				text = `""`
			}
			if !among(text, ", ; ( )") {
				texts, tokens, homes = append(texts, text), append(tokens, &l.tokens[i]), append(homes, l)
			}
		}
	}
	return texts, tokens, homes
}

// markFresh marks the tokens that replace some lines, and returns the lines that gained or lost any.
func markFresh(old, written []*line, renamed func(was, now string) bool) map[*line]bool {
	was, _, wasOn := stream(old)
	now, tokens, nowOn := stream(written)
	altered := map[*line]bool{}
	for _, hunk := range hunks(was, now, maxRediffs) {
		if slices.EqualFunc(was[hunk.Start:hunk.End], now[hunk.ReplStart:hunk.ReplEnd], renamed) {
			continue
		}
		for i := hunk.ReplStart; i < hunk.ReplEnd; i++ {
			tokens[i].fresh, altered[nowOn[i]] = true, true
		}
		switch {
		case hunk.Start == hunk.End:
		case hunk.Start > 0 && hunk.ReplStart > 0 && wasOn[hunk.Start-1] == wasOn[hunk.Start]:
			altered[nowOn[hunk.ReplStart-1]] = true
		case hunk.End < len(was) && hunk.ReplEnd < len(now) && wasOn[hunk.End-1] == wasOn[hunk.End]:
			altered[nowOn[hunk.ReplEnd]] = true
		}
	}
	return altered
}

// DroppedValues returns the literals that some test files had, and that the change's tests now have fewer times.
// An edited expectation drops one, and a rename does not.
func (c *Change) DroppedValues(files []File) []string { return c.dropped(files, c.testValues) }

// DroppedDemands is DroppedValues for comparisons and the names of assertions.
func (c *Change) DroppedDemands(files []File) []string { return c.dropped(files, c.testDemands) }

var demandWord = lazy.Compile(`^(?:[=!]==?|[<>]=|assert\w*|to[A-Z]\w*|(?:[nN]ot)?(?:[dD]eep)?(?:[sS]trict)?[eE]qual\w*|throws|rejects|raises|(?:No)?Error(?:Is|As)?|nil|None|null)$`)

func (c *Change) testDemands(file, text string) (demands []string) {
	if !among(path.Ext(file), codeExtensions) {
		return nil
	}
	for _, l := range c.source(file, text).lines {
		for _, t := range l.tokens {
			if l.use != importing && (c.roles[file] != Code || l.use == inlineTest) && t.kind != quoted && demandWord.MatchString(t.text) {
				demands = append(demands, t.text)
			}
		}
	}
	return demands
}

func (c *Change) dropped(files []File, valuesOf func(file, text string) []string) []string {
	balance := map[string]int{}
	for _, f := range c.Files(TestFile, TestSupport, Code) {
		for _, value := range valuesOf(f.Path, f.Before) {
			balance[value]--
		}
		for _, value := range valuesOf(f.Path, f.After) {
			balance[value]++
		}
	}
	var dropped []string
	for _, f := range files {
		for _, value := range valuesOf(f.Path, f.Before) {
			if balance[value] < 0 {
				dropped, balance[value] = append(dropped, clip(value)), 0
			}
		}
	}
	return dropped
}

// testValues returns the literals of a file's tests, but for their titles. In a snapshot or a fixture each line is one.
func (c *Change) testValues(file, text string) []string {
	var values []string
	inCode := c.roles[file] == Code
	if inCode && path.Ext(file) != ".rs" {
		return nil
	} else if !among(path.Ext(file), codeExtensions) {
		for l := range strings.Lines(text) {
			if l = strings.Trim(l, ", \t\r\n"); l != "" {
				values = append(values, l)
			}
		}
		return values
	}
	for _, l := range c.source(file, text).lines {
		if l.use == importing || inCode && l.use != inlineTest {
			continue
		}
		for i, t := range l.tokens {
			names := i > 1 && l.tokens[i-1].text == "(" && among(l.tokens[i-2].text, "test it describe Run patch mock require import Errorf Fatalf Error Fatal Log Logf")
			if t.kind == number && i > 0 && l.tokens[i-1].text == "-" {
				values = append(values, "-"+t.text)
			} else if t.kind == number || t.kind == quoted && !names || t.kind == word && among(t.text, "true false True False") {
				values = append(values, t.plain())
			}
		}
	}
	return values
}
