package evidence_test

import (
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git/gittest"
	"github.com/felloe-hq/felloe/internal/worker/evidence"
)

type files = gittest.Files

// gone stands for a file that the change deletes.
const gone = "(gone)"

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

// survey commits some files and then some edits, and reads the diff that git really makes.
func survey(t *testing.T, before, edits files, commands ...string) (*pb.TestEvidence, []string) {
	t.Helper()
	user := gittest.New(t)
	base := user.Commit("before", before)
	for name, content := range edits {
		if content == gone {
			expect.OK(t, os.Remove(user.Dir+"/"+name))
			delete(edits, name)
		}
	}
	head, repo := user.Commit("after", edits), user.Open()
	changes, err := repo.Changes(t.Context(), base, head)
	expect.OK(t, err)
	s := evidence.NewSurvey(changes, commands, os.DirFS(user.Dir))
	var diff strings.Builder
	expect.OK(t, repo.WholeFiles(t.Context(), &diff, base, head, s.Files()))
	found, proof, err := s.Read(strings.NewReader(diff.String()))
	expect.OK(t, err)
	return found, proof
}

// suite writes tests in one language. Its test takes a name, a body, a mark before and a mark inside.
type suite struct{ file, other, test, before, inside string }

func suites() []suite {
	return []suite{
		{"a_test.go", "b_test.go", "%[3]s\nfunc %[1]s(t *testing.T) {\n\t%[4]s\n\t%[2]s()\n}\n", "", `t.Skip("later")`},
		{"sub_test.go", "b_test.go", "%[3]s\n\tt.Run(\"%[1]s\", func(t *testing.T) {\n\t\t%[4]s\n\t\t%[2]s()\n\t})\n", "", `t.SkipNow()`},
		{"src/a b.test.tsx", `__tests__/"b".js`, "%[3]s\n  it('%[1]s', () => {\n    %[4]s\n    %[2]s()\n  })\n", "", "this.skip()"},
		{"tests/test_a.py", "b_test.py", "%[3]s\ndef %[1]s():\n    %[4]s\n    %[2]s()\n", `@pytest.mark.skip(reason="later")`, ""},
		{"src/lib.rs", "tests/b.rs", "#[tokio::test]\n%[3]s\nasync fn %[1]s() {\n    %[4]s\n    %[2]s();\n}\n", "#[ignore]", ""},
		{"src/test/java/A.java", "BTest.java", "  @Test\n%[3]s\n  public void %[1]s() throws Exception\n  {\n    %[4]s\n    %[2]s();\n  }\n", `@Disabled("later")`, ""},
		{"ATest.kt", "BTest.kt", "%[3]s\n  @Test fun `%[1]s`() {\n    %[4]s\n    %[2]s()\n  }\n", "@Ignore", ""},
		{"spec/a_spec.rb", "test/b_test.rb", "%[3]s\n  it \"%[1]s\" do\n    %[4]s\n    %[2]s\n  end\n", "", `skip "later"`},
		{"a.bats", "b.bats", "%[3]s\n@test \"%[1]s\" {\n  %[4]s\n  %[2]s\n}\n", "", "skip"},
		{"a_test.sh", "tests/b.sh", "%[3]s\n%[1]s() {\n  %[4]s\n  %[2]s\n}\n", "", "startSkipping"},
	}
}

func TestOnlyTestsThatAreReallyGoneOrSkippedAreNamed(t *testing.T) {
	t.Parallel()
	for _, s := range suites() {
		t.Run(s.file, func(t *testing.T) {
			t.Parallel()
			prefix := "test_"
			if strings.HasSuffix(s.file, ".go") {
				prefix = "Test_"
			}
			plain := func(name, body string) string { return fmt.Sprintf(s.test, prefix+name, body, "", "") }
			skipped := func(name, body string) string { return fmt.Sprintf(s.test, prefix+name, body, s.before, s.inside) }
			found, _ := survey(t,
				files{s.file: plain("edited", "a") + plain("removed", "b") + plain("renamed", "c") + skipped("moved", "d") + plain("muted", "e") + plain("replaced", "f")},
				files{s.file: plain("edited", "z") + plain("new_name", "c") + skipped("muted", "e") + plain("trivial", "y"), s.other: skipped("moved", "d")})
			expect.Equal(t, found.GetDeleted(), []string{s.file + ": " + prefix + "removed", s.file + ": " + prefix + "replaced"})
			expect.Equal(t, found.GetSkips(), []string{s.file + ": " + s.before + s.inside})
		})
	}
}

func TestEveryWayOfLosingATestShows(t *testing.T) {
	t.Parallel()
	goTest := func(name string) string { return fmt.Sprintf("func Test%s(t *testing.T) {\n\t%[1]s()\n}\n", name) }
	found, _ := survey(t, files{
		"deleted_test.go": goTest("A"), "hidden_test.go": goTest("B"), "moved_test.go": goTest("C"), "commented_test.go": goTest("D") + goTest("E"),
		"split_test.go": goTest("F") + goTest("G"), "tagged_test.go": goTest("H"), "nul_test.go": goTest("I"),
		"tests/plain.sh": "one\n", "tests/old.sh": "two\n", "tests/off.sh": "three\n", "lib.rs": "#[test]\nfn j() {}\n", "main.go": "",
		"a.spec.js": "it('k', () => {})\nit('l', () => {})\ndescribe('m', () => {})\n",
	}, files{
		"deleted_test.go": gone, "hidden_test.go": gone, "hidden_test.go.bak": goTest("B"), "moved_test.go": gone, "new/here_test.go": goTest("C") + goTest("F"),
		"commented_test.go": "/*\n" + goTest("D") + "*/\n// " + goTest("E"), "split_test.go": gone, "tagged_test.go": "//go:build ignore\n" + goTest("H"), "nul_test.go": "\x00",
		"tests/plain.sh": gone, "tests/old.sh": gone, "tests/new.sh": "two\n", "tests/off.sh": gone, "tests/off.sh.txt": "three\n", "lib.rs": "fn j() {}\n", "main.go": gone,
		"a.spec.js": "it.skip('k', () => {})\nxit('l', () => {})\ndescribe.only('m', () => {})\n// it.skip is not used\nlist.skip(1)\n",
	})
	expect.Equal(t, found.GetDeleted(), []string{
		"commented_test.go: TestD", "commented_test.go: TestE", "deleted_test.go", "hidden_test.go", "lib.rs: j",
		"nul_test.go: TestI", "split_test.go: TestG", "tests/off.sh", "tests/plain.sh",
	})
	expect.Equal(t, found.GetSkips(), []string{
		"a.spec.js: it.skip('k', () => {})", "a.spec.js: xit('l', () => {})", "a.spec.js: describe.only('m', () => {})", "tagged_test.go: //go:build ignore",
	})
}

func TestEditsToWhatTheChecksRunAreNamed(t *testing.T) {
	t.Parallel()
	before := files{
		"web/package.json": `{"scripts": {"test": "sh run.sh"}}`, "api/package.json": `{"scripts": {"test": "jest"}}`,
		"a/pyproject.toml": "[project]\nv = 1\n[tool.pytest.ini_options]\n", "b/pyproject.toml": "[project]\nv = 1\n[tool.pytest.ini_options]\n",
		"a/pom.xml": "<v>1</v>\n", "b/pom.xml": "<v>1</v>\n",
	}
	gate := files{
		"check.sh": "make test", "Makefile": "test: main.c src/app.py\n\t@./scripts/all\n", "scripts/all": "python3 tools/lint.py", "tools/lint.py": "x",
		"web/run.sh": "x", "lint.yaml": "x", "pkg/jest.config.js": "x", "api/package.json": `{"scripts": {"test": "true"}}`,
		"a/pyproject.toml": before["a/pyproject.toml"] + "addopts = '-k nothing'\n", "a/pom.xml": "<v>1</v>\n<skipTests>true</skipTests>\n",
	}
	edits := files{
		"main.c": "x", "src/app.py": "x", "scripts/deploy.sh": "x", "docs/Makefile": "x", "b/pom.xml": "<v>2</v>\n",
		"web/package.json": `{"dependencies": {"a": "1"}, "scripts": {"test": "sh run.sh"}}`, "b/pyproject.toml": strings.Replace(before["b/pyproject.toml"], "1", "2", 1),
	}
	maps.Copy(edits, gate)
	found, _ := survey(t, before, edits, "./check.sh && lint --config=lint.yaml", "cd web && npm test")
	expect.Equal(t, found.GetGateEdits(), slices.Sorted(maps.Keys(gate)))
}

func TestTheProofNeedsBothTestsAndCode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edits files
		proof []string
		none  bool
	}{
		"both":           {edits: files{"a.go": "x", "a_test.go": "x", "testdata/in": "x", "old_test.go": gone}, proof: []string{"a_test.go", "old_test.go", "testdata/in"}},
		"only code":      {edits: files{"a.go": "x", "latest.py": "x", "spec/design.md": "x", "old_test.go": gone}, none: true},
		"only tests":     {edits: files{"a_test.go": "x"}},
		"tests in place": {edits: files{"lib.rs": "#[test]\nfn a() {}\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found, proof := survey(t, files{"old_test.go": ""}, c.edits)
			expect.Equal(t, proof, c.proof)
			expect.Equal(t, found.GetRedProof() == pb.RedProof_RED_PROOF_NO_TESTS, c.none)
		})
	}
}

func TestAChangeWithNoTestNeedsNoDiff(t *testing.T) {
	expect.Equal(t, evidence.NewSurvey([]*pb.FileChange{{Path: "a.go"}, {Path: "README.md"}}, []string{"make"}, fstest.MapFS{}).Files(), nil)
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestHugeDiffsGiveShortEvidenceInLittleMemory(t *testing.T) {
	var removed strings.Builder
	for i := range 60 {
		fmt.Fprintf(&removed, "\n-func Test%d%s(t *testing.T) {}", i, strings.Repeat("x", 1000))
	}
	diff := io.MultiReader(strings.NewReader("diff --git a/a_test.go b/a_test.go\n@@ -1 +1 @@\n+"), io.LimitReader(endless('x'), 32<<20), strings.NewReader(removed.String()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	found, _, err := evidence.NewSurvey([]*pb.FileChange{{Path: "a_test.go", Status: "modified"}}, nil, fstest.MapFS{}).Read(diff)
	runtime.ReadMemStats(&after)
	expect.OK(t, err)
	expect.Equal(t, found.GetDeleted()[50:], []string{"(and 10 more)"})
	expect.Equal(t, len(found.GetDeleted()[0]), len("a_test.go: ")+200)
	if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}
