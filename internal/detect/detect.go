// Package detect finds, in a project's files, the commands that set it up and check it. It runs none of them.
package detect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// maxManifest is how much of a manifest or a Makefile detection reads.
const maxManifest = 1 << 20

// toolchain is what one language's files suggest. Its zero value suggests nothing.
type toolchain struct {
	setup, test string
	// sameSuite is a pattern for other commands that run what test runs.
	sameSuite string
	// testsByMake is set when test only calls on "make test".
	testsByMake bool
}

// Project suggests checks and a setup command from the files at a project's root.
// The setup command rewrites no lockfile.
func Project(root fs.FS) *pb.Detected {
	recipe, needMake := makeTestRecipe(root)
	var setups, tests []string
	for _, found := range []toolchain{javaScript(root), golang(root), rust(root), python(root)} {
		if found.setup != "" {
			setups = append(setups, found.setup)
		}
		if found.test != "" {
			tests = append(tests, found.test)
			needMake = needMake && !found.testsByMake && !regexp.MustCompile(found.sameSuite).MatchString(recipe)
		}
	}
	if needMake {
		tests = append(tests, "make test")
	}
	detected := &pb.Detected{Setup: strings.Join(setups, " && ")}
	for _, test := range tests {
		detected.Checks = append(detected.Checks, &pb.Check{Action: &pb.Check_Command{Command: test}})
	}
	return detected
}

func javaScript(root fs.FS) toolchain {
	var manifest struct {
		PackageManager                            string
		Scripts                                   struct{ Test string }
		Dependencies, DevDependencies, Workspaces json.RawMessage
	}
	if !isFile(root, "package.json") {
		return toolchain{}
	}
	// A manifest that an agent has broken must fail the checks, not switch them off.
	broken := json.Unmarshal(bytes.TrimPrefix(read(root, "package.json"), []byte("\uFEFF")), &manifest) != nil

	declared, version, _ := strings.Cut(manifest.PackageManager, "@")
	manager := nodeManager(root, declared)
	found := toolchain{sameSuite: `\b(npm|pnpm|yarn|bun) +(run +)?test\b|\b(jest|vitest|mocha)\b|\bnode +--test\b`}
	if script := strings.TrimSpace(manifest.Scripts.Test); broken || script != "" && !strings.Contains(script, "no test specified") {
		found.test, found.testsByMake = manager.test, strings.Contains(script, "make test")
	}
	modernYarn := manager.name == "yarn" && (isFile(root, ".yarnrc.yml") || version != "" && !strings.HasPrefix(version, "1."))
	locked := firstFile(root, manager.lockfiles...) != ""
	needsPackages := slices.ContainsFunc([]json.RawMessage{manifest.Dependencies, manifest.DevDependencies, manifest.Workspaces},
		func(list json.RawMessage) bool { return bytes.ContainsRune(list, '"') })
	switch {
	case locked && modernYarn:
		found.setup = "yarn install --immutable"
	case locked:
		found.setup = manager.installLocked
	case needsPackages && !modernYarn:
		found.setup = manager.installUnlocked
	}
	return found
}

type packageManager struct {
	name                                 string
	lockfiles                            []string
	test, installLocked, installUnlocked string
}

// nodeManager picks the manager that package.json declares, else the one whose lockfile is there, else npm.
func nodeManager(root fs.FS, declared string) packageManager {
	managers := []packageManager{
		{"pnpm", []string{"pnpm-lock.yaml"}, "pnpm test", "pnpm install --frozen-lockfile", "pnpm install --no-lockfile"},
		{"yarn", []string{"yarn.lock"}, "yarn test", "yarn install --frozen-lockfile", "yarn install --no-lockfile"},
		{"bun", []string{"bun.lock", "bun.lockb"}, "bun run test", "bun install --frozen-lockfile", "bun install --no-save"},
		{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, "npm test", "npm ci", "npm install --no-package-lock"},
	}
	if i := slices.IndexFunc(managers, func(m packageManager) bool { return m.name == declared }); i >= 0 {
		return managers[i]
	}
	if i := slices.IndexFunc(managers, func(m packageManager) bool { return firstFile(root, m.lockfiles...) != "" }); i >= 0 {
		return managers[i]
	}
	return managers[len(managers)-1]
}

func golang(root fs.FS) toolchain {
	// In a module with no package yet, go test fails.
	if !isFile(root, "go.mod") || !holds(root, ".", "*.go") {
		return toolchain{}
	}
	return toolchain{test: "go test ./...", sameSuite: `\bgo +test\b|\bgotestsum\b|\bginkgo\b`}
}

func rust(root fs.FS) toolchain {
	if !isFile(root, "Cargo.toml") {
		return toolchain{}
	}
	found := toolchain{test: "cargo test", sameSuite: `\bcargo +(\+\S+ +)?(test|nextest)\b`}
	if mentions(root, "Cargo.toml", "[workspace") {
		found.test += " --workspace"
	}
	return found
}

func python(root fs.FS) toolchain {
	found, runner := toolchain{sameSuite: `\b(pytest|unittest|tox|nox)\b`}, ""
	switch {
	case isFile(root, "uv.lock"):
		found.setup, runner = "uv sync --frozen", "uv run --frozen pytest"
	case isFile(root, "poetry.lock"):
		found.setup, runner = "poetry install --no-interaction", "poetry run pytest"
	}
	if usesPytest(root) {
		found.test = cmp.Or(runner, "python3 -m pytest")
	}
	return found
}

func usesPytest(root fs.FS) bool {
	if firstFile(root, "pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py") != "" ||
		mentions(root, "pyproject.toml", "[tool.pytest") || mentions(root, "setup.cfg", "[tool:pytest]") || mentions(root, "tox.ini", "[pytest]") {
		return true
	}
	patterns := []string{"test_*.py", "*_test.py"}
	if firstFile(root, "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt") != "" {
		return holds(root, ".", patterns...)
	}
	return holds(root, "tests", patterns...) || holds(root, "test", patterns...) ||
		slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := fs.Glob(root, pattern)
			return len(matches) > 0
		})
}

// holds reports whether the name of one of the project's own files under dir matches a pattern.
func holds(root fs.FS, dir string, patterns ...string) (found bool) {
	_ = fs.WalkDir(root, dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		name := entry.Name()
		if entry.IsDir() {
			foreign := slices.Contains([]string{"node_modules", "vendor", "testdata", "site-packages", "venv"}, name)
			if file != dir && (foreign || strings.HasPrefix(name, ".")) {
				return fs.SkipDir
			}
			return nil
		}
		for _, pattern := range patterns {
			if found, _ = path.Match(pattern, name); found {
				return fs.SkipAll
			}
		}
		return nil
	})
	return found
}

func isFile(root fs.FS, name string) bool {
	info, err := fs.Stat(root, name)
	return err == nil && info.Mode().IsRegular()
}

// firstFile returns the first of some names that is a file, or nothing.
func firstFile(root fs.FS, names ...string) string {
	for _, name := range names {
		if isFile(root, name) {
			return name
		}
	}
	return ""
}

func mentions(root fs.FS, name, text string) bool {
	return bytes.Contains(read(root, name), []byte(text))
}

// read returns the start of a file, or nothing when it cannot be read.
func read(root fs.FS, name string) []byte {
	if !isFile(root, name) {
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, maxManifest))
	return content
}
