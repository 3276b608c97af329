package testrun

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/joshdk/go-junit"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// maxReport bounds memory, since a report is parsed whole.
const maxReport = 64 << 20

var (
	// errorType finds the kind of error at the start of a failure's text.
	errorType   = lazy.Compile(`^[\w.]*\w(Error|Exception)\b`)
	assertion   = lazy.Compile(`(?i)assert|expectation|comparison`)
	punctuation = lazy.Compile(`[^\pL\pN]+`)
)

func findReports(root, pattern string) (map[string]fs.FileInfo, error) {
	if pattern == "" {
		return nil, nil
	}
	files := os.DirFS(root)
	reports := map[string]fs.FileInfo{}
	err := doublestar.GlobWalk(files, path.Clean(pattern), func(name string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			reports[name] = info
		}
		return nil
	}, doublestar.WithNoFollow())
	if err != nil {
		return nil, fmt.Errorf("find report %s: %w", pattern, err)
	}
	return reports, nil
}

// readReports returns the tests of each report that the command wrote.
func (w *Watch) readReports() ([][]Test, error) {
	found, err := findReports(w.opts.Root, w.opts.Report)
	var reports [][]Test
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if old, now := w.stale[name], found[name]; old != nil && old.ModTime().Equal(now.ModTime()) && old.Size() == now.Size() {
			continue
		}
		suites, readErr := readReport(w.opts.Root, name)
		if readErr != nil {
			err = errors.Join(err, fmt.Errorf("read report %s: %w", name, readErr))
			continue
		}
		reports = append(reports, numberRepeats(junitTests(w.opts.Root, suites)))
	}
	return reports, err
}

func readReport(root, name string) ([]junit.Suite, error) {
	file, err := os.OpenInRoot(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxReport+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxReport:
		return nil, errors.New("it is over 64 MiB; have the runner leave the tests' output out of it")
	case !bytes.Contains(text, []byte("<testsuite")):
		return nil, errors.New("it is not JUnit XML")
	}
	// The parser sees only tests in a testsuite, and some runners put them straight into testsuites.
	return junit.Ingest(bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("<testsuites"), []byte("<testsuite")), []byte("</testsuites"), []byte("</testsuite")))
}

func junitTests(root string, suites []junit.Suite) []Test {
	var tests []Test
	for _, suite := range suites {
		for _, c := range suite.Tests {
			test := Test{Suite: fromRoot(root, cmp.Or(c.Properties["file"], c.Classname, suite.Name)), Name: strings.ReplaceAll(c.Name, root, ".")}
			var failure junit.Error
			if c.Status == junit.StatusSkipped {
				test.Status = Skipped
			} else if errors.As(c.Error, &failure) {
				test.Status, test.Message = Failed, clip(failure.Message+"\n"+failure.Body)
				// Many runners call every error a failure.
				kind := cmp.Or(errorType.FindString(failure.Type), errorType.FindString(test.Message))
				if !assertion.MatchString(kind) && (kind != "" || c.Status == junit.StatusError) {
					test.Status = max(thrown(test.Message), thrown(kind+": "+test.Message))
				}
			}
			tests = append(tests, test)
		}
		tests = append(tests, junitTests(root, suite.Suites)...)
	}
	return tests
}

// notAmong drops the reported tests that were also watched, though each report spells their names in its own way.
func notAmong(watched, reported []Test) []Test {
	if len(reported) == 0 {
		return nil
	}
	type likeness struct {
		name string
		bad  bool
	}
	like := func(name string, status Status) likeness {
		return likeness{punctuation.ReplaceAllString(name, ""), status >= Failed}
	}
	seen := map[likeness]bool{}
	for _, test := range watched {
		_, method, _ := strings.Cut(test.Name, ".")
		titles := strings.Split(test.Name, " > ")
		for _, name := range []string{test.Name, method, titles[len(titles)-1]} {
			seen[like(name, test.Status)] = name != ""
		}
	}
	return slices.DeleteFunc(reported, func(test Test) bool { return seen[like(test.Name, test.Status)] })
}
