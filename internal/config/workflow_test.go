package config_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/workflow"
)

const tidyWorkflow = `states: [submitted, running, review, audit, approved, completed, failed]
roles: [sec.auditor]
stages:
  - design
  - develop
  - {name: docs, role: agent.test, prompt: "Write: it # all"}
transitions:
  approve: {to: audit}
  sign-off: {from: [audit], to: approved}
  suspend: off
  revive: off
permissions:
  sign-off: [sec.auditor, owner.operator]
gates:
  - {before: land, paths: [db/, "*.{tf,sql}"], type: confirm}
  - before: finish
`

func readLayer(text string) (*pb.Workflow, error) {
	return config.LoadWorkflow(fstest.MapFS{"w.yaml": {Data: []byte(text)}}, "w.yaml")
}

func resolved(t *testing.T, text string) *pb.Workflow {
	t.Helper()
	layer, err := readLayer(text)
	if err != nil {
		t.Fatal(err)
	}
	machine, err := workflow.Resolve(workflow.SDLC, nil, layer)
	if err != nil {
		t.Fatal(err)
	}
	return machine.Workflow
}

func TestAWorkflowAsPeopleTypeItReadsLikeATidyOne(t *testing.T) {
	typed := "\uFEFF" + strings.ReplaceAll(`# Ours
States: Submitted, Running，Review、Audit, approved, completed, failed

ROLES: Sec.Auditor
stages:
  - Design, develop
  - {Name: Docs, role: agent.test, prompt: "Write: it # all"}
transitions:
  Approve: {To: Audit}
  sign-off:
    from: audit
    to: approved
  suspend: false
  revive: No
permissions:
  sign-off: sec.auditor, owner.operator
gates:
  - before: Land
    paths: db\, *.{tf,sql}
    type: Confirm
  - finish
`, "\n", "\r\n")
	if got, want := resolved(t, typed), resolved(t, tidyWorkflow); !proto.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestAShownWorkflowReadsBackAsItself(t *testing.T) {
	for _, text := range []string{"", strings.NewReplacer("  suspend: off\n  revive: off\n", "", "audit, approved", "audit, waiting, approved").Replace(tidyWorkflow)} {
		whole := resolved(t, text)
		shown, err := config.FormatWorkflow(whole)
		if err != nil || !proto.Equal(resolved(t, shown), whole) {
			t.Errorf("%v:\n%s", err, shown)
		}
	}
}

func TestAProjectWritesItsWorkflowInPlaceOrInAFile(t *testing.T) {
	for _, text := range []string{"pipeline: SDLC\nworkflow: ci\\flow.yaml\n", "pipeline: sdlc\nworkflow:\n  gates: [finish]\n"} {
		file, err := config.Load(fstest.MapFS{config.Name: {Data: []byte(text)}, "ci/flow.yaml": {Data: []byte("gates:\n- before: finish\n")}})
		want := &pb.RunSettings{Pipeline: "sdlc", Workflow: &pb.Workflow{Gates: []*pb.Gate{{Before: "finish"}}}}
		if err != nil || !proto.Equal(file.Settings, want) {
			t.Errorf("%q: got %v, %v", text, file.Settings, err)
		}
	}
}

func TestAMistakeInAWorkflowIsNamedWithItsLine(t *testing.T) {
	for text, mention := range map[string]string{
		"\ngate: [land]":                         `w.yaml:2: unknown key "gate"; did you mean "gates"?`,
		"gates:\n  - paths: db":                  `w.yaml:2: gates has a gate with no "before"`,
		"stages:\n  - role: agent.test":          `w.yaml:2: stages has a stage with no "name"`,
		"transitions:\n  park: review -> parked": "w.yaml:2: park must be {from: STATE, to: STATE}",
		"transitions:\n  - park":                 `w.yaml:2: transitions must hold "key: value" lines`,
		"permissions:\n  retry:\n":               "w.yaml:2: retry is empty",
	} {
		if _, err := readLayer(text); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%q: got %v, want %q", text, err, mention)
		}
	}
}
