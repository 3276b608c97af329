package formats

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/plan"
)

var (
	// saysNothing matches the names that any plan may have.
	saysNothing = lazy.Compile(`(?i)^[^\pL]*(?:(?:implementation|exec|fix|dev)[ _-]?)?(?:plan|tasks?|to-?do|prd(?:\.json)?|issues|计划|待办)[^\pL]*$`)
	// madeUp matches what Claude Code's plan mode calls its files, such as "quiet-humming-otter".
	madeUp = lazy.Compile(`^([a-z]+)-([a-z]+)-([a-z]+)(?:-agent-[0-9a-f]+)?$`)
)

// nameOf names a plan after its file or folder or, where that name is of no use, after its title.
// In the spec tools' formats any name with a letter or a digit will do, since users' scripts know those branches.
func nameOf(at location, d *plan.Draft) string {
	title := strings.ToLower(planLabel.ReplaceAllString(d.Title, "$1"))
	usable := strings.ContainsFunc(at.name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	if !slices.Contains([]string{openSpec, specKit, kiro, superpowers, ralphex, task001, taskMaster, manifest}, d.Format) {
		word := madeUp.FindStringSubmatch(at.name)
		isMadeUp := word != nil && path.Base(path.Dir(at.dir)) == ".claude" && !slices.ContainsFunc(word[1:], func(w string) bool { return strings.Contains(title, w) })
		usable = usable && !isMadeUp && !saysNothing.MatchString(at.name)
	}
	if words := strings.FieldsFunc(title, isNoWord); !usable && len(words) > 0 && !saysNothing.MatchString(title) {
		return safeName(strings.Join(words[:min(len(words), 8)], "-") + "-" + d.Variant)
	}
	return safeName(at.name + "-" + d.Variant)
}
