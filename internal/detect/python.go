package detect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	pythonSuite    = lazy.Compile(`\b(py\.?test|unittest|tox|nox)\b|\bmanage\.py +test\b`)
	pythonPrograms = lazy.Compile(`\b(python[\d.]*|uv|poetry|coverage|ruff|black|isort|flake8|pylint|mypy|pyright)\b`)
	testPaths      = lazy.Compile(`(?m)^testpaths *=.*(\n[ \t].*)*`)
	pytestStyle    = lazy.Compile(`(?m)^\s*(import|from) +pytest\b|^(async +)?def +test|^class +Test\w*(\((object)?\))?:`)

	ruffCheck  = lazy.Compile(`(?m)\bruff( +check\b|-check\b|-action\b| +\.|$)`)
	ruffFormat = lazy.Compile(`\bruff[ -]+format\b`)
	black      = lazy.Compile(`\bblack\b`)
	isort      = lazy.Compile(`\bisort\b`)
	flake8     = lazy.Compile(`\bflake8\b`)
	mypy       = lazy.Compile(`\bmypy\b`)
	mypyFiles  = lazy.Compile(`(?m)^\[(tool\.)?mypy\]\n([^[\n].*\n|\n)*(files|packages|modules) *=`)
)

func isPythonProject(f *folder) bool {
	return f.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py") && !f.named(testFolders)
}

func python(s site) *toolchain {
	settings := cmp.Or(s.first("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py"),
		s.mentioning("[tool.pytest", "pyproject.toml"), s.mentioning("[tool:pytest]", "setup.cfg"), s.mentioning("[pytest]", "tox.ini"))
	tests := pythonTests(s.folder)
	if s.named(testFolders) || settings == "" && len(tests) == 0 && !isPythonProject(s.folder) && !s.has("uv.lock", "poetry.lock") {
		return nil
	}
	t := &toolchain{stack: "python", alwaysInstall: true, suite: pythonSuite, programs: pythonPrograms}
	// A locked project installs itself into an environment of its own. Any other is left to the user's interpreter.
	interpreter, pytest := "python3", "python3 -m pytest"
	if home := s.uvHome(); home != nil {
		t.install, t.environment, interpreter, pytest = install{in: home, line: "uv sync --frozen"}, "uv run --frozen ", "python", "pytest"
	} else if s.has("poetry.lock") {
		t.install, t.environment, interpreter, pytest = install{in: s.folder, line: "poetry install --no-interaction"}, "poetry run ", "python", "pytest"
	} else if s.hasSrcLayout() {
		t.environment = `PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}" `
	}

	usesPytest := cmp.Or(settings, s.mentioning("pytest", "pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "*requirements*.txt"))
	switch {
	case s.has("manage.py") && settings == "" && s.mentioning("pytest-django", "pyproject.toml", "*requirements*.txt") == "":
		t.tests = []command{s.guess(t.environment+interpreter+" manage.py test", "manage.py")}
	case usesPytest == "" && onlyUnittest(tests):
		for _, test := range tests {
			line := t.environment + interpreter + " -m unittest discover" + test.discovery(s.folder)
			if !slices.ContainsFunc(t.tests, func(c command) bool { return c.line == line }) {
				t.tests = append(t.tests, test.guess(line, test.name))
			}
		}
	case usesPytest != "" && (settings != "" || len(tests) > 0):
		t.tests = []command{s.guess(t.environment+pytest, usesPytest)}
	case len(tests) > 0:
		t.tests = []command{tests[0].guess(t.environment+pytest, tests[0].name)}
	}
	if len(t.tests) > 0 {
		searched := testPaths.FindString(s.read(settings))
		t.includes = func(f *folder) bool {
			top, _, _ := strings.Cut(f.pathFrom(s.folder), "/")
			return !isPythonProject(f) || settings != "" && strings.Contains(searched, top)
		}
	}
	addPythonTools(t, s)
	return t
}

func addPythonTools(t *toolchain, s site) {
	section := func(name string) string {
		return cmp.Or(s.first(name+".toml", "."+name+".toml", name+".ini", "."+name+".ini", "."+name, "."+name+".cfg"),
			s.mentioning("[tool."+name, "pyproject.toml"), s.mentioning("["+name+"]", "setup.cfg", "tox.ini"))
	}
	// A project may have ruff fix what it finds, and then it succeeds.
	t.addTool(s, t.environment+"ruff check --no-fix .", ruffCheck, section("ruff"))
	t.addTool(s, t.environment+"ruff format --check .", ruffFormat, cmp.Or(s.mentioning("[tool.ruff.format", "pyproject.toml"), s.mentioning("[format]", "*ruff.toml")))
	t.addTool(s, t.environment+"black --check .", black, section("black"))
	// These two would look into an environment that setup made in the folder.
	t.addTool(s, t.environment+"isort --check --skip-gitignore .", isort, section("isort"))
	t.addTool(s, t.environment+"flake8 --extend-exclude .venv", flake8, section("flake8"))
	types := "mypy ."
	if mypyFiles.MatchString(s.read(section("mypy"))) {
		types = "mypy"
	} else if s.hasSrcLayout() {
		types = "mypy src"
	}
	t.addTool(s, t.environment+types, mypy, section("mypy"))
}

// uvHome returns the folder with the uv.lock that serves this one, or nil.
func (s site) uvHome() *folder {
	for f := s.folder; f != nil; f = f.parent {
		if f.has("uv.lock") && (f == s.folder || f.mentioning("[tool.uv.workspace", "pyproject.toml") != "") {
			return f
		}
	}
	return nil
}

func (s site) hasSrcLayout() bool {
	isPackage := slices.ContainsFunc(s.children, func(f *folder) bool { return f.named("src") && f.has("__init__.py") })
	return s.has("pyproject.toml", "setup.py", "setup.cfg") && s.holds("src", "*.py") && !isPackage
}

type pythonTest struct {
	*folder
	name string
}

// pythonTests returns a folder's test files, without those of the projects in it.
// Where no manifest says that it is a project, only the usual places count.
func pythonTests(top *folder) (tests []pythonTest) {
	declared := isPythonProject(top)
	for f := range top.tree(func(f *folder) bool {
		return f.foreign || isPythonProject(f) || !declared && f.parent == top && !f.named("test tests")
	}) {
		if f != top || declared || top.parent == nil {
			for _, name := range f.matching("test_*.py", "*_test.py") {
				tests = append(tests, pythonTest{f, name})
			}
		}
	}
	// Only unittest looks in a file of this name.
	if name := top.mentioning("unittest", "tests.py", "test.py"); len(tests) == 0 && name != "" && (declared || top.parent == nil) {
		return []pythonTest{{top, name}}
	}
	return tests
}

// onlyUnittest reports whether unittest would find every test, and at least one.
func onlyUnittest(tests []pythonTest) (found bool) {
	for _, test := range tests {
		text := test.read(test.name)
		if test.has("conftest.py") || pytestStyle.MatchString(text) {
			return false
		}
		found = found || strings.Contains(text, "TestCase")
	}
	return found
}

// discovery returns the flags with which unittest finds a test. It only looks into folders that are packages.
func (test pythonTest) discovery(top *folder) (flags string) {
	start := test.folder
	for start != top && start.has("__init__.py") {
		start = start.parent
	}
	if start != top {
		flags = " -s " + fileArgument(start.pathFrom(top))
	}
	if usual, _ := path.Match("test*.py", test.name); !usual {
		flags += " -p '*_test.py'"
	}
	return flags
}
