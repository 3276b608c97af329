package formats_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/plan"
	"github.com/felloe-hq/felloe/internal/plan/formats"
)

// lines makes a file of lines that "|" parts.
func lines(text string) string { return strings.ReplaceAll(text, "|", "\n") + "\n" }

func TestOutlineFindsTheLevelThatHoldsTheWork(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"numbered headings":      {"# Tenants|## Context|### 1. History|### 2. Pain|## Changes|### 1. Table|### 2. Route|## Verification|1. Curl it", "1 Table|2 Route"},
		"steps at any depth":     {"# T|## Plan|### Server|#### Step 1: Table|#### Step 2 — Route|### Client|#### Step 3. Form", "1 Table|2 Route|3 Form"},
		"phases hold steps":      {"## Phase 1: Data|### Step 1.1: Table|### Step 1.2: Index|## Phase 2: API|### 2.1 Route", "1 Data|2 API"},
		"a closing checklist":    {"# T|## Phase 1: Data|Text|## Phase 2: API|Text|## Testing Checklist|- [ ] logs in", "1 Data|2 API"},
		"phases under a list":    {"# T|## Tasks|### Phase 1 - Data|- [x] a|### Phase 2 - API|- [ ] b", "1 Data DONE steps=_x|2 API steps=_"},
		"lettered phases":        {"# T|## Phase A1 - Data|- [ ] **Step 1: a**|## Phase A2 - API|- [ ] **Step 1: b**", "A1 Data steps=1|A2 API steps=1"},
		"phases listed twice":    {"# T|## Outline|### Phase 1: Data|### Phase 2: API|## Details|### Phase 1: Data|a|b|### Phase 2: API|c", "1 Data|2 API"},
		"any counting word":      {"# Cleanup|# Theme 1 — Docs|## Changes|### 1. a|### 2. b|# Theme 2 — Names|## Changes|1. c|2. d", "1 Docs|2 Names"},
		"options are no tasks":   {"# Cache pages|## Option 1: Redis|Fast.|## Option 2: Files|Simple.|## Decision|Files.", "1 Cache pages"},
		"numbered chapters":      {"# T|## 1. Goals|## 2. Architecture|## 3. Implementation|### 3.1 Table|### 3.2 Route|## 4. Risks", "3.1 Table|3.2 Route"},
		"numbers start again":    {"# T|## Server changes|### 1. Table|### 2. Route|## Client changes|### 1. Form", "1 Table|2 Route|3 Form"},
		"steps start again":      {"# T|## Login|- [ ] Step 1: a|- [ ] Step 2: b|## Logout|- [ ] Step 1: c", "1 Login steps=1,2|2 Logout steps=1"},
		"bold titles":            {"# T|## Plan|**Step 1: Table** ✅|text||**Step 2: Route**|text", "1 Table DONE|2 Route"},
		"a numbered list":        {"# T|## Steps|1. **Add the table** in `a.sql`|   1. inner|2. ~~Add the route.~~|## Risks|1. Slow|2. Big", "1 Add the table|2 Add the route. DONE"},
		"a procedure":            {"# Mixed video|## Steps|1. Read `panel.tsx`|2. Replace the player|3. Run the build", "1 Mixed video"},
		"phases start again":     {"# T|## Server|### Phase 1: Data|### Phase 2: API|## Client|### Phase 1: Form|### Phase 2: List", "1 Data|2 API|3 Form|4 List"},
		"labels as tasks":        {"# T|## Implementation|### 1. Model|### 2. Validation|### 3. Status|### 4. Routes|### Update the docs|### 5. Verification", "1 Model|2 Validation|3 Status|4 Routes|5 Update the docs"},
		"areas with boxes":       {"# T|## Server|- [ ] a|## Dependencies|- [ ] pg 17|## Testing|- [ ] Write b|## Test plan|- [ ] All pass", "1 Server steps=_|2 Dependencies steps=_|3 Testing steps=_"},
		"boxes beside a list":    {"# T|## Implementation|1. Table|2. Route|## Rollout|- [ ] a|## Announce|- [ ] b", "1 Table|2 Route"},
		"steps in one part":      {"# T|## Part 1: Data|### Step 1: a|### Step 2: b|## Part 2: API|## Part 3: UI", "1 Data|2 API|3 UI"},
		"a stray task heading":   {"# T|## Phase 1: Data|## Phase 2: API|## Future work|### Task 1: App", "1 Data|2 API"},
		"a stray tick":           {"# Fix paging|Change the bound in page.go, and test it.|- [x] reproduced", "1 Fix paging steps=_x"},
		"ticked prerequisites":   {"## Phase 1: Data|**Prerequisites**|- [x] up|1. a|## Phase 2: API", "1 Data steps=_x|2 API"},
		"an overview with ticks": {"# T|## Progress|- [x] Phase 1: Data|- [ ] Phase 2: API|## Phase 1: Data|## Phase 2: API", "1 Data DONE steps=_x|2 API steps=_"},
		"marks and statuses": {"## Phase 1: ✅ Data|## Phase 2: ~~API~~|## Phase 3: ~~Redis~~ Files|## Phase 4: SSO|Status: Cancelled",
			"1 Data DONE|2 API DONE|3 Redis Files|4 SSO DONE (its status is Cancelled)"},
		"names with digits":      {"# T|## S3 upload|- [ ] a|## OAuth2: login|- [ ] b", "1 S3 upload steps=_|2 OAuth2: login steps=_"},
		"a quoted GSD block":     {"### Task 1: A|<task type=\"auto\"><name>x</name></task>|### Task 2: B", "1 A|2 B"},
		"only a list":            {"1. Add the table for tenants. Mind the index.|2. Add the route", "1 Add the table for tenants|2 Add the route"},
		"orders as headings":     {"# T|## Background|Why.|## Add the table|Text.|## Wire the route|Text.", "1 Add the table|2 Wire the route"},
		"a backlog":              {"# Shop|## High priority|- [ ] 5 routes lack tests|  - [x] one|## Blocked|- [ ] Pay|## Done|- [x] Cart|## Ideas|- [x] Maybe", `1 5 routes lack tests steps=_x|2 Pay DONE (it is listed under "Blocked")|3 Cart DONE`},
		"a to-do list":           {"# TODO|- [ ] Table|- [x] Route", "1 Table|2 Route DONE"},
		"a list with no boxes":   {"# TODO|## Now|- Table|- Route|## Later|- Form", "1 Table|2 Route|3 Form"},
		"areas of work":          {"# Shop TODO|## Server|- Table|- Route|## Client|- Form", "1 Table|2 Route|3 Form"},
		"buckets further down":   {"# Shop|## Left to build|### High priority|1. Table|### Low priority|2. Route", "1 Table|2 Route"},
		"an app for to-dos":      {"# Todo app login|## Server|- [ ] a|- [ ] b|## Client|- [ ] c", "1 Server steps=_,_|2 Client steps=_"},
		"headings in buckets":    {"# TODO|## P0|### 登录|- 细节|## P1|### 退出|## 已完成|### 注册", "1 登录|2 退出|3 注册 DONE"},
		"one open follow-up":     {"# T|## Implementation|### 1. Table|a|b|c|d|e|### 2. Route|a|b|c|d|e|## Next|- [ ] tell people", "1 Table|2 Route"},
		"Chinese stages":         {"# 计划|## 一、背景|## 二、实施步骤|### 第一步：建表|### 第十二步：接口|## 三、验收标准|- 能登录", "1 建表|12 接口"},
		"stages need stages":     {"## Phase 1: Data|## Phase 2: API|## Phase 3: UI|**Depends on:** Phase 1", "1 Data|2 API|3 UI STATED needs=1"},
		"someone else's path":    {"## Step 1: Data|File: `/Users/x/a.go`|## Step 2: API|File: `b.go`", "1 Data|2 API files=b.go"},
		"progress is no task":    {"# Plan: Add tenants|## Purpose|Why.|## Progress|- [x] a|- [ ] b|## Concrete Steps|1. Run a|2. Run b|## Acceptance|- [ ] c", "1 Add tenants steps=_x,_ criteria=1.AC1"},
		"a log of task headings": {"# T|## Tasks|### Task 1: Table|## Progress|### Task 1: went well", "1 Table"},
		"only a paragraph":       {"Let the export command write CSV too, with a header line.", "1 Let the export command write CSV too, with a header line"},
	} {
		t.Run(name, func(t *testing.T) {
			for form, encode := range encodings() {
				same(t, form, outline(read(t, files("p.md", encode(lines(c.text))), "p.md")), strings.Split(c.want, "|"))
			}
		})
	}
}

func TestFileThatSaysTooLittleIsNoPlan(t *testing.T) {
	for file, text := range map[string]string{
		"p.md": "# Plan|Nothing yet.", "q.md": "# Plan|## Goal|## Steps", openSpecFile: "# Tasks|## Later|These are still to be worked out with the team.",
	} {
		_, err := formats.Read(files(file, lines(text)), file, plan.Options{})
		holds(t, fmt.Sprint(err), "the plan has no tasks")
	}
}

func TestVerificationGivesCriteriaAndNoChecks(t *testing.T) {
	p := read(t, files("p.md", lines("# T|## Context|Why.|## Steps|1. Table|2. Route|## Todo|- [ ] a|## Verification|- [ ] `make test` passes|- Manually log in|"+
		"### Manual|- click|## Definition of Done|Tenants are apart.")), "p.md")
	same(t, "criteria", p.Criteria, []*pb.Criterion{{Id: "V1", Text: "`make test` passes"}, {Id: "V2", Text: "Tenants are apart."}})
	same(t, "checks", p.Checks, nil)
	same(t, "tasks are judged too", p.CriteriaOnlyVerify, true)
	same(t, "warnings", p.Warnings, []string{"p.md:8: 1 box here is outside every task, and not run"})
	holds(t, p.Preamble, "Why.", "Manually log in")
	same(t, "reading", p.Reading, `Felloe makes a task of each numbered item under "Steps". Context: Context; Todo. Criteria: Verification; Definition of Done.`)
}

func TestCloseReadingIsNamed(t *testing.T) {
	p := read(t, files("p.md", lines("# T|## Plan|### 1. Table|### 2. Route|## Todo|- [ ] a|- [ ] b|- [ ] c")), "p.md")
	holds(t, p.Reading, `each numbered heading, rather than each box under "Todo" (3)`)
	p = read(t, files("p.md", lines("## Phase 1: A|### 1.1 a|### 1.2 b|## Phase 2: B|### 2.1 c")), "p.md")
	holds(t, p.Reading, `each "Phase" heading, rather than each numbered heading inside (3)`)
}

func TestPlanWithNoUsableFileNameIsNamedAfterItsTitle(t *testing.T) {
	const steps, boxes = "# Plan: Add Tenants|## Steps|1. a|2. b", "# Add Tenants|## 1. A|- [ ] a"
	for _, c := range []struct{ file, text, want string }{
		{"PLAN.md", steps, "add-tenants"},
		{".claude/plans/quiet-humming-otter.md", steps, "add-tenants"},
		{".claude/plans/tenant-work.md", steps, "tenant-work"},
		{"TODO.md", "# TODO|- [ ] a|- [ ] b", "TODO"},
		{"🚀.md", boxes, "add-tenants"},
		{"plan.md", boxes, "plan"},
	} {
		same(t, c.file, read(t, files(c.file, lines(c.text)), c.file).Name, c.want)
	}
}

func TestSuffixMakesAnotherItem(t *testing.T) {
	p := read(t, files(specKitFile, lines("## Phase 1: A|- [X] T001 a|- [ ] T001-TEST b")), specKitFile)
	same(t, "tasks", outline(p), []string{"1 A STATED steps=T001x,T001-TEST"})
}

func TestTestsThatAreMeantToFailAreJoinedInEveryFormat(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"task headings": {"p.md", "## Task 1: Totals - Tests|Run it, and expect FAIL.|## Task 2: Totals|## Task 3: Docs", "1+2,3"},
		"a backlog":     {"TODO.md", "- [ ] Write failing tests for totals|- [ ] Sum the lines|- [ ] Docs", "1+2,3"},
		"Kiro":          {kiroFile, "- [ ] 1. Write bug exploration test|  - **EXPECTED OUTCOME**: Test FAILS|  - It must fail on unfixed code|- [ ] 2. Fix it", "1+2"},
		"Chinese":       {"p.md", "## 步骤 1：先写测试|## 步骤 2：求和", "1+2"},
		"two at once":   {"p.md", "## Steps|1. Failing tests for cart|2. Failing tests for tax|3. The cart|4. The tax|5. Docs", "1+2+3+4,5"},
		"implied":       {"p.md", "## Steps|1. Write tests for the parser|2. Implement the parser|3. Write tests for old code|4. Implement export", "1+2,3,4"},
		"a dependency": {manifestFile, `[{"title": "Tests", "description": "They are expected to fail."}, {"title": "Docs", "dependencies": []},` +
			`{"title": "Code", "dependencies": [1]}]`, "1+3,2"},
		"a remark":       {"p.md", "## Task 1: Add tests for the limiter (they should fail)|## Task 2: Limiter", "1+2"},
		"words in words": {"p.md", "## Task 1: Use the latest API|Old clients will fail.|## Task 2: Report failing tests|## Task 3: Tests for a red-black tree|## Task 4: Docs", "1,2,3,4"},
		"a whole cycle":  {"p.md", "## Task 1: Test helper|**Step 1: Write the failing test**|**Step 2: Implement**|## Task 2: Docs", "1,2"},
		"mending tests":  {"p.md", "## Task 1: Fix the failing tests|## Task 2: Docs", "1,2"},
		"error paths":    {"p.md", "## Task 1: Login tests|A login should fail with a bad password.|## Task 2: Docs", "1,2"},
	} {
		var ids []string
		for _, task := range read(t, files(c.file, lines(c.text)), c.file).Tasks {
			ids = append(ids, task.Id)
		}
		same(t, name, strings.Join(ids, ","), c.want)
	}
}

func TestGeneratedOutlinesAreReadWhateverSurroundsThem(t *testing.T) {
	shapes := []string{"### %d. Part", "### Step %d: Part", "#### Phase %d — Part", "### 第%d步：Part", "%d. Part", "**Step %d: Part**", "- [ ] Part%.0d"}
	around := []string{"## Context\nWhy.", "## Risks\n1. Slow\n2. Big", "## Progress\n- [x] looked\n- [ ] wrote", "## Acceptance Criteria\n- [ ] works\n- [ ] is fast",
		"## Future work\n### Phase 8: More\n### Phase 9: Most", "## 背景\n1. 慢\n2. 贵", "## Verification\n### Step 1: Build\n### Step 2: Look"}
	rapid.Check(seeded(t), func(t *rapid.T) {
		shape, count := rapid.SampledFrom(shapes).Draw(t, "shape"), rapid.IntRange(2, 6).Draw(t, "tasks")
		sections := rapid.Permutation(around).Draw(t, "order")[:rapid.IntRange(0, len(around)).Draw(t, "sections")]
		work := rapid.SampledFrom([]string{"## Implementation", "## Steps", "## Tasks", "## 实施步骤"}).Draw(t, "heading")
		for n := range count {
			work += "\n" + fmt.Sprintf(shape, n+1) + rapid.SampledFrom([]string{"", "\n", "\n   Some prose.\n", "\n   - a detail", "\n```\n## Step 7: quoted\n```"}).Draw(t, "body")
		}
		text := "# Tenants\n" + strings.Join(slices.Insert(sections, rapid.IntRange(0, len(sections)).Draw(t, "place"), work), "\n")
		p := read(t, files("p.md", text), "p.md")
		same(t, "tasks", len(p.Tasks), count)
		for _, task := range p.Tasks {
			same(t, "title", strings.HasPrefix(task.Title, "Part") && !task.Done, true)
		}
		after := read(t, files("p.md", tick(t, "p.md", text, p.Tasks[0])), "p.md")
		same(t, "ticked", []bool{after.Tasks[0].Done, after.Tasks[1].Done}, []bool{strings.HasPrefix(shape, "-"), false})
		same(t, "wording", wording(after), wording(p))
	})
}

func BenchmarkReadOutline(b *testing.B) {
	for _, n := range []int{1000, 10000} {
		for name, each := range map[string]string{
			"phases": "## Phase %d: Part\n\nText.\n\n### Notes\n\n1. a\n2. b\n", "backlog": "## High priority\n- [ ] Part %d\n  - a detail\n", "list": "%d. Part\n   - a detail\n",
		} {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, each, i+1)
			}
			fsys := files("p.md", text.String())
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				for b.Loop() {
					same(b, "tasks", len(read(b, fsys, "p.md").Tasks), n)
				}
			})
		}
	}
}

// seeded makes a property test draw the same cases on every run, unless a seed is given.
func seeded(t *testing.T) *testing.T {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		same(t, "seeding", seed.Set("1"), nil)
	}
	return t
}

func TestUnknownFieldsOfAStoryReachItsAgent(t *testing.T) {
	p := read(t, files("prd.json", `{"constraints": ["No new packages"], "userStories": [{"title": "A", "technicalNotes": {"cache": "in memory"}}, {"title": "B", "status": "done"}]}`), "prd.json")
	holds(t, p.Preamble, "No new packages")
	holds(t, p.Tasks[0].Description, "- technicalNotes:\n  - cache: in memory")
	same(t, "tasks", outline(p), []string{"1 A", "2 B DONE"})
}
