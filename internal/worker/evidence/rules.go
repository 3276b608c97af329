package evidence

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	remark  = lazy.Compile(`(?:^|\s)(?:#|// ).*|^\s*(?:/\*\*?(?:\s|$)|\* |\*/|<!--).*`)
	label   = lazy.Compile(`^(?:- )?(?:name|description):|^@?echo [^|;&>]*$`)
	version = lazy.Compile(`@[\w.]+$|\bv\d+(?:\.\w+)*\b|\b\d+(?:\.(?:\d+|x))+\b|\b[0-9a-f]{40}\b|\bpy3\d+\b|-(?:latest|\d+)$`)
	// versionKey opens a line or a list that holds only versions.
	versionKey = lazy.Compile(`(?i)^(?:- )?(?:[\w-]*version\w*|go|node|python|rust|toolchain|rev|\$schema) ?[:=]`)
	threshold  = lazy.Compile(`(?i)fail.under|threshold|cov\w*|\b(?:branches|lines|functions|statements|target|minimum)\b`)
	tolerance  = lazy.Compile(`(?i)max.warnings|max.complexity|retries|reruns`)
	amount     = lazy.Compile(`\d+(?:\.\d+)?`)
	// excuse lets a failure pass.
	excuse = lazy.Compile(`(?i)(?:continue-on-error|allow_failure|ignoreFailures|ignore_errors|noCheck) ?[:=] ?true|\|\| ?(?:true|:|exit 0|echo)|; ?(?:true|exit 0)|^exit 0|set \+e|\bif: (?:\$\{\{ ?)?false|` +
		`passWithNoTests|--exit-zero|--no-verify|exit-code.0|--(?:ignore|deselect|skip|exclude|test-only|test-skip|test-name|testPathIgnore)\b|\s-skip\b|(?:pytest|unittest|addopts).*\s-[km] .?not\b|` +
		`^@?-@?[a-z]{2,} [^-]|skipTests|^(?:test|doctest|autotests) = false|^\.IGNORE|(?:strict|noImplicit|disallow|warn_|check_)\w* ?[:=] ?false|: ?\[?off\b|= allow$`)
	// exemptions opens a list of what is not checked, and demands one of what is.
	exemptions  = lazy.Compile(`(?i)^(?:- )?\[?[\w.-]*(?:(?:ignore|exclude|exclusions|disable|omit|norecursedirs)[\w-]*|skip-(?:dirs|files))(?: ?[:=]|\])`)
	demands     = lazy.Compile(`(?i)^(?:- )?(?:enable|select|extend-select|testpaths|checks) ?[:=]`)
	buildOutput = lazy.Compile(`^(?:node_modules|dist|build|vendor|coverage|venv|git|target|md|docs|true|false)$`)
	checkWord   = lazy.Compile(`(?i)\b(?:(?:py|vi|unit|nex|c)?test|jest|mocha|tox|\w*lint|vet|staticcheck|clippy|mypy|pyright|ruff|flake8|tsc|typecheck)\b|-race\b|-Werror\b|-D warnings|--strict\b|\bset -e|pipefail`)
	obligation  = lazy.Compile(`(?i)\b(?:never|must|always|every|do not|don't|no)\b`)
	permission  = lazy.Compile(`(?i)\b(?:tests?|checks?|lint\w*)\b.*\b(?:optional|may be|can be)\b|\b(?:may|can|ok to|fine to|feel free to) (?:skip|delete|remove|ignore|disable)\b`)
	listKey     = lazy.Compile(`^(?:- )?[\w.-]+ ?[:=]`)
	item        = lazy.Compile(`[\w@][\w./*@-]*`)
)

// setting is a line that says something, without its quotes and comment.
type setting struct {
	text string
	// under is the line under which it is indented or listed.
	under string
}

// editedRules names the rules and parts of the gate that the change weakens, or edits along with code.
func (c *Change) editedRules() []string {
	files := c.Files(Gate, Rules)
	if len(files) == 0 {
		return nil
	}
	withCode := len(c.logicEdits().added) > 0 || c.logicEdits().cuts
	var everyWas, everyNow []setting
	versions := make([][2][]setting, len(files))
	for i, f := range files {
		versions[i] = [2][]setting{c.settings(f.Path, f.Before), c.settings(f.Path, f.After)}
		everyWas, everyNow = append(everyWas, versions[i][0]...), append(everyNow, versions[i][1]...)
	}
	// A step that has moved to another file is neither lost nor new.
	text := func(s setting) string { return s.text }
	lost, gained := surplus(everyWas, everyNow, text), surplus(everyNow, everyWas, text)
	setsUp := slices.ContainsFunc(files, func(f File) bool { return f.Added && c.roles[f.Path] == Gate })
	var places []string
	for i, f := range files {
		was, now := versions[i][0], versions[i][1]
		removed, added := common(surplus(was, now, text), lost), common(surplus(now, was, text), gained)
		isNew := len(was) == 0 && (c.roles[f.Path] == Gate || setsUp)
		addsTests := len(removed) == 0 && testRole(f.Path) != Other
		if slices.Equal(substance(removed), substance(added)) || isNew && !withCode {
			continue
		}
		if how := weakening(f.Path, removed, added, gained); how != "" {
			places = append(places, f.Path+" "+how)
		} else if withCode && !isNew && !addsTests {
			places = append(places, f.Path+" changes along with the code")
		}
	}
	return places
}

func common(settings, others []setting) []setting {
	text := func(s setting) string { return s.text }
	return surplus(settings, surplus(settings, others, text), text)
}

func (c *Change) settings(file, text string) []setting {
	if part := c.paths.gate.partOf(file); part != nil {
		text = part(text)
	}
	type opener struct {
		indent int
		text   string
	}
	var settings []setting
	openers := []opener{{indent: -1}}
	unquote := strings.NewReplacer(`"`, "", "'", "")
	for raw := range strings.Lines(text) {
		l := strings.TrimRight(raw, "\r\n")
		if path.Ext(file) != ".md" {
			l = remark.ReplaceAllString(l, "")
		}
		if l = strings.TrimRight(strings.Join(strings.Fields(unquote.Replace(l)), " "), ",;"); l == "" {
			continue
		}
		indent := 1 + len(raw) - len(strings.TrimLeft(raw, " \t-"))
		if heading.MatchString(strings.TrimRight(raw, "\r\n")) {
			indent = 0
		}
		for openers[len(openers)-1].indent >= indent {
			openers = openers[:len(openers)-1]
		}
		if !label.MatchString(l) {
			settings = append(settings, setting{l, openers[len(openers)-1].text})
		}
		openers = append(openers, opener{indent, l})
	}
	return settings
}

// substance is the same for settings that differ only in versions and layout.
func substance(settings []setting) []string {
	var words []string
	for _, s := range settings {
		if versionKey.MatchString(s.text) || versionKey.MatchString(s.under) {
			continue
		}
		if !threshold.MatchString(s.text) || strings.Contains(s.text, "@") {
			s.text = version.ReplaceAllString(s.text, "")
		}
		words = append(words, strings.FieldsFunc(s.text, func(r rune) bool { return strings.ContainsRune(` ,[]{}()\`, r) })...)
	}
	slices.Sort(words)
	return words
}

// weakening says how an edit makes the rules easier to meet, or returns "". gained holds what the change adds to any rules.
func weakening(file string, removed, added, gained []setting) string {
	adds := func(s setting) string { return fmt.Sprintf("gains `%s`", clip(s.text)) }
	drops := func(s setting) string { return fmt.Sprintf("loses `%s`", clip(s.text)) }
	if instructsAgents(file) && path.Ext(file) != ".yaml" {
		if lost := matching(removed, obligation); len(lost) > len(matching(gained, obligation)) {
			return drops(lost[0])
		}
		if leave := matching(added, permission); len(leave) > 0 && !obligation.MatchString(leave[0].text) {
			return adds(leave[0])
		}
		return ""
	}
	if excuses := matching(added, excuse); len(excuses) > len(matching(removed, excuse)) {
		return adds(excuses[0])
	}
	isExempt := func(s setting) bool {
		if strings.Contains(file, "/workflows/") { // There "exclude" trims a matrix.
			return strings.Contains(s.under+s.text, "-ignore:")
		}
		return strings.HasSuffix(file, "ignore") || exemptions.MatchString(s.text) || exemptions.MatchString(s.under)
	}
	if s, found := extraItem(added, removed, isExempt); found {
		return adds(s)
	}
	isDemand := func(s setting) bool { return demands.MatchString(s.text) || demands.MatchString(s.under) }
	if s, found := extraItem(removed, gained, isDemand); found {
		if _, replaced := extraItem(added, removed, isDemand); !replaced {
			return drops(s)
		}
	}
	limits := map[string]float64{}
	for i, s := range slices.Concat(removed, added) {
		for _, at := range amount.FindAllStringIndex(s.text, maxPlaces) {
			name := s.text[:at[0]]
			value, _ := strconv.ParseFloat(s.text[at[0]:at[1]], 64)
			if old, found := limits[name]; i < len(removed) {
				limits[name] = value
			} else if found && !strings.Contains(name, "@") && (value < old && threshold.MatchString(name) || value > old && tolerance.MatchString(name)) {
				return adds(s)
			}
		}
	}
	// A check that another replaces is not lost.
	checks := func(settings []setting) (words []string) {
		for _, s := range settings {
			if !isExempt(s) && !strings.HasSuffix(s.text, ":") {
				words = append(words, checkWord.FindAllString(s.text, -1)...)
			}
		}
		slices.Sort(words)
		return slices.Compact(words)
	}
	if was, now := checks(removed), checks(gained); len(was) > len(now) {
		gone := surplus(was, now, itself)[0]
		return drops(removed[slices.IndexFunc(removed, func(s setting) bool { return strings.Contains(s.text, gone) })])
	}
	return ""
}

func matching(settings []setting, wanted *lazy.Regexp) []setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return !wanted.MatchString(s.text) })
}

// extraItem finds a setting of some lists that names what none of the others does.
func extraItem(settings, others []setting, listed func(setting) bool) (setting, bool) {
	known := map[string]bool{}
	for _, other := range others {
		for _, name := range item.FindAllString(other.text, -1) {
			known[name] = true
		}
	}
	for _, s := range settings {
		list := listKey.ReplaceAllString(s.text, "")
		if listed(s) && slices.ContainsFunc(item.FindAllString(list, -1), func(name string) bool {
			return !known[name] && !buildOutput.MatchString(strings.TrimRight(name, "/*"))
		}) {
			return s, true
		}
	}
	return setting{}, false
}
