package evidence

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// Breakage is one small wrong edit of a line that a change adds.
type Breakage struct {
	Path string
	Line int
	// Was and Now are the line, trimmed and clipped.
	Was, Now string
	// Content is the whole broken file.
	Content string
}

// fault replaces the bytes between two offsets of a file.
type fault struct {
	from, to int
	with     string
	// chance ranks how likely an honest test is to catch it, out of about 100.
	chance int
}

var (
	loopLine = lazy.Compile(`^(?:\w+ : |\} )?(?:while|loop|do|for)\b`)
	// boundedLoop ends whatever its body does.
	boundedLoop = lazy.Compile(`\bfor\b.*(?:\b(?:range|in|of)\b|; .* ; [^{])`)
	// unobserved lines tune, wait or clean up, so that breaking them hangs or goes unseen.
	unobserved = lazy.Compile(`(?i)\b(?:r?(?:un)?lock|wait|done|close|cancel|sleep|super|defer|go|make|with_capacity|reserve|grow|wg)\b|timeout|<-`)
	errorCheck = lazy.Compile(`(?i)err\w* [!=]= nil`)
	absence    = lazy.Compile(`\b(?:nil|None|null|undefined|ok|typeof|instanceof|isinstance)\b`)
	callLine   = lazy.Compile(`^(?:await )?\w+ (?:(?:\.|::) \w+ )*\( .*\)(?: ;)?$`)
	goResult   = lazy.Compile(`\) (?:\( (?:\w+ )??)?(bool|string|u?int\d*|float\d+)(?: , [^()]*\)| \))? \{$`)
)

// Breakages returns wrong edits of the logic that the change adds: first those that an honest test
// is likeliest to catch, spread over lines, functions and files.
func (c *Change) Breakages(most int) []Breakage {
	type candidate struct {
		fault
		placed
		within *line
	}
	var candidates []candidate
	for _, p := range c.logicEdits().added {
		owner := p.owner()
		for _, f := range p.faults() {
			candidates = append(candidates, candidate{f, p, owner})
		}
	}
	var breakages []Breakage
	for len(breakages) < most && len(candidates) > 0 {
		best := slices.MaxFunc(candidates, func(a, b candidate) int { return a.chance - b.chance })
		text := best.in.text
		breakages = append(breakages, Breakage{
			Path: best.in.path, Line: best.number, Was: clip(best.text),
			Now:     clip(text[best.at:best.from] + best.with + text[best.to:best.at+len(best.text)]),
			Content: text[:best.from] + best.with + text[best.to:],
		})
		candidates = slices.DeleteFunc(candidates, func(other candidate) bool { return other.line == best.line && other.fault == best.fault })
		for i, other := range candidates {
			switch {
			case other.line == best.line:
				candidates[i].chance -= 35
			case other.in == best.in && other.within == best.within:
				candidates[i].chance -= 15
			case other.in == best.in:
				candidates[i].chance -= 5
			}
		}
	}
	return breakages
}

// faults returns every way of breaking a line.
func (p placed) faults() []fault {
	extension, last := path.Ext(p.in.path), p.tokens[len(p.tokens)-1]
	if !among(extension, bracedCode+" .py") || p.use != logic || len(p.tokens) > maxTokens || last.end() > p.at+len(p.text) || unobserved.MatchString(p.shape) {
		return nil
	}
	adjust := 0
	for l := p.line; l != nil; l = l.parent {
		switch {
		case loopLine.MatchString(l.shape) && (l == p.line && strings.Contains(l.shape, ";") || !boundedLoop.MatchString(l.shape)):
			if adjust -= 50; l == p.line {
				return nil
			}
		case l == p.line:
		case errorCheck.MatchString(l.shape) || among(l.tokens[0].text, "except catch") || strings.HasPrefix(l.shape, "} catch"):
			adjust -= 40
		case among(l.tokens[0].text, "if elif else case }"):
			adjust -= 6 // Each branch is one that the tests may not take.
		}
	}
	if errorCheck.MatchString(p.shape) || p.next != nil && p.next.use == failing && p.next.parent == p.line || absence.MatchString(p.shape) && p.tokens[0].text != "return" {
		adjust -= 20 // This tends to crash, which even a test that asserts nothing notices.
	}
	faults := slices.Concat(p.negated(extension), p.wrongResult(extension), p.dropped(extension))
	negated := len(p.negated(extension)) > 0
	for i, t := range p.tokens {
		with, chance := p.swapped(i)
		// To invert a condition's only comparison is to negate it again.
		if with == "" || negated && chance == comparisonChance && !strings.ContainsAny(p.shape, "&|") && !strings.Contains(p.shape, " and ") && !strings.Contains(p.shape, " or ") {
			continue
		}
		if !t.fresh {
			chance -= 30
		}
		faults = append(faults, fault{t.at, t.end(), with, chance})
	}
	for i := range faults {
		faults[i].chance += adjust
	}
	return faults
}

const (
	comparisonChance = 80
	// maxTokens is more than a line has that a person wrote.
	maxTokens = 200
)

var opposites = map[string]string{
	"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">": "<=", "<=": ">", ">=": "<",
	"&&": "||", "||": "&&", "and": "or", "or": "and", "true": "false", "false": "true", "True": "False", "False": "True",
	"+": "-", "-": "+", "+=": "-=", "-=": "+=", "*": "+", "/": "*", "//": "*", "%": "*", "<<": ">>", ">>": "<<",
}

// swapped returns a wrong token for the place of one, or "".
func (p placed) swapped(i int) (with string, chance int) {
	t := p.tokens[i]
	var before, after token
	if i > 0 {
		before = p.tokens[i-1]
	}
	if i+1 < len(p.tokens) {
		after = p.tokens[i+1]
	}
	binary := i > 0 && (before.kind != symbol || among(before.text, ") ]")) && !among(before.text, "return case move in else yield")
	spaced := before.end() < t.at && (after.text == "" || t.end() < after.at)
	switch with = opposites[t.text]; {
	case t.kind == number:
		whole, fraction, _ := strings.Cut(t.text, ".")
		n, err := strconv.Atoi(whole)
		if err != nil || len(whole) > 1 && whole[0] == '0' || n == 255 || among(before.text, ". case ;") || after.text == "=>" {
			return "", 0
		} else if before.text == "[" && after.text == "]" {
			return strconv.Itoa(n + 1), 30
		}
		return strings.TrimSuffix(strconv.Itoa(n+1)+"."+fraction, "."), 60
	case t.kind == quoted:
		quote := t.text[len(t.text)-1:]
		isCharacter := quote == "'" && !among(path.Ext(p.in.path), scriptCode+" .py .php")
		if len(t.text) < 2 || t.text[:1] != quote || !strings.ContainsAny(quote, "\"'`") || isCharacter || prose.MatchString(t.text) || strings.Contains(p.shape, "typeof") ||
			i > 1 && among(p.tokens[i-2].text, "require import expect Error New Errorf") {
			return "", 0
		} else if before.text == "[" || after.text == ":" || before.text == "=" && before.end() == t.at {
			return quote + "X" + t.text[1:], 40
		}
		return quote + "X" + t.text[1:], 55
	case among(t.text, "true false True False"):
		return with, 65
	case with == "" || !binary:
		return "", 0
	case among(t.text, "== != === !== <= >=") || spaced && among(t.text, "< >"):
		return with, comparisonChance
	case among(t.text, "&& || and or") && !strings.Contains(p.shape, "if let "):
		return with, 50
	case among(t.text, "+ += %") && (strings.Contains(p.shape, `""`) || before.kind != number && after.kind != number):
		// These also join and format strings.
		if strings.Contains(p.shape, `""`) || strings.Contains(p.shape, "dyn ") {
			return "", 0
		}
		return with, 35
	case among(t.text, "+ - += -=") || spaced && among(t.text, "* / // % << >>"):
		return with, 75
	}
	return "", 0
}

// negated turns round a condition that fits on the line.
func (p placed) negated(extension string) []fault {
	first := slices.IndexFunc(p.tokens, func(t token) bool { return t.text != "}" && t.text != "else" })
	if first < 0 || !among(p.tokens[first].text, "if elif") || strings.Contains(p.shape, " let ") {
		return nil
	}
	first++
	last, not := len(p.tokens)-2, "!"
	switch ending := p.tokens[last+1].text; {
	case extension == ".py" && ending == ":":
		not = "not "
	case among(extension, ".go .rs .swift") && ending == "{":
		for i, t := range p.tokens {
			if t.text == ";" {
				first = i + 1
			}
		}
	case !among(extension, ".py .go .rs .swift") && first < last && p.tokens[first].text == "(":
		first, last = first+1, p.endOfValue(first+1, ")")-1
	default:
		return nil
	}
	if last < first || last+1 >= len(p.tokens) {
		return nil
	}
	return p.wrapped(first, last, not+"(", ")", 90)
}

// endOfValue returns the index of the first token from an index on that is one of some stops and outside brackets, or the count of tokens.
func (l *line) endOfValue(from int, stops string) int {
	for depth := 0; from < len(l.tokens); from++ {
		switch text := l.tokens[from].text; {
		case depth == 0 && among(text, stops):
			return from
		case among(text, "( [ {"):
			depth++
		case among(text, ") ] }"):
			depth--
		}
	}
	return from
}

func (p placed) wrapped(first, last int, before, after string, chance int) []fault {
	from, to := p.tokens[first].at, p.tokens[last].end()
	return []fault{{from, to, before + p.in.text[from:to] + after, chance}}
}

// isWhole reports whether a line is a statement of its own.
func (l *line) isWhole() bool {
	return l.closing == l.depth && l.open != "(" && l.open != "[" && !strings.HasSuffix(l.shape, `\`) &&
		(l.next == nil || l.next.indent() <= l.indent() && l.next.shape[0] != '.') &&
		(l.previous == nil || !strings.ContainsAny(l.previous.shape[len(l.previous.shape)-1:], `.,=>|&+?\`))
}

// wrongResult changes what a line returns, where the type is known or does not matter.
func (p placed) wrongResult(extension string) []fault {
	end := p.endOfValue(1, ", ;")
	if p.tokens[0].text != "return" || end < 2 || !p.isWhole() || end == 2 && (p.tokens[1].kind == number || among(p.tokens[1].text, "None null undefined true false True False")) {
		return nil
	}
	if extension == ".go" {
		header := p.parent
		for header != nil && !strings.Contains(" "+header.shape, " func ") {
			header = header.parent
		}
		if header == nil || !goResult.MatchString(header.shape) || end == len(p.tokens) && strings.HasSuffix(header.shape, ") {") {
			return nil
		}
		switch goResult.FindStringSubmatch(header.shape)[1] {
		case "bool":
			return p.wrapped(1, end-1, "!(", ")", 85)
		case "string":
			return p.wrapped(1, end-1, "", ` + "X"`, 85)
		}
		return p.wrapped(1, end-1, "", " + 1", 85)
	}
	// No value at all is caught by the weakest of tests, so a wrong one goes first.
	nothing := "undefined"
	switch {
	case extension == ".py":
		nothing = "None"
	case among(extension, ".ts .tsx .mts .cts"):
		nothing = "undefined as never"
	case !among(extension, scriptCode):
		return nil
	}
	return []fault{{p.tokens[1].at, p.tokens[p.endOfValue(1, ";")-1].end(), nothing, 70}}
}

// dropped keeps a call from being made, and its arguments in use.
func (p placed) dropped(extension string) []fault {
	if !callLine.MatchString(p.shape) || !p.isWhole() || among(p.tokens[0].text, "let const var return if elif for while switch yield del print") {
		return nil
	}
	last := len(p.tokens) - 1
	switch {
	case extension == ".py" && p.open == "":
		return p.wrapped(0, last, "if False: ", "", 62)
	case among(extension, ".go .rs") && p.open == "{" && (extension == ".go" || p.tokens[last].text == ";"):
		return p.wrapped(0, last, "if false { ", " }", 62)
	case among(extension, scriptCode) && (p.previous == nil || !strings.HasSuffix(p.previous.shape, ":")):
		return p.wrapped(0, last, "0 > 1 && ", "", 62)
	}
	return nil
}
