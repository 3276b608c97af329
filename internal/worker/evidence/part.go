package evidence

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// packageSettings are the keys of a package.json that configure runners and linters.
const packageSettings = "jest mocha ava tap nyc c8 eslintConfig eslintIgnore xo"

var (
	heading     = lazy.Compile(`^\[\[?[\w"][^,=]*\]\s*(?:#.*)?$`)
	gateHeading = lazy.Compile(`^\[+(?:(?:tool[.:])?(?:pytest|coverage|tox|ruff|mypy|pyright|pylint|flake8|poe|taskipy|pdm\.scripts|hatch\.envs\.\w+\.scripts)|test|(?:workspace\.)?lints|profile\.test)\b`)
	cargoSwitch = lazy.Compile(`^(?:test|doctest|autotests|harness|default-members)\s*=.*[^\[\s]\s*$`)
	buildSwitch = lazy.Compile(`(?i)skip|exclude|include|surefire|failsafe|ignorefailures|failureignore|enabled|onlyif|usejunit`)
	viteSwitch  = lazy.Compile(`\btest:|exclude|include|threshold|passWithNoTests`)
	strictness  = lazy.Compile(`"(?:strict\w*|no(?:Implicit|Un|Check|Fallthrough)\w*|checkJs)"`)
)

// partOf returns nil unless a file holds the gate among other things, such as dependencies.
// Otherwise it returns what picks the gate out of the file's text.
func (g gate) partOf(file string) func(text string) string {
	switch {
	case path.Base(file) == "package.json":
		return g.usedScripts
	case nameMatches(file, makefiles) && g.named[file]:
		return g.usedRules
	case hasSections(file):
		return func(text string) string {
			sections, rest := splitSections(text)
			return sections + linesWith(cargoSwitch)(rest)
		}
	case nameMatches(file, "pom.xml build.gradle build.gradle.kts"):
		return linesWith(buildSwitch)
	case nameMatches(file, "vite.config.*"):
		return linesWith(viteSwitch)
	case nameMatches(file, "tsconfig*.json"):
		return linesWith(strictness)
	}
	return nil
}

func hasSections(file string) bool { return nameMatches(file, "pyproject.toml setup.cfg Cargo.toml") }

// splitSections parts those of runners and linters from the rest.
func splitSections(text string) (ofGate, rest string) {
	var kept, others strings.Builder
	inside := false
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); heading.MatchString(line) {
			inside = gateHeading.MatchString(line)
		}
		if inside {
			kept.WriteString(line + "\n")
		} else {
			others.WriteString(line + "\n")
		}
	}
	return kept.String(), others.String()
}

func linesWith(wanted *lazy.Regexp) func(string) string {
	return func(text string) string { return keepLines(text, wanted.MatchString) }
}

func keepLines(text string, keep func(line string) bool) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if keep(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// AsOnBase returns a Gate or Code file as the change leaves it, but with what decides the tests as the base had it.
func (c *Change) AsOnBase(f File) string {
	switch {
	case c.roles[f.Path] == Code:
		if code, tests, changed := c.swapInlineTests(f.Path, f.After, f.Before); changed && !f.Deleted {
			return code + tests
		}
		return f.After
	case f.Deleted:
	case path.Base(f.Path) == "package.json":
		return withScriptsOf(f.Before, f.After)
	case hasSections(f.Path):
		sections, _ := splitSections(f.Before)
		_, rest := splitSections(f.After)
		return keepLines(rest, func(line string) bool { return !cargoSwitch.MatchString(line) || strings.Contains(f.Before, line) }) + sections
	}
	return f.Before
}

// TestsAlone returns a Rust file as the base had it, but with the change's inline tests. It reports false if they are the same.
func (c *Change) TestsAlone(f File) (string, bool) {
	if c.roles[f.Path] != Code || f.Deleted {
		return "", false
	}
	code, tests, changed := c.swapInlineTests(f.Path, f.Before, f.After)
	if !changed {
		return "", false
	}
	return code + tests, true
}

// swapInlineTests returns the code of one version of a file, and the inline tests of another.
func (c *Change) swapInlineTests(file, withCode, withTests string) (code, tests string, changed bool) {
	if path.Ext(file) != ".rs" {
		return "", "", false
	}
	code, replaced := c.source(file, withCode).splitTests()
	_, tests = c.source(file, withTests).splitTests()
	return code, tests, replaced != tests
}

func withScriptsOf(before, after string) string {
	var was, now map[string]json.RawMessage
	_ = json.Unmarshal([]byte(before), &was) // A new manifest had no scripts.
	if json.Unmarshal([]byte(after), &now) != nil {
		return before
	}
	for key := range strings.FieldsSeq("scripts " + packageSettings) {
		if delete(now, key); was[key] != nil && now != nil {
			now[key] = was[key]
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(now) // It has just been decoded.
	return text.String()
}
