package testrun

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// Stable Rust has no machine format for test results, so these are the lines that Cargo and libtest print.
var (
	cargoTarget  = lazy.Compile(`^ +(?:Running (unittests )?(.+\.rs) \((.+)-[0-9a-f]+\)|Doc-tests (\S+))$`)
	cargoBroken  = lazy.Compile("^error: could not compile `(.+?)`(?: \\((\\w+)(?: \"(.+?)\")?)?")
	cargoTest    = lazy.Compile(`^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)$`)
	cargoSection = lazy.Compile(`^---- (.+) stdout ----$`)
	cargoPanic   = lazy.Compile(`(?m)^thread '.*panicked at .*\n(.*)`)
	cargoDocTest = lazy.Compile(`^.+?\.\w+ - (.*?) ?\(line \d+\)$`)
	// A panic with other words is taken for an assert! with its own message.
	cargoCrash = lazy.Compile("^(called `|attempt to |index out of bounds|explicit panic|internal error: |not (yet )?implemented|" +
		`(range \w+|byte|slice) index |(RefCell )?already (mutably )?borrowed|capacity overflow)`)
)

// cargoOutput reads the output of a command as it is written.
type cargoOutput struct {
	mu      sync.Mutex
	partial []byte
	seen    bool
	runs    [][]Test
	// errors is what the compiler said, from its first error on.
	errors string

	// The target that is running, its tests by libtest's names, and the test whose result or output comes next.
	suite, pending, section string
	tests                   map[string]*Test
}

func (c *cargoOutput) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for piece := range bytes.Lines(p) {
		c.partial = append(c.partial, piece[:min(len(piece), maxMessage-len(c.partial))]...)
		if piece[len(piece)-1] == '\n' {
			c.read(strings.TrimRight(ansi.Strip(string(c.partial)), "\r\n"))
			c.partial = c.partial[:0]
		}
	}
	return len(p), nil
}

func (c *cargoOutput) read(line string) {
	if m := cargoTarget.FindStringSubmatch(line); m != nil && c.section == "" {
		c.endTarget()
		c.seen, c.suite, c.tests, c.errors = true, m[2], map[string]*Test{}, ""
		if m[1] != "" {
			c.suite += " (" + path.Base(m[3]) + ")"
		} else if m[4] != "" {
			c.suite = "doc-tests (" + m[4] + ")"
		}
		return
	}
	if c.tests == nil {
		c.readBuild(line)
		return
	}
	switch m := cargoSection.FindStringSubmatch(line); {
	case m != nil && c.tests[m[1]] != nil:
		c.section = m[1]
	case line == "failures:", line == "successes:":
		c.section = ""
	case c.section != "":
		if test := c.tests[c.section]; test.Status == Failed {
			test.Message = extend(test.Message, line+"\n")
		}
	case strings.HasPrefix(line, "test result: "):
		c.endTarget()
	case strings.HasPrefix(line, "error: test failed"):
		c.tests[""] = &Test{Status: Crashed, Message: "the test program died"}
		c.endTarget()
	default:
		c.readResult(line)
	}
}

func (c *cargoOutput) readResult(line string) {
	if m := cargoTest.FindStringSubmatch(line); m != nil {
		c.pending, line = m[1], m[2]
		c.tests[c.pending] = &Test{Status: Crashed, Message: "the test did not finish"}
	}
	// With one thread and --nocapture, what the test prints comes between its name and its result.
	word, _, _ := strings.Cut(line, ",")
	if status, found := map[string]Status{"ok": Passed, "ignored": Skipped, "FAILED": Failed}[word]; found && c.pending != "" {
		c.tests[c.pending], c.pending = &Test{Status: status}, ""
	}
}

func (c *cargoOutput) readBuild(line string) {
	if c.errors != "" || strings.HasPrefix(line, "error") {
		c.errors = extend(c.errors, line+"\n")
	}
	if m := cargoBroken.FindStringSubmatch(line); m != nil {
		suite := "src/lib.rs (" + strings.ReplaceAll(m[1], "-", "_") + ")"
		if m[2] == "test" {
			suite = "tests/" + m[3] + ".rs"
		} else if m[3] != "" {
			suite = m[2] + " " + m[3]
		}
		c.seen, c.runs = true, append(c.runs, []Test{{Suite: suite, Status: Broken, Message: clip(c.errors)}})
	}
}

func (c *cargoOutput) endTarget() {
	// Shorter names first puts the examples of one item in the order of their lines.
	names := slices.SortedFunc(maps.Keys(c.tests), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	var run []Test
	for _, name := range names {
		test := *c.tests[name]
		test.Suite, test.Name = c.suite, name
		if m := cargoDocTest.FindStringSubmatch(name); m != nil {
			test.Name = cmp.Or(m[1], "crate")
		}
		if m := cargoPanic.FindStringSubmatch(test.Message); m != nil && cargoCrash.MatchString(m[1]) {
			test.Status = thrown(m[1])
		} else if strings.HasPrefix(test.Message, "error[E") {
			test.Status = Broken
		}
		test.Message = clip(test.Message)
		run = append(run, test)
	}
	c.runs = append(c.runs, numberRepeats(run))
	c.tests, c.pending, c.section = nil, "", ""
}

func (c *cargoOutput) results() (tests []Test, seen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read(string(c.partial))
	c.partial = nil
	c.endTarget()
	return merge(c.runs), c.seen
}
