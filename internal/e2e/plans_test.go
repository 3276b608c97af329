package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

func TestPlanOfEachFormatRunsUneditedAndIsTicked(t *testing.T) {
	slow(t)
	t.Parallel()
	for format, c := range map[string]struct {
		// A "?" in text is an open mark that the run ticks. Only the task id is open.
		file, text, id string
		beside         files
		brief          []string
	}{
		"openspec": {
			file: change + "/tasks.md", id: "2", text: "## 1. Old\n- [x] 1.1 Was done\n\n## 2. New\n- [x] 2.1 First half\n- [?] 2.2 Second half\n",
			beside: files{
				change + "/proposal.md":        "## Why\n\nManners.\n",
				change + "/specs/door/spec.md": "## ADDED Requirements\n\n### Requirement: Knock\n\n#### Scenario: Closed\n\n- **WHEN** shut\n- **THEN** knock twice\n",
			},
			brief: []string{"- [ ] 2.2 Second half\n", "do not redo:\n\n- 2.1\n", "knock twice"},
		},
		"speckit": {
			file: "specs/001-greet/tasks.md", id: "2+3",
			text: "## Phase 1: Setup\n- [X] T001 Init\n\n## Phase 2: Tests First (TDD)\n- [?] T002 [P] Failing test in a_test.go\n\n" +
				"## Phase 3: Core\n- [?] T003 Implement FR-001 in a.go\n",
			beside: files{"specs/001-greet/spec.md": "- **FR-001**: It MUST wave.\n"}, brief: []string{"T002", "T003", "It MUST wave."},
		},
		"kiro": {
			file: ".kiro/specs/greet/tasks.md", id: "2", text: "- [x] 1. Old\n\n- [?] 2. New\n- [?] 2.1 Wave\n  - _Requirements: 1.1_\n- [ ]* 2.2 Bow\n",
			beside: files{".kiro/specs/greet/requirements.md": "### Requirement 1\n\n1. WHEN met THEN it SHALL wave\n"},
			brief:  []string{"it SHALL wave", "Optional; skip:\n\n- 2.2\n"},
		},
		"superpowers": {
			file: "docs/superpowers/plans/2026-01-05-greet.md", id: "1", brief: []string{"Be kind", "- wave.go"},
			text: "# Greet\n\n**Goal:** Be kind\n\n### Task 1: Wave\n\n**Files:**\n- Create: `wave.go`\n\n- [?] **Step 1: Write it**\n\n```md\n- [ ] an example\n```\n",
		},
		"ralphex": {
			file: "docs/plans/greet.md", id: "2", brief: []string{"Wave back"},
			text: "# Greet\n\n### Task 1: Old\n- [x] Done\n\n### Task 2: New\n- [?] Wave back\n\n## Post-Completion\n- [ ] Tell the team\n",
		},
		"task001": {
			file: "notes/greet.md", id: "Task-002", brief: []string{"挥手", "src/wave.go"},
			text: "### Task-001: 旧的\n\n**状态**：已完成\n\n### Task-002：挥手\n\n**依赖**：Task-001\n**涉及文件**：`src/wave.go`\n\n- [?] 完成\n",
		},
		"taskmaster": {
			file: ".taskmaster/tasks/tasks.json", id: "2", brief: []string{"See it wave"},
			text: `{"master": {"tasks": [{"id": 1, "title": "Old", "status": "done"},
				{"id": "2", "title": "New", "status": "?", "dependencies": [1], "testStrategy": "See it wave", "custom": 1.50}]}}`,
		},
		"manifest": {file: "greet/task-manifest.json", id: "7", text: `{"tasks": [{"id": 7, "title": "Wave", "steps": ["Lift a hand"]}]}`, brief: []string{"Lift a hand"}},
	} {
		t.Run(format, func(t *testing.T) {
			w := newWorld(t)
			w.Write(c.beside)
			w.Commit("Plan", files{c.file: strings.NewReplacer("[?]", "[ ]", `"?"`, `"pending"`).Replace(c.text)})
			run := w.runPlan(c.file, "--json")
			result := run.result(0)

			run.says(format)
			w.wantCalls(fmt.Sprintf("implement:%s review:%[1]s final:", c.id))
			wantText(t, w.last("implement").saw("brief"), c.brief...)
			wantEqual(t, "the branch's plan", w.shown(result.GetBranch(), c.file), strings.NewReplacer("[?]", "[x]", `"?"`, `"done"`).Replace(c.text))
		})
	}
}

// shown returns every byte of a commit's file.
func (w *world) shown(revision, file string) string {
	w.t.Helper()
	return strings.TrimSuffix(w.Sh(fmt.Sprintf("git cat-file blob '%s:%s'; echo .", revision, file)), ".")
}

func TestJoinedTasksAreOneJob(t *testing.T) {
	w := newWorld(t)
	w.Commit("Plan", files{change + "/tasks.md": tasksFile("Red", "Green"), "felloe.yaml": "checks: sh check.sh\njoin: [[1, 2]]\n"})
	w.run().exit(0)

	w.wantCalls("implement:1+2 review:1+2 final:")
	wantNoText(t, w.shown(branch, change+"/tasks.md"), "[ ]")
}

const threeTasks = `{"tasks": [
	{"id": 1, "title": "Store", "files": ["store.go"], "dependencies": [], "tier": "capable", "steps": ["Open it"]},
	{"id": 2, "title": "Cache", "files": ["store.go"], "dependencies": []},
	{"id": 3, "title": "Serve", "dependencies": [1], "priorty": 1}]}`

func TestPlanAndDryRunShowTasksLayersTiersChecksAndReasons(t *testing.T) {
	w := newWorld(t)
	w.Write(files{"greet/task-manifest.json": threeTasks})
	plan := w.hub("plan", "greet")
	shown := plan.ok()

	wantText(t, shown, "Task 1: Store [layer 1, capable", "Task 2: Cache [layer 2", "Task 3: Serve [layer 2, standard", "needs 1: ", "`sh check.sh`")
	plan.await(plan.stdout, `after 1: .*store\.go`)
	plan.says(`greet/task-manifest.json:4: "priorty" is not read`)
	wantEqual(t, "--dry-run, with no agent installed", w.hub("run", "greet", "--dry-run").ok(), shown)
	wantText(t, w.hub("run", "greet", "--dry-run", "--check", "make lint").ok(), "`make lint`")
	wantStates(t, w.hub("run", "greet", "--dry-run", "--json").result(0), "submitted", "submitted", "submitted")
	w.wantNothingStarted()
}

func TestPlanAsJSONNeedsNoRepository(t *testing.T) {
	w := newWorld(t)
	w = w.in(w.folder("plain"))
	w.Write(files{"greet/task-manifest.json": threeTasks, "go.mod": "module m\n", "main.go": "package main\n"})
	var plan struct {
		Format, Name     string
		Warnings, Checks []string
		Tasks            []map[string]json.RawMessage
	}
	expect.OK(t, json.Unmarshal([]byte(w.hub("plan", "greet", "--json").ok()), &plan))

	wantEqual(t, "the plan", fmt.Sprintln(plan.Format, plan.Name, len(plan.Warnings), plan.Checks), "manifest greet 1 [go test ./...]\n")
	var tasks []string
	for _, task := range plan.Tasks {
		line := fmt.Sprintf("%s|%s|%s|%s|%s|%s|%s|%s|%s",
			task["id"], task["title"], task["done"], task["layer"], task["tier"], task["needs"], task["after"], task["files"], task["steps"])
		tasks = append(tasks, strings.Join(strings.Fields(line), ""))
	}
	wantEqual(t, "the tasks", tasks, []string{
		`"1"|"Store"|false|1|"capable"|[]|[]|["store.go"]|[{"id":"","text":"Openit","done":false,"optional":false}]`,
		`"2"|"Cache"|false|2|"standard"|[]|["1"]|["store.go"]|[]`,
		`"3"|"Serve"|false|2|"standard"|["1"]|[]|[]|[]`,
	})
}

func TestWithNoPlanNamedTheOnlyOneIsUsedAndSeveralAreListed(t *testing.T) {
	w := newWorld(t)
	w.hub("plan").exit(2).refused("no plan")
	w.plan("Hello")
	w.Write(files{"openspec/changes/archive/2026-01-01-old/tasks.md": tasksFile("Archived")})
	wantText(t, w.in(w.Dir+"/openspec").hub("plan").ok(), "Task 1: Hello")
	w.hub("run", "--agent-cmd", agentCmd).exit(0)

	w.Write(files{".kiro/specs/search/tasks.md": "- [ ] 1. Index\n"})
	w.hub("plan").exit(2).refused(change, ".kiro/specs/search")
	w.hub("run", "--agent-cmd", agentCmd).exit(2).refused(change, ".kiro/specs/search")
	w.wantCalls("implement:1 review:1 final:")
}

func TestMistakesAreRefusedWithFileLineAndCauseBeforeAnyAgentStarts(t *testing.T) {
	slow(t)
	t.Parallel()
	const fine = "## Task 1: A\n"
	for name, c := range map[string]struct {
		plan, settings string
		flags, phrases []string
	}{
		"cycle":              {plan: "# Plan\n## Task 1: A\nDepends on: 2\n## Task 2: B\nDepends on: 1\n", phrases: []string{"plan.md:2: ", "cycle", "1", "2"}},
		"unknown dependency": {plan: fine + "\nDepends on: Task 7\n", phrases: []string{"plan.md:3: ", `"7"`, "not in the plan"}},
		"ambiguous id":       {plan: fine + fine + "## Task 2: B\nDepends on: 1\n", phrases: []string{"plan.md:4: ", "ambiguous", "plan.md:1 and plan.md:2"}},
		"path that leaves":   {plan: fine + "**Files:**\n- Modify: `../b.go`\n", phrases: []string{"plan.md:3: ", "../b.go", "outside the repository"}},
		"no tasks":           {plan: "# Ideas\n\n```\n- [ ] one\n```\n", phrases: []string{"plan.md: ", "no tasks"}},
		"too many tasks":     {plan: strings.Repeat(fine, 10_001), phrases: []string{"plan.md:10001: ", "10000 tasks"}},
		"too many bytes":     {plan: fine + strings.Repeat("a", 16<<20), phrases: []string{"plan.md: ", "16 MiB"}},
		"unknown key":        {plan: fine, settings: "tick: true\nmax_retires: 2\n", phrases: []string{"felloe.yaml:2: ", "max_retires", "max_retries"}},
		"bad value":          {plan: fine, settings: "\n\ntimeout: soon\n", phrases: []string{"felloe.yaml:3: ", "soon"}},
		"join of no task":    {plan: fine, settings: "tick: true\njoin: [[1, 9]]\n", phrases: []string{"felloe.yaml", `"9"`}},
		"negative option":    {plan: fine, flags: []string{"--max-retries", "-1"}, phrases: []string{"retries", "zero or more"}},
		"unreadable option":  {plan: fine, flags: []string{"--timeout", "soon"}, phrases: []string{"--timeout", "soon"}},
		"unknown option":     {plan: fine, flags: []string{"--sideways"}, phrases: []string{"--sideways"}},
		"no slots":           {plan: fine, flags: []string{"--slots", "0"}, phrases: []string{"--slots"}},
		"bad branch":         {plan: fine, flags: []string{"--branch", "a..b"}, phrases: []string{"a..b"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Write(files{"plan.md": c.plan, "felloe.yaml": c.settings})
			w.runPlan("plan.md", c.flags...).exit(2).refused(c.phrases...)
			failure := w.runPlan("plan.md", append(c.flags, "--json")...).result(2).GetError()
			wantEqual(t, "the error's code", failure.GetCode(), "invalid_input")
			wantText(t, failure.GetMessage(), c.phrases...)
			w.wantNothingStarted()
		})
	}
}
