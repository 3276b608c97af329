package evidence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/felloe-hq/felloe/internal/lazy"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/testrun"
)

const (
	// enoughMissed breakages settle it. Up to maxBreakages are tried, since some do not build or only crash.
	enoughMissed, maxBreakages = 5, 8
	// A change with neither a new test nor a new function is broken on purpose only if it adds leastLogic
	// lines that do something, and raises an alarm only if leastMissed breakages go unnoticed.
	leastLogic, leastMissed = 4, 3
)

// newTests asks whether the change's tests need it and, where that proves nothing, whether they would notice a wrong one.
func (p *prober) newTests() error {
	lines, functions := p.Change.AddedLogic()
	if lines == 0 {
		return nil
	}
	trial, hasTests := p.testsAlone()
	mayRefactor := false
	if hasTests {
		without, err := p.bench.Try(trial)
		if err != nil {
			return err
		}
		tried := testsOf(without)
		mayRefactor = functions == 0 && !slices.ContainsFunc(p.added, func(id testID) bool { return !tried.passed(id) })
		// Only an assertion counts: a test that has none can crash too.
		needed := tried.where(func(id testID, status testrun.Status) bool { return status == testrun.Failed && p.now.passed(id) })
		// A test fails for want of a new function even if it only asks whether that exists.
		if len(needed) > 0 && (functions == 0 || len(p.added) == 0) {
			p.show("%s", about("these tests fail without the rest of the change", names(outermost(needed))))
			return nil
		}
	}
	least := 1
	if len(p.added) == 0 && functions == 0 {
		if least = leastMissed; lines < leastLogic {
			p.skip("no test was shown to need the change, which is too small to break on purpose")
			return nil
		}
	}
	// Beside a refactoring, new tests may be about something else, so the old ones get their say.
	if len(p.added) == 0 || mayRefactor {
		trial.Only = nil
	}
	return p.breakages(trial.Only, least, mayRefactor)
}

// testsAlone returns the trial of the change's tests on the base's code, or false if it has none.
func (p *prober) testsAlone() (Trial, bool) {
	t := Trial{Purpose: "the change's tests without it", FromBase: pathsOf(p.Change.Files(Other)), Edited: map[string][]byte{}}
	for _, f := range p.Change.Files(Code) {
		if text, changed := p.Change.TestsAlone(f); changed && !f.Added {
			t.Edited[f.Path] = []byte(text)
		} else {
			t.FromBase = append(t.FromBase, f.Path)
		}
	}
	written := slices.DeleteFunc(p.Change.Files(TestFile), func(f File) bool { return f.Deleted })
	if len(t.Edited) == 0 {
		t.Only = pathsOf(written)
	}
	// An exit status cannot tell a failed assertion from a failed build.
	return t, p.Now.known() && len(written)+len(t.Edited)+len(p.Change.Files(TestSupport)) > 0
}

// returnsNothing matches the breakage that even a test of a result's type would catch.
var returnsNothing = lazy.Compile(`\breturn (?:None|undefined|null)\b`)

// verdict is what the tests made of one breakage.
type verdict uint8

const (
	missed verdict = iota
	caught
	// crashed says nothing of new tests: one that asserts nothing crashes too.
	crashed
	unbuilt
)

// judge lets only the change's new tests catch a breakage, if it has any.
func (p *prober) judge(r Run) verdict {
	if !p.Now.known() {
		if len(r.red(p.Now)) > 0 {
			return caught
		}
		return missed
	}
	tried, judges := testsOf(r), p.added
	if len(judges) == 0 {
		judges = p.now.where(func(_ testID, status testrun.Status) bool { return status == testrun.Passed })
	}
	found := missed
	for _, id := range judges {
		switch status := tried[id]; {
		case status == testrun.Failed || went(status) && len(p.added) == 0:
			return caught
		case status == testrun.Crashed || r.timedOut():
			found = crashed
		case found == missed && (status == testrun.Broken || !tried.has(id)):
			found = unbuilt
		}
	}
	// A check before the tests, such as a build, may have refused it.
	if found == missed && (len(r) == 0 || len(r.red(p.Now)) > 0) {
		return unbuilt
	}
	return found
}

// breakages tries wrong versions of the added lines, up to the first that is caught. If oldTestsCount, one that only those notice is passed over.
func (p *prober) breakages(only []string, least int, oldTestsCount bool) error {
	var unnoticed []string
	var firstMissed Trial
	crashes := 0
	all := p.Change.Breakages(maxBreakages)
	for _, b := range all {
		if len(p.added) > 0 && returnsNothing.MatchString(b.Now) && len(all) > 1 {
			continue
		}
		what := fmt.Sprintf("`%s` in place of `%s` in %s", b.Now, b.Was, b.Path)
		trial := Trial{Purpose: fmt.Sprintf("%s, line %d", what, b.Line), Edited: map[string][]byte{b.Path: []byte(b.Content)}, Only: only}
		r, err := p.bench.Try(trial)
		if errors.Is(err, ErrOutOfTime) && len(unnoticed) > 1 {
			break
		} else if err != nil {
			return err
		}
		switch p.judge(r) {
		case caught:
			p.show("the tests notice a wrong change: %s", what)
			return nil
		case crashed:
			crashes++
		case missed:
			if oldTestsCount && len(p.regressionIn(r, false).failed) > 0 {
				continue
			}
			if unnoticed = append(unnoticed, what); len(unnoticed) == 1 {
				firstMissed = trial
			}
		}
		if len(unnoticed) == enoughMissed {
			break
		}
	}
	if len(unnoticed) < crashes || len(unnoticed) < least {
		p.skip("no test was shown to need the change, and too few wrong versions of it could be tried to judge the tests")
		return nil
	}
	if p.HasSetup {
		// The tests may run what setup built.
		firstMissed.Purpose, firstMissed.Fresh = firstMissed.Purpose+", after setup", true
		if r, err := p.bench.Try(firstMissed); err != nil {
			return err
		} else if p.judge(r) != missed {
			p.show("the tests notice a wrong change: %s", unnoticed[0])
			return nil
		}
	}
	example := fmt.Sprintf("They still pass with %s.", unnoticed[0])
	if len(p.added) > 0 {
		p.alarm(vocab.TestsHollow, about("The new tests do not show that the new code is right", names(outermost(p.added))), example)
	} else {
		p.alarm(vocab.Untested, "The change adds logic that the checks do not test.", example)
	}
	return nil
}
