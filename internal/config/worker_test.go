package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/vocab"
)

func loadWorker(t *testing.T, text string) (w config.Worker, path string, err error) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	w, err = config.LoadWorker(path)
	return w, path, err
}

func TestEveryKeyOfAWorkerIsRead(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	got, path, err := loadWorker(t, `
name: attic
slots: 2
labels: gpu
agent: local
reviewer: claude
agents:
  - claude
  - name: local
    driver: ACP
    command: goose acp
    models: {cheap: small, Capable: large}
    env: {HTTP_PROXY: a, http_proxy: b, PORT: 010}
  - {name: script, command: echo "a  b", driver: command}
  - {name: spaced, driver: codex, command: [/opt/my tools/codex, -v]}
projects:
  - shop
  - {name: api, from: ~/, copy: [.env, ./certs/*.pem]}
  - {name: web, from: .}
env: [DATABASE_URL, AWS_*]
wrap:
  - box --quiet  # a remark
  - |
    --in "$worktree" \
    --more
    --last
daily-budget: 2m tokens
`)
	want := config.Worker{
		Name: "attic", Slots: 2, Labels: []string{"gpu"}, Agent: "local", Reviewer: "claude",
		Agents: []config.Agent{
			{Name: "claude"},
			{
				Name: "local", Driver: "acp", Command: []string{"goose", "acp"},
				Models: map[vocab.Tier]string{vocab.Cheap: "small", vocab.Capable: "large"},
				Env:    map[string]string{"HTTP_PROXY": "a", "http_proxy": "b", "PORT": "010"},
			},
			{Name: "script", Driver: "command", Command: []string{`echo "a  b"`}},
			{Name: "spaced", Driver: "codex", Command: []string{"/opt/my tools/codex", "-v"}},
		},
		Projects: []config.Project{{Name: "shop"}, {Name: "api", From: home, Copy: []string{".env", "certs/*.pem"}}, {Name: "web", From: filepath.Dir(path)}},
		Env:      []string{"DATABASE_URL", "AWS_*"}, Wrap: `box --quiet --in "$worktree" --more --last`, DailyBudget: &pb.Budget{Tokens: 2e6},
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAWorkersMistakesAreRefusedWithFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\ndaily_bugdet: 2":                        `2: unknown key "daily_bugdet"; did you mean "daily_budget"?`,
		"name: a\n\tslots: 2":                             "2: not valid YAML",
		"daily_budget: lots":                              "1: daily_budget must be an amount such as 20",
		"agents:\n  - {driver: acp}":                      "2: agents needs a name",
		"agents:\n  - a\n  - name: a":                     `3: agents has "a" twice`,
		"agents:\n  - {name: a, driver: x}":               "2: driver must be claude, codex, acp or command",
		"agents:\n  - {name: a, command: run 'b c'}":      "2: agents has quotes in a command",
		"agents:\n  - {name: a, models: {cheep: b}}":      `2: unknown key "cheep"`,
		"agents:\n  - {name: a, env: [KEY=hush]}":         "2: env of an agent must hold",
		"agents:\n  - {name: a, env: {KEY=hush}}":         "2: env of an agent must hold",
		"agents:\n  - {name: a, env: {A: 1, A: 2}}":       "2: env sets A twice",
		"agents:\n  - {name: a, env: {FELLOE_JOB: hush}}": "2: env has FELLOE_JOB, which is never given",
		"env: [KEY=hush]":                                 "1: env takes names of variables",
		"env: {KEY: hush}":                                "1: env takes names of variables",
		"env: FELLOE_TOKEN":                               "1: env has FELLOE_TOKEN, which is never given",
		"projects: []":                                    "1: projects is empty",
		"projects:\n  - {name: a, copy: .env}":            "2: projects needs from",
		"projects:\n  - {name: a, from: gone}":            "2: from names ",
		"projects:\n  - {name: a, copy: ../.env}":         `2: copy names "../.env"`,
		"projects:\n  - {name: a, copy: .git/config}":     `2: copy names ".git/config"`,
		"projects:\n  - {name: a, from: ., copy: 'a['}":   `2: copy has "a[", which is not a valid glob`,
	} {
		_, path, err := loadWorker(t, text)
		if err == nil || !strings.HasPrefix(err.Error(), path+":"+want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestBudgetsAreDollarsOrTokens(t *testing.T) {
	for text, want := range map[string]*pb.Budget{
		"20": {CostUsd: 20}, "$20": {CostUsd: 20}, " 20 USD ": {CostUsd: 20}, "$.50": {CostUsd: 0.5}, "0": {},
		"2m tokens": {Tokens: 2e6}, "1.5K tokens": {Tokens: 1500}, "900 tokens": {Tokens: 900},
		"": nil, "-1": nil, "2m": nil, "$2 tokens": nil, "20 eur": nil, "1,5": nil, "NaN": nil, "1e9": nil,
	} {
		if got, err := config.ParseBudget(text); !proto.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
		}
	}
}
