package workflow_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const (
	coreStates = `states: ["submitted", "running", "review", "approved", "completed", "failed"] `
	withAudit  = coreStates + `states: ["waiting", "audit"] `
	signOff    = withAudit + `roles: "sec.auditor"
		transitions {operation: "approve" to: "audit"} transitions {operation: "sign-off" from: "audit" to: "approved"}
		permissions {operation: "sign-off" roles: "sec.auditor"}`
)

func layer(t *testing.T, text string) *pb.Workflow {
	t.Helper()
	w := &pb.Workflow{}
	if err := prototext.Unmarshal([]byte(text), w); err != nil {
		t.Fatal(err)
	}
	return w
}

func resolve(t *testing.T, pipeline, stored, project string) workflow.Machine {
	t.Helper()
	machine, err := workflow.Resolve(pipeline, layer(t, stored), layer(t, project))
	if err != nil {
		t.Fatal(err)
	}
	return machine
}

func TestAWorkflowThatIsNotSoundIsRefusedWithItsCause(t *testing.T) {
	for mention, text := range map[string]string{
		`needs the state "review"`:    `states: ["submitted", "running"]`,
		`"audit" is taken`:            withAudit + `states: "audit"`,
		`needs a name of up to 40`:    withAudit + `states: "a\" --> b"`,
		`audit is unreachable`:        withAudit,
		`waiting is unreachable`:      `transitions [{operation: "suspend" off: true}, {operation: "revive" off: true}]`,
		`audit is a dead end`:         withAudit + `transitions {operation: "park" from: "review" to: "audit"} permissions {operation: "park" roles: "agent.pm"}`,
		`unknown state "waiting"`:     coreStates,
		`unknown role "agent.qa"`:     `permissions {operation: "approve" roles: "agent.qa"}`,
		`unknown role "agent.docs"`:   `stages {name: "develop" role: "agent.docs"}`,
		`may not move tasks`:          `roles: "owner.reader" permissions {operation: "retry" roles: "owner.reader"}`,
		`"qa" is not a role`:          `roles: "qa"`,
		`needs the transition reject`: `transitions {operation: "reject" off: true}`,
		`needs the transition advanc`: `stages [{name: "design"}, {name: "develop"}] transitions {operation: "advance" off: true}`,
		`no transition "parc"`:        `transitions {operation: "parc" off: true}`,
		`submit to lead to review`:    `transitions {operation: "submit" to: "approved"}`,
		`fail to start from`:          `transitions {operation: "fail" from: "running"}`,
		`may start only from`:         `transitions {operation: "complete" from: ["approved", "review"]}`,
		`a way on from there`:         withAudit + `transitions [{operation: "approve" to: "audit"}, {operation: "reject" from: ["review", "audit"]}]`,
		`only claim may`:              `transitions {operation: "grab" from: "failed" to: "running"}`,
		`question unanswered`:         `transitions {operation: "skip" from: "waiting" to: "submitted"}`,
		`needs "from" and "to"`:       `transitions {operation: "park" to: "failed"}`,
		`nobody may drop`:             `transitions {operation: "drop" from: "submitted" to: "failed"}`,
		`for the holder alone`:        `permissions {operation: "retry" roles: "holder"}`,
		`which is no transition`:      `permissions {operation: "aprove" roles: "agent.pm"}`,
		`owner.superuser alone`:       `permissions {operation: "set-state" roles: "agent.pm"}`,
		`cannot be redefined`:         `transitions {operation: "set-state" from: "review" to: "failed"}`,
		`agent.pm to be allowed`:      `permissions {operation: "complete" roles: "owner.operator"}`,
		`assignee to be allowed`:      `permissions {operation: "claim" roles: "agent.pm"}`,
		`both or neither`:             `transitions {operation: "revive" off: true}`,
		`needs a "prompt"`:            `stages [{name: "develop"}, {name: "docs"}]`,
		`"land" is taken`:             `stages {name: "land"}`,
		`cannot be before "deploy"`:   `gates {before: "deploy"}`,
		`cannot have paths`:           `gates {before: "finish" paths: "db"}`,
		`bad path "db/["`:             `gates {before: "land" paths: "db/["}`,
		`has the type "question"`:     `gates {before: "land" type: "question"}`,
		`drops every gate`:            `gates {before: "land" paths: "db" off: true}`,
		`may have 100 each`:           strings.Repeat(`gates {before: "land"} `, 101),
	} {
		if _, err := workflow.Resolve("", nil, layer(t, text)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want a refusal that mentions %q", err, mention)
		}
	}
	if _, err := workflow.Resolve("nightly", nil, nil); err == nil || !strings.Contains(err.Error(), "no pipeline") {
		t.Errorf("an unknown pipeline: %v", err)
	}
}

func TestAProjectWinsOverThePipelineAndThatOverWhatIsBuiltIn(t *testing.T) {
	for _, c := range []struct{ pipeline, stored, project, route string }{
		{"default", ``, ``, "develop"},
		{"sdlc", ``, ``, "requirement design develop test (gate) deploy"},
		{"sdlc", `gates {before: "finish"}`, `gates {before: "deploy" off: true}`, "requirement design develop test deploy (gate) finish"},
		{"sdlc", ``, `stages [{name: "design"}, {name: "develop"}]`, "design develop"},
		{"default", ``, `stages [{name: "develop"}, {name: "deploy"}]`, "develop (gate) deploy"},
		{"default", ``, `stages [{name: "develop"}, {name: "deploy"}] gates {before: "deploy" off: true}`, "develop deploy"},
		{"sdlc", `gates {before: "deploy" off: true}`, `stages [{name: "develop"}, {name: "deploy"}]`, "develop deploy"},
		{"ours", `stages [{name: "develop"}, {name: "docs" prompt: "Write."}]`, `gates {before: "docs"}`, "develop (gate) docs"},
	} {
		if got := strings.Join(resolve(t, c.pipeline, c.stored, c.project).Route(), " "); got != c.route {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	machine := resolve(t, "ours", `permissions [{operation: "retry" roles: "agent.pm"}, {operation: "fail" roles: "agent.pm"}]`, `permissions {operation: "retry" roles: "agent.test"}`)
	if !machine.Permits(workflow.Retry, workflow.Test) || machine.Permits(workflow.Retry, workflow.PM) || !machine.Permits(workflow.Fail, workflow.PM) || !machine.Permits(workflow.Approve, workflow.PM) {
		t.Errorf("permissions: %v", machine.GetPermissions())
	}
	simple := resolve(t, "default", ``, coreStates+`transitions [{operation: "suspend" off: true}, {operation: "revive" off: true}, {operation: "advance" off: true}]`)
	if got := len(simple.Operations()); got != 8 {
		t.Errorf("the simplified machine has %v", simple.Operations())
	}
}

func TestAVersionStandsForItsContent(t *testing.T) {
	plain, gated := resolve(t, "default", ``, ``), resolve(t, "default", ``, `gates {before: "land"}`)
	again, err := workflow.Resolve("default", gated.Workflow, gated.Workflow)
	if err != nil || plain.GetVersion() != workflow.BuiltIn().GetVersion() || gated.GetVersion() == plain.GetVersion() || again.GetVersion() != gated.GetVersion() {
		t.Errorf("versions %s, %s and %s: %v", plain.GetVersion(), gated.GetVersion(), again.GetVersion(), err)
	}
}

func TestMermaidDrawsEveryMoveAndQuotesAddedStates(t *testing.T) {
	diagram := resolve(t, "sdlc", ``, signOff).Mermaid()
	for _, line := range []string{
		"stateDiagram-v2", `state "audit" as s7`, "[*] --> submitted", "review --> s7: approve (agent.pm)", "s7 --> approved: sign-off (sec.auditor)",
		"s7 --> failed: fail", "approved --> submitted: advance", "test → (gate) → deploy",
	} {
		if !strings.Contains(diagram, line) {
			t.Errorf("%q is missing from:\n%s", line, diagram)
		}
	}
}

func TestAGateWithPathsAsksOnlyWhenOneOfThemChanges(t *testing.T) {
	for _, c := range []struct {
		pattern, file string
		asks          bool
	}{
		{"db", "db/1.sql", true}, {"db/", "api/db/1.sql", true}, {"/db", "api/db/1.sql", false}, {"./db/", "db/a/1.sql", true},
		{"db", "dbx/1.sql", false}, {"*.sql", "a/b/1.sql", true}, {"db/*.sql", "db/a/1.sql", false}, {"db/**/*.sql", "db/a/1.SQL", true},
		{"app/[id]", "app/[id]/page.ts", true}, {"*.{tf,sql}", "main.tf", true}, {"go.mod", "go.sum", false},
		{"db/**.sql", "db/a/b/1.sql", true}, {"db/**.sql", "db/1.sql", true}, {"db/**.sql", "api/1.sql", false}, {"db/v**.sql", "db/v1/a/1.sql", true},
		{"db/ api/", "api/1.go", true}, {"my docs/", "my docs/a.md", true}, {"*.{tf, sql}", "1.sql", true},
	} {
		machine := resolve(t, "default", ``, `gates {before: "land" paths: "`+c.pattern+`"}`)
		task := &pb.Task{RunId: "r1", State: "approved", Cycle: &pb.Cycle{Head: "c1", Changes: []*pb.FileChange{{Path: c.file}}}}
		machine.Begin(task)
		if gate := machine.GateAhead(task); (gate != nil) != c.asks || c.asks && !strings.Contains(gate.GetText(), c.file) {
			t.Errorf("%+v: got %v", c, gate)
		}
	}
}

func TestOnlyABareYesOrNoIsTakenForADecision(t *testing.T) {
	for answer, want := range map[string]workflow.Decision{
		"Yes.": workflow.Yes, " ok\r\n": workflow.Yes, "同意。": workflow.Yes, "NO!": workflow.No, "不同意": workflow.No, "yes?": "", "yes, but not today": "", "": "",
	} {
		if got, err := workflow.Decide("", answer); got != want || err != nil {
			t.Errorf("%q: got %q, %v", answer, got, err)
		}
	}
}
