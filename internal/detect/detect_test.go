package detect_test

import (
	"strings"
	"testing"
	"testing/fstest"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/detect"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/report"
)

type tree map[string]string

func (files tree) fs() fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return root
}

func commands(detected *pb.Detected) []string {
	var names []string
	for _, c := range detected.GetChecks() {
		names = append(names, report.CheckName(c))
	}
	return names
}

func TestDetect(t *testing.T) {
	t.Parallel()
	const tested = `{"scripts": {"test": "vitest run"}}`
	for name, c := range map[string]struct {
		files         tree
		checks, setup string
	}{
		"nothing":           {tree{"README.md": "", "scripts/test_x.py": ""}, "", ""},
		"npm":               {tree{"package.json": tested, "package-lock.json": ""}, "npm test", "npm ci"},
		"npm's placeholder": {tree{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}, "dependencies": {}}`}, "", ""},
		"no lockfile":       {tree{"package.json": `{"devDependencies": {"a": "1"}}`}, "", "npm install --no-package-lock"},
		"a broken manifest": {tree{"package.json": "{"}, "npm test", ""},
		"pnpm":              {tree{"package.json": tested, "pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"},
		"yarn 1":            {tree{"package.json": tested, "yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"},
		"yarn 4":            {tree{"package.json": `{"packageManager": "yarn@4.1.0"}`, "yarn.lock": "", "pnpm-lock.yaml": ""}, "", "yarn install --immutable"},
		"go":                {tree{"go.mod": "", "a/a.go": ""}, "go test ./...", ""},
		"go, no package":    {tree{"go.mod": "", "testdata/a.go": ""}, "", ""},
		"cargo":             {tree{"Cargo.toml": "[package]"}, "cargo test", ""},
		"cargo workspace":   {tree{"Cargo.toml": "[workspace]"}, "cargo test --workspace", ""},
		"pytest by files":   {tree{"tests/unit/test_a.py": ""}, "python3 -m pytest", ""},
		"pytest with uv":    {tree{"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run --frozen pytest", "uv sync --frozen"},
		"python, no tests":  {tree{"pyproject.toml": "", ".venv/lib/test_a.py": ""}, "", ""},
		"make":              {tree{"Makefile": "all test: build\n\t./run\n"}, "make test", ""},
		"make, no target":   {tree{"Makefile": ".PHONY: test\ntest := 1\n# test:\ntest-e2e:\n\techo test:\n"}, "", ""},
		"make runs go":      {tree{"go.mod": "", "a.go": "", "Makefile": "test: lint \\\n unit\nunit: test\n\t$(GO) test -race ./...\n"}, "go test ./...", ""},
		"make by variable":  {tree{"Cargo.toml": "", "Makefile": "RUN ?= cargo test\ntest:\n\t${RUN}\n"}, "cargo test", ""},
		"make runs more":    {tree{"go.mod": "", "a.go": "", "Makefile": "test:\n\tbats e2e\nunit:\n\tgo test ./...\n"}, "go test ./...; make test", ""},
		"npm runs make":     {tree{"package.json": `{"scripts": {"test": "make test"}}`, "Makefile": "test:\n\t./run\n"}, "npm test", ""},
		"two languages":     {tree{"package.json": tested, "go.mod": "", "a.go": ""}, "npm test; go test ./...", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := detect.Project(c.files.fs())
			expect.Equal(t, strings.Join(commands(got), "; "), c.checks)
			expect.Equal(t, got.GetSetup(), c.setup)
		})
	}
}
