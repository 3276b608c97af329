package config_test

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
)

func load(text string) (config.File, error) {
	return config.Load(fstest.MapFS{
		"felloe.yaml":         {Data: []byte(text)},
		"prompts/review.tmpl": {Data: []byte("\ufeffBe strict.")},
	})
}

func expect(t *testing.T, text string, want config.File) {
	t.Helper()
	got, err := load(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.IgnoreTypes(config.Origin{})); diff != "" {
		t.Errorf("%q (-want +got):\n%s", text, diff)
	}
}

func command(text string) *pb.Check { return &pb.Check{Action: &pb.Check_Command{Command: text}} }

func TestEveryKeyIsRead(t *testing.T) {
	const text = `
project: 商店
branch: work/auth
out: build/felloe
slots: 2
agent: claude
reviewer: codex
checks:
  - &tests go test ./...
  - run: "! grep -r TODO ."
  - {name: api, run: make, dir: .\backend\, paths: [backend, "proto/*.proto, go.mod"]}
  - {run: make, dir: ., paths: docs/}
  - http:
      method: post
      url: http://localhost:8080/health
      headers: {Authorization: "Bearer ${TOKEN}"}
      body: '{}'
      status: 204
      timeout: 5s
setup: *tests
allow_red_base: true
parallel-checks: yes
Parallel: true
allowPartial: true
MAX_RETRIES: 0
max_fix_rounds: 7
timeout: 1h30m
job_timeout: 0
idle_timeout: 90s
check_timeout: 2m
labels: [linux, gpu]
tick: false
red_proof: false
budget: $20
task_budget: 500k tokens
copy: .env
env: [APP_*]
join: [[1.10, 002], [T004, 4a]]
prompts:
  review: ./prompts/review.tmpl
`
	want := config.File{
		Project: "商店", Branch: "work/auth", Out: "build/felloe", Slots: 2, Join: [][]string{{"1.10", "002"}, {"T004", "4a"}},
		Copy: []string{".env"}, Env: []string{"APP_*"},
		Settings: &pb.RunSettings{
			NoRedProof: true, RunBudget: &pb.Budget{CostUsd: 20}, TaskBudget: &pb.Budget{Tokens: 5e5},
			Agent: "claude", Reviewer: "codex", Setup: proto.String("go test ./..."),
			Checks: []*pb.Check{command("go test ./..."), command("! grep -r TODO ."), {
				Name: "api", Action: command("make").GetAction(), Dir: "backend", Paths: []string{"backend", "proto/*.proto", "go.mod"},
			}, {Action: command("make").GetAction(), Paths: []string{"docs/"}}, {Action: &pb.Check_Http{Http: &pb.HttpCall{
				Method: "POST", Url: "http://localhost:8080/health", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"},
				Body: "{}", Status: 204, Timeout: durationpb.New(5 * time.Second),
			}}}},
			AllowRedBase: true, ParallelChecks: true, Parallel: true, AllowPartial: true, NoTick: true,
			MaxRetries: proto.Int32(0), MaxFixRounds: proto.Int32(7),
			Timeout: durationpb.New(90 * time.Minute), JobTimeout: durationpb.New(0),
			IdleTimeout: durationpb.New(90 * time.Second), CheckTimeout: durationpb.New(2 * time.Minute),
			Labels: []string{"linux", "gpu"}, Prompts: map[string]string{"review": "Be strict."},
		},
	}
	expect(t, text, want)

	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, windows, want)
}

func TestSilenceSetsNothing(t *testing.T) {
	for _, text := range []string{"", "# later\n", "---\n", "checks:\nsetup:\n"} {
		expect(t, text, config.File{Settings: &pb.RunSettings{}})
	}
	if got, err := config.Load(fstest.MapFS{}); err != nil || got.Settings == nil {
		t.Errorf("with no file: %v, %v", got, err)
	}
}

func TestChecksAndSetupCanBeOneOrNone(t *testing.T) {
	expect(t, "checks: true", config.File{Settings: &pb.RunSettings{Checks: []*pb.Check{command("true")}}})
	expect(t, "checks: []", config.File{Settings: &pb.RunSettings{NoChecks: true}})
	expect(t, `setup: ""`, config.File{Settings: &pb.RunSettings{Setup: proto.String("")}})
	expect(t, "setup: false", config.File{Settings: &pb.RunSettings{Setup: proto.String("")}})
}

func TestMistakesAreRefusedWithLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"slots: 1\nmax_retrys: 2":                        `2: unknown key "max_retrys"; did you mean "max_retries"?`,
		"colour: red":                                    `1: unknown key "colour"; the keys here are project,`,
		"max_retries: 1\nmaxRetries: 2":                  `2: the file sets "maxRetries" here and on line 1`,
		"- make test":                                    `1: the file must hold "key: value" lines`,
		"slots: 1\n\tout: x":                             "2: not valid YAML",
		"slots: 1\n---\nslots: 2":                        "3: the file has a second YAML document",
		"slots: 0":                                       "1: slots must be a whole number from 1",
		"max_retries: -1":                                "1: max_retries must be a whole number from 0",
		"parallel: maybe":                                `1: parallel must be true or false, not "maybe"`,
		"timeout: 30":                                    "1: timeout must be a duration such as 90s",
		"agent: [a]":                                     "1: agent must be text",
		"agent: caf\xe9":                                 "1: agent is not UTF-8",
		"join: [2, 3]":                                   "1: join takes lists of two or more task ids",
		"checks:\n  - ''":                                "2: checks is empty",
		"checks:\n  - ! grep -r TODO .":                  `2: checks starts with "!"`,
		"checks:\n  - echo note: hi":                     "2: checks has a command with",
		"checks:\n  - {}":                                "2: checks needs either run or http",
		"checks:\n  - http: {status: 200}":               "2: http needs a url",
		"checks:\n  - http: {url: localhost}":            "2: url must be an http:// or https:// address",
		"checks:\n  - http: {method: 'GET /'}":           "2: method must be an HTTP method",
		"checks:\n  - http: {headers: {'Bad Name': x}}":  `2: headers has "Bad Name"`,
		"checks: {run: a, dir: a/../..}":                 `1: dir names "a/../..", which leaves the repository`,
		"checks: {run: a, dir: /srv}":                    `1: dir names "/srv", which leaves the repository`,
		"checks: {run: a, paths: [a, ../b]}":             `1: paths names "../b", which leaves the repository`,
		"checks: {run: a, paths: '!docs'}":               `1: paths has the bad pattern "!docs"`,
		"checks: {run: a, paths: 'a/[b'}":                `1: paths has the bad pattern "a/[b"`,
		"checks: {dir: a, http: {url: 'http://a'}}":      "1: checks has dir beside http",
		"checks: [{name: a, run: b}, {name: a, run: c}]": `1: checks has the name "a" twice`,
		"prompts:\n  reviw: x":                           `2: unknown key "reviw"; did you mean "review"?`,
		"prompts:\n  fix: gone.tmpl":                     `2: fix names "gone.tmpl", which does not exist`,
		"prompts:\n  fix: ../fix.tmpl":                   `2: fix names "../fix.tmpl", which leaves the repository`,
	} {
		if _, err := load(text); err == nil || !strings.HasPrefix(err.Error(), "felloe.yaml:"+want) {
			t.Errorf("%q: got %v, want felloe.yaml:%s", text, err, want)
		}
	}
}

func TestOtherExtensionIsNotIgnored(t *testing.T) {
	if _, err := config.Load(fstest.MapFS{"felloe.yml": {}}); err == nil || !strings.Contains(err.Error(), "rename it to felloe.yaml") {
		t.Errorf("got %v", err)
	}
}
