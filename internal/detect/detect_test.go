package detect_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/felloe-hq/felloe/internal/detect"
	"github.com/felloe-hq/felloe/internal/expect"
)

type tree map[string]string

// fs makes a file with a #! line executable.
func (files tree) fs() fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
		if strings.HasPrefix(content, "#!") {
			root[name].Mode = 0o755
		}
	}
	return root
}

// example lists its checks with "; " between them: "?" marks an optional one, and "dir: " one outside the root.
type example struct {
	files         tree
	checks, setup string
}

// holds tries each example as it is written, and as a Windows editor saves it.
func holds(t *testing.T, examples map[string]example) {
	t.Parallel()
	for name, c := range examples {
		t.Run(name, func(t *testing.T) {
			windows := c.files.fs()
			for _, file := range windows {
				file.Data = []byte("\uFEFF" + strings.ReplaceAll(string(file.Data), "\n", "\r\n"))
			}
			for _, root := range []fs.FS{c.files.fs(), windows} {
				got := detect.Project(root)
				var checks []string
				for _, check := range got.GetChecks() {
					text := check.GetCommand()
					if check.GetDir() != "" {
						text = check.GetDir() + ": " + text
					}
					if check.GetOptional() {
						text = "?" + text
					}
					checks = append(checks, text)
					if _, ok := c.files[check.GetSource()]; !ok {
						t.Errorf("%s comes from %q, which is no file", text, check.GetSource())
					}
				}
				expect.Equal(t, strings.Join(checks, "; "), c.checks)
				expect.Equal(t, got.GetSetup(), c.setup)
			}
		})
	}
}

const (
	tested   = `{"scripts": {"test": "vitest run"}}`
	built    = `{"scripts": {"test": "vitest run", "build": "tsc"}}`
	members  = "packages:\n  - packages/*\n  - '!packages/apart'\n"
	pnpm     = "pnpm install --frozen-lockfile"
	composer = "composer install --no-interaction"
	unittest = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
	fromSrc  = `PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}" `
	ci       = ".github/workflows/ci.yml"
)

func TestStacks(t *testing.T) {
	holds(t, map[string]example{
		"nothing":            {tree{"README.md": "", "scripts/test_x.py": ""}, "", ""},
		"npm":                {tree{"package.json": tested, "package-lock.json": ""}, "npm test", "npm ci"},
		"npm's placeholder":  {tree{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}, "dependencies": {}}`}, "", ""},
		"no lockfile":        {tree{"package.json": `{"devDependencies": {"a": "1"}}`}, "", "npm install --no-package-lock"},
		"a broken manifest":  {tree{"package.json": "{"}, "npm test", ""},
		"pnpm":               {tree{"package.json": tested, "pnpm-lock.yaml": ""}, "pnpm test", pnpm},
		"yarn 1":             {tree{"package.json": tested, "yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"},
		"yarn 4":             {tree{"package.json": `{"packageManager": "yarn@4.1.0"}`, "yarn.lock": "", "pnpm-lock.yaml": ""}, "", "yarn install --immutable"},
		"a build":            {tree{"package.json": built}, "?npm run build; npm test", ""},
		"a test that builds": {tree{"package.json": `{"scripts": {"pretest": "npm run build", "test": "mocha", "build": "tsc"}}`}, "npm test", ""},
		"go":                 {tree{"go.mod": "", "a/a.go": ""}, "go test ./...", ""},
		"go, no package":     {tree{"go.mod": "", "testdata/a.go": ""}, "", ""},
		"cargo":              {tree{"Cargo.toml": "[package]"}, "cargo test", ""},
		"pytest by files":    {tree{"tests/unit/test_a.py": ""}, "python3 -m pytest", ""},
		"pytest with uv":     {tree{"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run --frozen pytest", "uv sync --frozen"},
		"pytest with poetry": {tree{"conftest.py": "", "poetry.lock": ""}, "poetry run pytest", "poetry install --no-interaction"},
		"python, no tests":   {tree{"pyproject.toml": "", ".venv/lib/test_a.py": "", "env/pyvenv.cfg": "", "env/test_a.py": ""}, "", ""},
		"src layout":         {tree{"pyproject.toml": "", "src/a/a.py": "", "tests/test_a.py": ""}, fromSrc + "python3 -m pytest", ""},
		"unittest":           {tree{"tests/test_a.py": unittest, "tests/b/test_b.py": unittest}, "python3 -m unittest discover -s tests; python3 -m unittest discover -s tests/b", ""},
		"unittest package":   {tree{"tests/test_a.py": unittest, "tests/__init__.py": ""}, "python3 -m unittest discover", ""},
		"mixed test styles":  {tree{"tests/test_a.py": unittest, "tests/test_b.py": "def test_b(): pass"}, "python3 -m pytest", ""},
		"django":             {tree{"manage.py": "", "shop/tests/test_a.py": ""}, "python3 manage.py test", ""},
		"django with pytest": {tree{"manage.py": "", "pytest.ini": ""}, "python3 -m pytest", ""},
		"maven":              {tree{"pom.xml": "", "build.gradle": ""}, "mvn -B test", ""},
		"maven's wrapper":    {tree{"pom.xml": "", "mvnw": "#!/bin/sh"}, "./mvnw -B test", ""},
		"not executable":     {tree{"build.gradle.kts": "", "gradlew": ""}, "sh ./gradlew --no-daemon test", ""},
		"dotnet":             {tree{"My App.sln": `"tests\A.Tests\A.Tests.csproj"`, "tests/A.Tests/A.Tests.csproj": ""}, "?dotnet build './My App.sln'; dotnet test './My App.sln'", ""},
		"no solution":        {tree{"src/A/A.csproj": "", "tests/B/B.csproj": `Include="xunit"`}, "?src/A: dotnet build A.csproj; tests/B: dotnet test B.csproj", ""},
		"rails":              {tree{"Gemfile": "", "Gemfile.lock": "", "bin/rails": "", "test/test_helper.rb": ""}, "bundle exec rails test", "BUNDLE_FROZEN=true bundle install"},
		"rspec":              {tree{"Gemfile": "", "spec/a/a_spec.rb": ""}, "bundle exec rspec", "bundle install"},
		"rake":               {tree{"Gemfile": "", "Rakefile": "", "test/a_test.rb": ""}, "bundle exec rake test", "bundle install"},
		"gems for a website": {tree{"Gemfile": "", "package.json": tested}, "npm test", ""},
		"elixir":             {tree{"mix.exs": "", ".formatter.exs": ""}, "mix test; ?mix format --check-formatted", "mix deps.get"},
		"laravel":            {tree{"composer.json": "{}", "artisan": "", "phpunit.xml": "", ".env.example": ""}, "php artisan test", composer + " && (test -e .env || (cp .env.example .env && php artisan key:generate))"},
		"composer's scripts": {tree{"composer.json": `{"scripts": {"test": ["@lint", "phpunit"], "lint": "pint --test"}}`, "pint.json": ""}, "composer test", composer},
		"two languages":      {tree{"package.json": tested, "go.mod": "", "a.go": ""}, "npm test; go test ./...", ""},
	})
}

func TestEntryPoints(t *testing.T) {
	holds(t, map[string]example{
		"make":               {tree{"Makefile": "all test: build\n\t./run\n"}, "make test", ""},
		"make, no target":    {tree{"Makefile": ".PHONY: test\ntest := 1\n# test:\ntest-e2e:\n\techo test:\n"}, "", ""},
		"make runs go":       {tree{"go.mod": "", "a.go": "", "Makefile": "test: gen \\\n unit\nunit: test\n\t$(GO) test -race ./...\n"}, "make test", ""},
		"make by variable":   {tree{"Cargo.toml": "", "Makefile": "C = cargo\nRUN ?= $(C) test\ntest:\n\t${RUN}\n"}, "make test", ""},
		"make includes":      {tree{"Cargo.toml": "", "Makefile": "include a.mk\n", "a.mk": "test:\n\t$(MAKE) unit\nunit:\n\tcargo test\n"}, "make test", ""},
		"make runs another":  {tree{"go.mod": "", "a.go": "", "Makefile": "test:\n\t@echo not go test\n\tbats e2e\nunit:\n\tgo test ./...\n"}, "make test; go test ./...", ""},
		"make hides nothing": {tree{"package.json": tested, "Makefile": "test:\n\t@true\n"}, "make test; npm test", ""},
		"make runs npm":      {tree{"package.json": tested, "package-lock.json": "", "Makefile": "test:\n\tnpm test\n"}, "make test", "npm ci"},
		"npm runs make":      {tree{"package.json": `{"scripts": {"test": "make test"}}`, "Makefile": "test:\n\t./run\n"}, "npm test", ""},
		"make in uv":         {tree{"uv.lock": "", "conftest.py": "", "Makefile": "test:\n\tpytest -x\n"}, "uv run --frozen make test", "uv sync --frozen"},
		"make from src":      {tree{"setup.py": "", "src/a.py": "", "conftest.py": "", "Makefile": "test:\n\tpytest -x\n"}, fromSrc + "make test", ""},
		"make would install": {tree{"conftest.py": "", "Makefile": "test: deps\n\tpytest\ndeps:\n\tpip install -e .\n"}, "python3 -m pytest", ""},
		"just":               {tree{"Cargo.toml": "", "justfile": "a := 'b'\ntest *args: unit\n\nunit:\n  cargo test\nlint file:\n  x {{file}}\n"}, "just test", ""},
		"task":               {tree{"Cargo.toml": "", "Taskfile.yml": "tasks:\n  test: {cmds: [{task: unit}]}\n  unit: cargo test\n  lint: {cmd: x, sources: [a]}\n"}, "task test; ?task --force lint", ""},
		"a watching test":    {tree{"Cargo.toml": "", "justfile": "test:\n  cargo watch -x test\n"}, "cargo test", ""},
	})
}

func TestSubfolders(t *testing.T) {
	holds(t, map[string]example{
		"none at the root": {tree{"backend/go.mod": "", "backend/a.go": "", "web/package.json": tested, "web/package-lock.json": ""}, "backend: go test ./...; web: npm test", "(cd './web' && npm ci)"},
		"one at the root":  {tree{"go.mod": "", "a.go": "", "web/package.json": tested, "web/pnpm-lock.yaml": ""}, "go test ./...; ?web: " + pnpm + " && pnpm test", ""},
		"nested modules":   {tree{"go.mod": "", "a.go": "", "x/y/go.mod": "", "x/y/a.go": ""}, "go test ./...; ?x/y: go test ./...", ""},
		"a Makefile":       {tree{"backend/Makefile": "test:\n\t./t\n", "e2e/package.json": tested}, "backend: make test; ?e2e: npm test", ""},
		"not the project's": {tree{
			"examples/a/Cargo.toml": "", "Vendor/a/Cargo.toml": "", "tests/a/Cargo.toml": "", "src/fixtures/Cargo.toml": "", ".cache/Cargo.toml": "",
			"sub/.git": "", "sub/Cargo.toml": "", "node_modules/a/package.json": tested, "dist/package.json": tested, "packages/build/Cargo.toml": "",
		}, "packages/build: cargo test", ""},
		"make goes in":      {tree{"Makefile": "DIRS = api web\ntest:\n\tfor d in $(DIRS); do $(MAKE) -C $$d test; done\n", "api/Makefile": "test:\n\t./t\n", "web/package.json": tested, "web/package-lock.json": ""}, "make test", "(cd './web' && npm ci)"},
		"make only builds":  {tree{"Makefile": "test:\n\tcd web && npm run build\n\t./t\n", "web/package.json": tested}, "make test; ?web: npm test", ""},
		"make leaves":       {tree{"Makefile": "test:\n\tcd web && npm test\n", "web/package.json": tested, "package.json": tested}, "make test; npm test", ""},
		"members' tests":    {tree{"package.json": "{}", "pnpm-workspace.yaml": members, "pnpm-lock.yaml": "", "packages/a/package.json": built, "packages/apart/package.json": tested}, "?pnpm -r run build; packages/a: pnpm test; packages/apart: npm test", pnpm},
		"every member":      {tree{"package.json": `{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces"}}`, "package-lock.json": "", "p/a/package.json": tested}, "npm test", "npm ci"},
		"some members":      {tree{"package.json": `{"scripts": {"test": "pnpm --filter a test"}}`, "pnpm-workspace.yaml": members, "pnpm-lock.yaml": "", "packages/a/package.json": `{"name": "@shop/a", ` + tested[1:], "packages/b/package.json": tested}, "pnpm test; ?packages/b: pnpm test", pnpm},
		"a workspace below": {tree{"Cargo.toml": "", "ui/pnpm-workspace.yaml": members, "ui/pnpm-lock.yaml": "", "ui/packages/a/package.json": tested}, "cargo test; ?ui/packages/a: (cd ../../ && " + pnpm + ") && pnpm test", ""},
		"cargo workspace":   {tree{"Cargo.toml": "[workspace]\nexclude = [\"b\"]", "a/Cargo.toml": "", "b/Cargo.toml": ""}, "cargo test --workspace; ?b: cargo test", ""},
		"maven modules":     {tree{"pom.xml": "<module>a</module>", "a/pom.xml": "<module>b</module>", "a/b/pom.xml": "", "c/pom.xml": ""}, "mvn -B test; ?c: mvn -B test", ""},
		"gradle includes":   {tree{"settings.gradle": "include 'a'", "a/build.gradle": ""}, "gradle --no-daemon test", ""},
		"umbrella":          {tree{"mix.exs": `apps_path: "apps"`, "apps/a/mix.exs": ""}, "mix test", "mix deps.get"},
		"python packages":   {tree{"pyproject.toml": "", "a/tests/test_a.py": "", "b/pyproject.toml": "", "b/tests/test_b.py": ""}, "python3 -m pytest; ?b: python3 -m pytest", ""},
		"uv workspace":      {tree{"pyproject.toml": "[tool.uv.workspace]", "uv.lock": "", "b/pyproject.toml": "", "b/tests/test_b.py": ""}, "b: uv run --frozen pytest", "uv sync --frozen"},
	})
}

func TestLints(t *testing.T) {
	holds(t, map[string]example{
		"own targets first":  {tree{"go.mod": "", "a.go": "", ".golangci.yml": "", ci: "run: go vet ./...\n# staticcheck", "Makefile": "lint:\n\tgolangci-lint run\n"}, "go test ./...; ?make lint; ?go vet ./...", ""},
		"each once":          {tree{"Makefile": "check: lint test\ntest: vet\n\t./t\nvet:\n\t./v\nlint: fmt-check\nfmt-check:\n\t./f\n"}, "make test; ?make lint", ""},
		"rewriting targets":  {tree{"Makefile": "fmt:\n\t./style\nlint:\n\tblack .\n\tflake8\ncheck: fix\nfix:\n\tgofmt -s -w .\n"}, "", ""},
		"comparing targets":  {tree{"Makefile": "fmt:\n\tcargo fmt -- --check\nlint:\n\tgo fmt ./...\n\tgit diff --exit-code\n"}, "?make fmt; ?make lint", ""},
		"they cannot fail":   {tree{"Makefile": "lint:\n\t@echo none\nvet:\n\tgo vet || true\nfmt-check:\n\tgofmt -l .\ncheck:\n\t-./c\n"}, "", ""},
		"scripts":            {tree{"package.json": `{"scripts": {"lint": "eslint --fix .", "types": "tsc --watch", "format": "prettier --write .", "format:check": "prettier --check ."}}`}, "?npm run format:check", ""},
		"scripts by pattern": {tree{"package.json": `{"scripts": {"test": "pnpm run \"/^test:/\"", "test:types": "tsc", "lint": "run-p lint:*", "lint:js": "eslint"}}`}, "npm test; ?npm run lint", ""},
		"a member rewrites":  {tree{"package.json": `{"scripts": {"lint": "pnpm -r lint"}}`, "pnpm-workspace.yaml": members, "pnpm-lock.yaml": "", "packages/a/package.json": `{"scripts": {"lint": "eslint --fix"}}`, "packages/b/package.json": `{"scripts": {"lint": "eslint"}}`}, "?packages/b: pnpm run lint", pnpm},
		"tsc":                {tree{"package.json": `{"devDependencies": {"typescript": "5"}}`, "tsconfig.json": "", "pnpm-lock.yaml": ""}, "?pnpm exec tsc --noEmit", pnpm},
		"clippy as in CI":    {tree{"Cargo.toml": "", ci: "- run: cargo clippy --all-targets -- -D warnings\n- run: cargo fmt --check\n"}, "cargo test; ?cargo fmt --all --check; ?cargo clippy --all-targets -- -D warnings", ""},
		"CI's shell is not":  {tree{"Cargo.toml": "", ci: "- run: cargo clippy $(touch x)\n"}, "cargo test; ?cargo clippy", ""},
		"python tools":       {tree{"pyproject.toml": "[tool.ruff]\n[tool.black]\n[tool.mypy]\nstrict = true\nfiles = ['a']\n"}, "?ruff check --no-fix .; ?black --check .; ?mypy", ""},
		"with their install": {tree{"Gemfile": "", ".rubocop.yml": ""}, "?bundle install && bundle exec rubocop", ""},
	})
}

// failures runs the setup and the checks that are detected among some files, and returns the sources of those that fail.
func failures(t *testing.T, files tree, env ...string) (sources []string) {
	root := t.TempDir()
	expect.OK(t, os.CopyFS(root, files.fs()))
	run := func(dir, line string) error {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir = filepath.Join(root, dir)
		cmd.Env = append(append(cmd.Environ(), "PATH="+filepath.Join(root, "bin")+":"+os.Getenv("PATH")), env...)
		output, err := cmd.CombinedOutput()
		t.Logf("%s: %v\n%s", line, err, output)
		return err
	}
	detected := detect.Project(os.DirFS(root))
	expect.OK(t, run("", detected.GetSetup()))
	for _, check := range detected.GetChecks() {
		if run(check.GetDir(), check.GetCommand()) != nil {
			sources = append(sources, check.GetSource())
		}
	}
	return sources
}

func TestAFoldersNameStaysText(t *testing.T) {
	t.Parallel()
	const dir = `-it's $(exit 1); "a"`
	files := tree{"bin/mix": "#!/bin/sh\ncase $1 in deps.get) touch got ;; *) test -e got && test ! -e broken ;; esac\n", dir + "/mix.exs": ""}
	expect.Equal(t, failures(t, files), nil)
	files[dir+"/broken"] = ""
	expect.Equal(t, failures(t, files), []string{dir + "/mix.exs"})
}

func TestUnformattedGoFails(t *testing.T) {
	t.Parallel()
	files := tree{"go.mod": "module a\n", "a.go": "package a\n", ci: "run: gofmt -d ."}
	expect.Equal(t, failures(t, files), nil)
	files["a.go"] = "package   a\n"
	expect.Equal(t, failures(t, files), []string{ci})
}

func TestASrcLayoutIsTestedAheadOfAnInstalledCopy(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	installed := t.TempDir()
	expect.OK(t, os.CopyFS(installed, tree{"shop.py": "TOTAL = 2"}.fs()))
	files := tree{"pyproject.toml": "", "src/shop.py": "TOTAL = 2", "tests/test_shop.py": strings.Replace(unittest, "pass", "import shop; assert shop.TOTAL == 2", 1)}
	expect.Equal(t, failures(t, files), nil)
	files["src/shop.py"] = "TOTAL = 3"
	expect.Equal(t, failures(t, files, "PYTHONPATH="+installed), []string{"tests/test_shop.py"})
}

func TestFirstSourceIsTheProjectsOwn(t *testing.T) {
	t.Parallel()
	files := tree{".specify/a.sh": "", "node_modules/a/a.js": "", "README.md": ""}
	expect.Equal(t, detect.FirstSource(files.fs()), "")
	files["src/A.PY"] = ""
	expect.Equal(t, detect.FirstSource(files.fs()), "src/A.PY")
}

func BenchmarkFiftyThousandFiles(b *testing.B) {
	root := b.TempDir()
	files := tree{"package.json": "{}", "pnpm-workspace.yaml": members}
	for i := range 50_000 {
		files[fmt.Sprintf("packages/p%d/package.json", i/250)] = built
		files[fmt.Sprintf("packages/p%d/src/d%d/f%d.ts", i/250, i/10, i)] = ""
	}
	for name, content := range files {
		expect.OK(b, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700))
		expect.OK(b, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	for b.Loop() {
		expect.Equal(b, len(detect.Project(os.DirFS(root)).GetChecks()), 201)
	}
}

func TestScriptsThatCINames(t *testing.T) {
	const scripts = `{"scripts": {"deps": "pnpm exec knip --production", "check:i18n": "node i18n.js", "check:links": "node links.js", "release": "changeset publish"}}`
	holds(t, map[string]example{
		"with no CI": {tree{"package.json": scripts}, "", ""},
		"with CI":    {tree{"package.json": scripts, ".github/workflows/ci.yml": "commands: [\"deps\", \"release\"]\nrun: npm run check:i18n"}, "?npm run check:i18n; ?npm run deps", ""},
	})
}

func TestALoneFileOfUnitTests(t *testing.T) {
	holds(t, map[string]example{"tests.py": {tree{"app.py": "", "tests.py": unittest}, "python3 -m unittest discover", ""}})
}
