package evidence

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// language says how tests are written in one kind of file.
type language struct {
	// files matches the paths of the files from which a runner takes tests.
	files *regexp.Regexp
	// test matches a line that opens a test. Its first group that is not empty is the name.
	test *regexp.Regexp
	// annotation, if set, must come before a line for that to open a test.
	annotation *regexp.Regexp
	// mark matches a line that skips a test, or runs it alone.
	mark *regexp.Regexp
	// comment starts a line that does not count, and block encloses lines that do not.
	comment string
	block   [2]string
}

// title matches a quoted name.
const title = `(?:"((?:[^"\\]|\\.)+)"|'((?:[^'\\]|\\.)+)'|` + "`([^`]+)`)"

func languages() []language {
	re, slashes := regexp.MustCompile, [2]string{"/*", "*/"}
	return []language{
		{
			files:   re(`_test\.go$`),
			test:    re(`^func (?:\([^)]*\) )?((?:Test|Fuzz|Example)(?:[^a-z(]\w*)?)\(|\.Run\("((?:[^"\\]|\\.)+)", *func`),
			mark:    re(`(?:\b(?:t|b|f|tb|tt)|\.T\(\))\.Skip(?:f|Now)?\(|^//go:build |\b[FXP](?:It|Describe|Context|Entry)\(`),
			comment: "//", block: slashes,
		},
		{
			files: re(`\.[cm]?[jt]sx?$`),
			test:  re(`^(?:await )?(?:Deno\.|t\.)?[xf]?(?:it|test|specify)(?:\.(?:skip|only|todo|fixme|fails|failing|concurrent|serial|(?:each|skipIf|runIf)\(.*\)))*\(\s*` + title),
			mark: re(`\b(?:it|test|describe|context|suite|specify)(?:\.\w+)*\.(?:skip|skipIf|runIf|only|todo|fixme|fails?|failing)\b|^(?:x(?:it|test|describe|context)|f(?:it|describe))[.(]|` +
				`\b(?:this|t|ctx)\.(?:skip|todo)\(|\b(?:it|test|describe)\(.*\{[^}]*\b(?:skip|only|todo)\s*:\s*(?:true|['"])`),
			comment: "//", block: slashes,
		},
		{
			files:   re(`(?:^|/)(?:test[^/]*|[^/]*_tests?|conftest)\.py$`),
			test:    re(`^(?:async )?def (test\w*)\s*\(`),
			mark:    re(`\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip)\(|^@(?:unittest\.)?(?:skip|skipIf|skipUnless|expectedFailure)\b|\.skipTest\(|\bSkipTest\b|\b__test__\s*=\s*False|^collect_ignore`),
			comment: "#",
		},
		{
			files:      re(`\.rs$`),
			annotation: re(`#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b`),
			test:       re(`\bfn (\w+)`),
			mark:       re(`#\[(?:ignore\b|cfg_attr\(.*\bignore\b|cfg\((?:any\(\)|false|FALSE)\))`),
			comment:    "//", block: slashes,
		},
		{
			files:      re(`\.(?:java|kt|groovy|scala)$`),
			annotation: re(`@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b`),
			test:       re("\\b(?:void|fun|def|[A-Z][\\w<>]*>)\\s+(?:(\\w+)|`([^`]+)`)\\s*\\("),
			mark:       re(`@(?:[\w.]+\.)?(?:Disabled\w*|Ignore|EnabledIf\w*)\b|@Test\(.*enabled\s*=\s*false|\bassume(?:True|False|That)\(`),
			comment:    "//", block: slashes,
		},
		{
			files:   re(`\.rb$`),
			test:    re(`^def (test_\w+)|^[xf]?(?:it|specify|example|scenario|test)[ (]\s*` + title),
			mark:    re(`^(?:skip|pending|omit)(?:$|[ (][^=])|^(?:x(?:it|specify|example|scenario|describe|context)|f(?:it|describe|context))\b|,\s*(?::(?:skip|focus|pending)\b|(?:skip|focus|pending):).*\bdo$`),
			comment: "#", block: [2]string{"=begin", "=end"},
		},
		{
			files:   re(`\.(?:sh|bash|bats)$`),
			test:    re(`^(?:function )?(test\w+)\s*(?:\(\)|\{)|^(?:@test|It|test_expect_success|test_expect_failure) +` + title),
			mark:    re(`(?:^|&& |\|\| |then )(?:skip|Skip|Pending|startSkipping|test_expect_failure)(?:$|[ ;])|^[xf]It |bats:focus`),
			comment: "#",
		},
	}
}

// languageOf returns nil for a file that holds no tests of a known kind.
func languageOf(all []language, file string) *language {
	if i := slices.IndexFunc(all, func(l language) bool { return l.files.MatchString(file) }); i >= 0 {
		return &all[i]
	}
	return nil
}

// holdsInlineTests reports whether a language keeps tests beside the code.
func holdsInlineTests(file string) bool { return path.Ext(file) == ".rs" }

// isTest reports whether a file is a test, or is there for tests.
func isTest(file string) bool {
	dir, name := path.Split(file)
	extension := path.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	folders := strings.Split(dir, "/")
	in := func(names string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return among(folder, names) })
	}
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(stem, suffix) })
	}
	switch {
	case in("node_modules vendor"):
		return false
	case in("testdata __snapshots__ __fixtures__") || extension == ".bats":
		return true
	case in("test tests __tests__ __mocks__ androidTest"):
		return stem != "README"
	case extension == ".go":
		return endsIn("_test")
	case among(extension, ".java .kt .groovy .scala .cs .swift .php"):
		return endsIn("Test", "Tests", "IT")
	case !among(extension, ".js .jsx .mjs .cjs .ts .tsx .mts .cts .py .rb .rs .sh .bash .c .cc .cpp .exs .dart .lua"):
		return false
	}
	return in("spec e2e") || among(stem, "test tests conftest") || endsIn("_test", "_tests", "-test", ".test", "_spec", "-spec", ".spec", ".cy") ||
		strings.HasPrefix(stem, "test_") || strings.HasPrefix(stem, "test-")
}

// among reports whether a word is one of a list that spaces part.
func among(word, list string) bool {
	for candidate := range strings.FieldsSeq(list) {
		if candidate == word {
			return true
		}
	}
	return false
}
