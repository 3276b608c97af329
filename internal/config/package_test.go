package config_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
)

func loadNearest(dir string, files map[string]string) (config.File, error) {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return config.LoadNearest(root, dir)
}

func TestAPackagesKeysLieOverTheRootsAndItsPathsStartInItsFolder(t *testing.T) {
	got, err := loadNearest("apps/pay/src/tax", map[string]string{
		"felloe.yaml": `{project: shop, budget: 20, slots: 2, parallel: true, checks: [], join: [[1, 2]], prompts: {fix: fix.tmpl, review: fix.tmpl},
			workflow: {stages: [design, develop], gates: [{before: land, paths: db}]}}`,
		"fix.tmpl":         "Root.",
		"apps/felloe.yaml": "slots: 9",
		"apps/pay/felloe.yaml": `{project: pay, parallel: false, setup: make, out: build, copy: [.env, ../../.npmrc], prompts: {review: review.tmpl}, workflow: ci/flow.yaml,
			checks: [make test, {run: make, dir: ../.., paths: [src, ./go.mod, ../../proto, .]}, {http: {url: "http://a"}}]}`,
		"apps/pay/review.tmpl":  "Own.",
		"apps/pay/ci/flow.yaml": "{stages: [develop], gates: [{before: land, paths: sql/new}]}",
	})
	want := config.File{
		Project: "shop", Slots: 2, Out: "apps/pay/build", Copy: []string{"apps/pay/.env", ".npmrc"}, Join: [][]string{{"1", "2"}},
		Settings: &pb.RunSettings{
			RunBudget: &pb.Budget{CostUsd: 20}, Setup: proto.String("cd './apps/pay' || exit; make"), Prompts: map[string]string{"fix": "Root.", "review": "Own."},
			Checks: []*pb.Check{
				{Action: command("make test").GetAction(), Dir: "apps/pay"},
				{Action: command("make").GetAction(), Paths: []string{"apps/pay/**/src", "apps/pay/go.mod", "./proto", "apps/pay"}},
				{Action: &pb.Check_Http{Http: &pb.HttpCall{Url: "http://a"}}},
			},
			Workflow: &pb.Workflow{
				Stages: []*pb.Stage{{Name: "develop"}},
				Gates:  []*pb.Gate{{Before: "land", Paths: []string{"db"}}, {Before: "land", Paths: []string{"apps/pay/sql/new"}}},
			},
		},
		Origin: config.Origin{
			Package: "apps/pay", ChecksFile: "apps/pay/felloe.yaml", JoinFile: "felloe.yaml",
			Read:     []string{"felloe.yaml", "fix.tmpl", "fix.tmpl", "apps/pay/felloe.yaml", "apps/pay/review.tmpl", "apps/pay/ci/flow.yaml"},
			Warnings: []string{"apps/pay/felloe.yaml:1: project is not read here, since it names the whole repository; set it in the root's felloe.yaml"},
		},
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAPackagesNameStaysTextInItsSetupAndItsPatterns(t *testing.T) {
	const dir = "-it's $HOME [id]"
	file, err := loadNearest(dir, map[string]string{dir + "/felloe.yaml": "{setup: 'true; : >made', copy: .env, checks: {run: a, paths: b/*}}"})
	if err != nil {
		t.Fatal(err)
	}
	for pattern, name := range map[string]string{file.Copy[0]: dir + "/.env", file.Settings.GetChecks()[0].GetPaths()[0]: dir + "/b/c"} {
		if matches, err := filepath.Match(pattern, name); !matches {
			t.Errorf("%s does not match %s: %v", pattern, name, err)
		}
	}
	root := t.TempDir()
	setup := func() error {
		sh := exec.Command("sh", "-c", file.Settings.GetSetup())
		sh.Dir = root
		return sh.Run()
	}
	if setup() == nil {
		t.Error("setup ran without its folder")
	}
	for _, err := range []error{os.Mkdir(filepath.Join(root, dir), 0o700), setup(), os.Remove(filepath.Join(root, dir, "made"))} {
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAMistakeNamesTheFileThatHasIt(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"felloe.yaml:1: slots":           {"felloe.yaml": "slots: 0", "pay/felloe.yaml": "slots: 1"},
		"pay/felloe.yaml:2: slots":       {"felloe.yaml": "slots: 1", "pay/felloe.yaml": "\nslots: 0"},
		"pay/felloe.yaml:1: dir names":   {"pay/felloe.yaml": "checks: {run: a, dir: ../..}"},
		"pay/felloe.yaml:1: copy names":  {"pay/felloe.yaml": "copy: ../../.env"},
		"pay/flow.yaml:1: unknown key":   {"pay/felloe.yaml": "workflow: flow.yaml", "pay/flow.yaml": "gatez: land"},
		"pay/felloe.yml is not read; re": {"pay/felloe.yml": ""},
	} {
		if _, err := loadNearest("pay/src", files); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
