package detect

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	nodeSuite    = lazy.Compile(`\b(npm|pnpm|yarn|bun) +(run +)?test(\s|$)|\b(jest|vitest|mocha)\b|\bnode +--test\b`)
	nodePrograms = lazy.Compile(`\b(npm|npx|pnpm|yarn|bunx?|node|node_modules)\b`)
	// packages matches a build that makes something to ship, and that no test needs.
	packages = lazy.Compile(`\b(docker|electron-builder|tauri|eas)\b`)

	// A run of tsc with other settings may leave out the tests.
	tsc      = lazy.Compile(`(?m)\b(tsc|tsgo)( +(-b|--build|--noEmit|--skipLibCheck|--pretty|(-p|--project) +(\./?|(\./)?tsconfig\.json)))* *($|[;&|])|\b(svelte-check|astro check)\b`)
	eslint   = lazy.Compile(`\beslint\b|\b(next|ng) +lint\b`)
	biome    = lazy.Compile(`\bbiome\b`)
	prettier = lazy.Compile(`\bprettier\b`)
)

// nodePackage is a package.json.
type nodePackage struct {
	Name, PackageManager          string
	Scripts                       map[string]any
	Dependencies, DevDependencies map[string]any
	Workspaces                    any
	broken                        bool
}

func readNodePackage(f *folder) (p nodePackage) {
	p.broken = json.Unmarshal([]byte(f.read("package.json")), &p) != nil
	return p
}

func (p nodePackage) dependsOn(name string) bool {
	return p.Dependencies[name] != nil || p.DevDependencies[name] != nil
}

// javaScript also adds the package's scripts to the folder's tasks, since the workspace decides what starts them.
func javaScript(s site) *toolchain {
	if !s.has("package.json", "pnpm-workspace.yaml") {
		return nil
	}
	own := readNodePackage(s.folder)
	home, homePackage := s.folder, own
	workspace := s.nodeWorkspace()
	if workspace != nil {
		home, homePackage = workspace.folder, readNodePackage(workspace.folder)
	}
	manager := nodeManager(home, homePackage)
	t := &toolchain{stack: "node", install: manager.install(home, homePackage), alwaysInstall: true, suite: nodeSuite, programs: nodePrograms}
	for name, script := range own.Scripts {
		if body, ok := script.(string); ok {
			s.tasks[taskID{byNode, name}] = task{line: manager.name + " run " + name, source: s.join("package.json"), calls: []string{"pre" + name, "post" + name}, body: body}
		}
	}

	// A manifest that an agent has broken must fail the checks, not switch them off.
	script, _ := own.Scripts["test"].(string)
	if own.broken && s.has("package.json") || strings.TrimSpace(script) != "" && !strings.Contains(script, "no test specified") {
		test := s.tasks.command(taskID{byNode, "test"})
		test.line, test.source = manager.test, s.join("package.json")
		t.tests = []command{test}
	}
	if workspace != nil {
		t.doneAbove = func(c command) bool { return workspace.runsInMember(c.task.name, own.Name, s.pathFrom(home)) }
	} else if build := s.tasks.command(taskID{byNode, "build"}); build.line != "" {
		if !watches.MatchString(build.runs) && !packages.MatchString(build.runs) {
			t.builds = []command{build}
		}
	} else if membersBuild(s.folder, own) {
		t.builds = []command{s.guess(manager.buildMembers, s.first("pnpm-workspace.yaml", "package.json"))}
	}

	typeCheck := "tsc --noEmit"
	if s.mentioning(`"references"`, "tsconfig.json") != "" {
		// Without --build, tsc passes over the projects that are referred to.
		typeCheck = "tsc --build"
	}
	for _, known := range []struct {
		dependency, line, settings string
		same                       *lazy.Regexp
	}{
		{"typescript", typeCheck, s.first("tsconfig.json"), tsc},
		{"eslint", "eslint .", s.first("eslint.config.*", ".eslintrc*"), eslint},
		{"@biomejs/biome", "biome check .", s.first("biome.json", "biome.jsonc"), biome},
		{"prettier", "prettier --check .", s.first(".prettierrc*", "prettier.config.*"), prettier},
	} {
		atHome := workspace != nil && known.same.MatchString(runsHere(workspace.lints))
		if known.settings != "" && !atHome && (own.dependsOn(known.dependency) || homePackage.dependsOn(known.dependency)) {
			t.addTool(s, manager.exec+" "+known.line, known.same, known.settings)
		}
	}
	return t
}

// memberPatterns returns what a workspace lists as its members, or nothing for a plain package.
func memberPatterns(f *folder, p nodePackage) (patterns []string) {
	var pnpm struct{ Packages []string }
	if f.has("pnpm-workspace.yaml") && yaml.Unmarshal([]byte(f.read("pnpm-workspace.yaml")), &pnpm) == nil {
		return pnpm.Packages
	}
	list, _ := p.Workspaces.([]any)
	if yarn, ok := p.Workspaces.(map[string]any); ok {
		list, _ = yarn["packages"].([]any)
	}
	for _, item := range list {
		if pattern, ok := item.(string); ok {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// selects reports whether one of a package's names matches a pattern, and none a pattern that starts with "!".
func selects(patterns []string, names ...string) (selected bool) {
	for _, pattern := range patterns {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		if slices.ContainsFunc(names, func(name string) bool { return doublestar.MatchUnvalidated(path.Clean(pattern), name) }) {
			if excludes {
				return false
			}
			selected = true
		}
	}
	return selected
}

// nodeWorkspace returns the workspace that lists the folder, or nil.
func (s site) nodeWorkspace() *project {
	for _, p := range slices.Backward(s.above) {
		if selects(memberPatterns(p.folder, readNodePackage(p.folder)), s.pathFrom(p.folder)) {
			return p
		}
	}
	return nil
}

func membersBuild(f *folder, p nodePackage) bool {
	patterns := memberPatterns(f, p)
	for below := range f.tree(isForeign) {
		if below.has("package.json") && selects(patterns, below.pathFrom(f)) && readNodePackage(below).Scripts["build"] != nil {
			return true
		}
	}
	return false
}

var (
	everyMember = lazy.Compile(`\bpnpm\b.* (-r|--recursive)\b| (--workspaces|-ws)\b|\byarn +workspaces\b|\b(turbo|lerna|lage|wsrun)\b|\bnx +run-many\b`)
	someMembers = lazy.Compile(`(?:--filter|-F|--scope|--workspace|\bnpm\b.* -w|yarn +workspace)[ =]+["']?([^\s"']+)`)
	shellPart   = lazy.Compile(`[^;&|\n]+`)
)

// runsInMember reports whether a workspace's own checks run a member's script.
func (p *project) runsInMember(script, name, dir string) bool {
	for _, c := range slices.Concat(p.tests, p.lints) {
		if script == "test" && p.listsTestProjects(c) {
			return true
		}
		for _, part := range shellPart.FindAllString(c.runs, -1) {
			var filters []string
			for _, filter := range someMembers.FindAllStringSubmatch(part, -1) {
				filters = append(filters, filter[1])
			}
			chosen := selects(filters, name, path.Base(name), dir) || filters == nil && everyMember.MatchString(part)
			if chosen && slices.Contains(strings.Fields(part), script) {
				return true
			}
		}
	}
	return false
}

// rewritesBelow reports whether a command calls, in other packages, a script that rewrites files in one of them.
func rewritesBelow(f *folder, c command) bool {
	if !elsewhere.MatchString(c.runs) && !everyMember.MatchString(c.runs) {
		return false
	}
	for below := range f.tree(isForeign) {
		if below == f || !below.has("package.json") {
			continue
		}
		scripts := readNodePackage(below).Scripts
		for word := range strings.FieldsSeq(c.runs) {
			if script, ok := scripts[word].(string); ok && rewrites(script) {
				return true
			}
		}
	}
	return false
}

// listsTestProjects reports whether a command is a test runner that is set up to take in a workspace's members.
func (p *project) listsTestProjects(c command) bool {
	return strings.Contains(c.runs, "vitest") && (p.has("vitest.workspace.*") || p.mentioning("projects", "vitest.config.*") != "") ||
		strings.Contains(c.runs, "jest") && p.mentioning("projects", "jest.config.*") != ""
}

type packageManager struct {
	name                           string
	lockfiles                      []string
	test, exec, buildMembers       string
	installLocked, installUnlocked string
}

// nodeManager picks the manager that package.json declares, else the one whose file is there, else npm.
func nodeManager(f *folder, p nodePackage) packageManager {
	// Yarn 1 has no way to pass over a member that lacks a script.
	const npmBuild = "npm run build --workspaces --if-present"
	managers := []packageManager{
		{"pnpm", []string{"pnpm-lock.yaml"}, "pnpm test", "pnpm exec", "pnpm -r run build", "pnpm install --frozen-lockfile", "pnpm install --no-lockfile"},
		{"yarn", []string{"yarn.lock"}, "yarn test", "yarn run", npmBuild, "yarn install --frozen-lockfile", "yarn install --no-lockfile"},
		{"bun", []string{"bun.lock", "bun.lockb"}, "bun run test", "bun run", "bun run --filter '*' build", "bun install --frozen-lockfile", "bun install --no-save"},
		{"npm", []string{"package-lock.json", "npm-shrinkwrap.json"}, "npm test", "npx --no-install", npmBuild, "npm ci", "npm install --no-package-lock"},
	}
	declared, version, _ := strings.Cut(p.PackageManager, "@")
	i := slices.IndexFunc(managers, func(m packageManager) bool { return m.name == declared })
	if i < 0 {
		i = slices.IndexFunc(managers, func(m packageManager) bool {
			return f.has(m.lockfiles...) || m.name == "npm" || m.name == "pnpm" && f.has("pnpm-workspace.yaml")
		})
	}
	m := managers[i]
	if m.name == "yarn" && (f.has(".yarnrc.yml") || !strings.HasPrefix(cmp.Or(version, "1."), "1.")) {
		m.installLocked, m.installUnlocked, m.buildMembers = "yarn install --immutable", "", "yarn workspaces foreach --all --topological-dev run build"
	}
	return m
}

func (m packageManager) install(f *folder, p nodePackage) install {
	switch locked := f.has(m.lockfiles...); {
	case locked && m.name == "npm":
		return install{f, m.installLocked, "(test -d node_modules || " + m.installLocked + ")"}
	case locked:
		return install{in: f, line: m.installLocked}
	case len(p.Dependencies)+len(p.DevDependencies)+len(memberPatterns(f, p)) > 0:
		return install{in: f, line: m.installUnlocked}
	}
	return install{}
}
