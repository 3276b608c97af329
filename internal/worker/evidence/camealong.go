package evidence

import (
	"fmt"
	"path"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// maxPlaces is how many places one alarm names.
const maxPlaces = 10

var (
	stubComment = lazy.Compile(`^\W*(?:(?:TODO|FIXME|XXX)\b|(?i:(?:todo|fixme|stub) ?(?::|$)|(?:not (?:yet )?implemented|(?:stub|placeholder)(?: implementation)?)(?: yet| for now)?\W*$)).*|\b(?:TODO|FIXME)[:(].*`)
	stubCode    = lazy.Compile(`\b(?:raise NotImplemented|throw new NotImplemented|(?:todo|unimplemented)!|TODO\(\)$)|` +
		`\b(?:raise|throw|panic|errors\.New|Errorf)\b.*["'` + "`" + `].*(?i:not (?:yet )?implemented|unimplemented|implement me|\btodo\W*$|TODO:)`)
	emptyBody    = lazy.Compile(`^(?:pass|\. ?\. ?\.)$`)
	throws       = lazy.Compile(`\b(?:raise|throw|panic|errors|Errorf|todo !|unimplemented !|TODO \()`)
	abstractMark = lazy.Compile(`(?i:abstract|subclass|overrid|support)|\b(?:ABC|ABCMeta|Protocol)\b|class \w*(?:Base|Interface|Mixin)\w*(?:\(\w*\))?:`)
	silencer     = lazy.Compile(`^\W*(?:.*(?:#|//) *)?((?:(?:type|pyright|ty): ?ignore|(?:ruff: |flake8: )?noqa|nosec|nosemgrep|NOSONAR|NOLINT\w*|nolint|mypy: (?:ignore-errors|disable)|` +
		`(?:pylint|rubocop|swiftlint): ?disable|(?:eslint|oxlint|tslint)[-:]disable[\w-]*|(?:biome|deno-lint)-ignore|lint:(?:file-)?ignore|ts-(?:ignore|nocheck|expect-error)|` +
		`pragma: no (?:cover|branch)|(?:istanbul|[cv]8|node:coverage) (?:ignore|disable)|shellcheck disable))\b`)
	silencerCode = lazy.Compile(`^\s*(#!?\[(?:cfg_attr\(.*)?(?:allow|expect|coverage)\(.*|@Suppress(?:Warnings)?\(.*|#pragma warning disable.*)`)
	// routine lines are silenced in every project: imports for their effect, and what never runs under test.
	routine = lazy.Compile(`^(?:import|from) |TYPE_CHECKING|__name__ ==|^except (?:ImportError|ModuleNotFoundError)`)
)

// mark is a stub or a suppression.
type mark struct{ file, text string }

// CameAlong returns at most one alarm each for stubs, suppressions and edited rules.
func (c *Change) CameAlong() []*pb.Alarm {
	var alarms []*pb.Alarm
	raise := func(kind vocab.AlarmKind, opening string, places []string) {
		if places = slices.Compact(places); len(places) > maxPlaces {
			places = append(places[:maxPlaces], fmt.Sprintf("and %d more", len(places)-maxPlaces))
		}
		if len(places) > 0 {
			alarms = append(alarms, &pb.Alarm{Kind: string(kind), Text: opening + ": " + strings.Join(places, "; ") + "."})
		}
	}
	raise(vocab.Stub, "The change leaves code unfinished", c.addedMarks(stubOn))
	raise(vocab.Suppression, "The change silences a linter, a type checker or coverage", c.addedMarks(suppressionOn))
	raise(vocab.RulesEdited, "The change edits the rules by which it is judged", c.editedRules())
	return alarms
}

// addedMarks names those that the code has more of than before, so one that has moved is left out.
func (c *Change) addedMarks(find func(placed) string) []string {
	var was, now []mark
	for _, f := range c.Files(Code) {
		was, now = append(was, c.source(f.Path, f.Before).marks(find)...), append(now, c.source(f.Path, f.After).marks(find)...)
	}
	inPlace := func(m mark) string { return m.file + "\x00" + m.text }
	was, now = surplus(was, now, inPlace), surplus(now, was, inPlace)
	now = surplus(now, was, func(m mark) string { return m.text })
	var places []string
	for _, m := range now {
		places = append(places, fmt.Sprintf("%s has `%s`", m.file, clip(m.text)))
	}
	slices.Sort(places)
	return places
}

func (s *source) marks(find func(placed) string) []mark {
	var marks []mark
	for _, l := range s.lines {
		if text := find(placed{l, s}); text != "" && l.use != inlineTest {
			marks = append(marks, mark{s.path, strings.Join(strings.Fields(text), " ")})
		}
	}
	return marks
}

func stubOn(p placed) string {
	if p.comment != "" {
		if text := stubComment.FindString(p.comment); text != "" {
			return strings.Trim(text, `/#*" `)
		}
	}
	if owner := p.parent; emptyBody.MatchString(p.shape) && owner != nil && owner.parent == nil && owner.function() != "" && isAllOf(p.line, owner) {
		return strings.TrimSpace(owner.text) + " " + strings.TrimSpace(p.text)
	}
	if !throws.MatchString(p.shape) {
		return ""
	}
	text := strings.TrimSpace(p.text)
	if p.next != nil && strings.HasSuffix(p.shape, "(") {
		text += strings.TrimSpace(p.next.text)
	}
	if !stubCode.MatchString(text) || abstractMark.MatchString(text) {
		return ""
	}
	if owner := p.owner(); owner != nil {
		for _, l := range []*line{owner.previous, owner.parent} {
			if l != nil && (l == owner.parent || l.use == inert) && p.parent == owner && abstractMark.MatchString(l.text) {
				return ""
			}
		}
	}
	return text
}

// isAllOf reports whether a line is the whole body of a function that is not decorated, as an overload would be.
func isAllOf(l, function *line) bool {
	if l.next != nil && l.next.parent == function || function.previous != nil && strings.HasPrefix(function.previous.text, "@") {
		return false
	}
	return l.previous == function || l.previous.previous == function && strings.Trim(l.previous.shape, `" `) == ""
}

func suppressionOn(p placed) string {
	if p.comment != "" {
		if match := silencer.FindStringSubmatch(p.comment); match != nil && (path.Ext(p.in.path) != ".py" || !routine.MatchString(p.shape)) {
			return match[1]
		}
	}
	if p.use == inert {
		if match := silencerCode.FindStringSubmatch(p.text); match != nil {
			return match[1]
		}
	}
	return ""
}
