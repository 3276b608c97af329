package config_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/felloe-hq/felloe/internal/config"
)

// These set every key. The test fails if the reader knows one that they leave out.
const (
	everySetting = `
{project: shop, branch: work, out: build, slots: 2, copy: [.env], env: [AWS_*], agent: claude, reviewer: codex, setup: make,
 checks: [make test, {run: make lint, name: lint, dir: api, paths: [api], report: junit.xml}, {name: up, http: {url: "http://localhost/", method: POST, headers: {Accept: text}, body: hi, status: 204, timeout: 5s}}],
 allow_red_base: true, parallel_checks: true, parallel: true, allow_partial: true, max_retries: 1, max_fix_rounds: 2, ahead: 1, budget: 20, task_budget: 2m tokens,
 timeout: 1h, job_timeout: 1h30m, idle_timeout: 90s, check_timeout: 0, labels: [gpu], tick: false, red_proof: false, join: [[2, 3]],
 pipeline: sdlc, workflow: {states: [qa], roles: [acme.qa], stages: [develop, {name: audit, role: acme.qa, prompt: Audit it.}], permissions: {pass: [acme.qa]},
  transitions: {pass: {from: [qa], to: review}, suspend: "off"}, gates: [finish, {before: land, paths: [db], when: alarms, type: confirm, question: "Safe?", "off": false}]},
 prompts: {implement: &p prompts/review.tmpl, fix: *p, review: *p, rereview: *p, final: *p, plan: *p}}`
	everyWorkerSetting = `
{name: mini, slots: 2, labels: [gpu], agent: mine, reviewer: codex, env: [AWS_*], sandbox: guard, wrap: [bwrap, --], daily_budget: 20,
 agents: [codex, {name: mine, driver: acp, command: [mine, --acp], models: {cheap: s, standard: m, capable: l}, env: {MODE: fast}}],
 projects: [shop, {name: site, from: ., copy: [.env]}]}`
)

// probes stand in for each value in turn.
const probes = `[null, true, 0, -1, 1, 1.5, 100, 256, 257, 599, 600, 1000, 1001, "", " ", word, two words, 10m, 1h 30m, 10 days, $20, 20 usd, 500k tokens,
 $2 tokens, "*", FELLOE_TOKEN, /etc, ../up, .git/config, "https://example.com/a", "ftp://example.com", claude, [], [word], [a, b], [null], [[a]], [[a, b]], {}, {a: b}, [{}]]`

// beyondSchemas matches what a reader refuses by looking at the disk.
var beyondSchemas = regexp.MustCompile(`does not exist|leaves the repository|not a folder`)

func TestTheSchemasAndTheReadersAgree(t *testing.T) {
	workerFile := filepath.Join(t.TempDir(), config.WorkerName)
	for name, file := range map[string]struct {
		schema *jsonschema.Schema
		sample string
		read   func(text string) error
	}{
		config.Name: {config.Schema(), everySetting, func(text string) error { _, err := load(text); return err }},
		config.WorkerName: {config.WorkerSchema(), everyWorkerSetting, func(text string) error {
			err := os.WriteFile(workerFile, []byte(text), 0o600)
			if err == nil {
				_, err = config.LoadWorker(workerFile)
			}
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			schema, sample := resolve(t, file.schema), fromYAML(t, file.sample)
			agree := func(what string, document any) (refusal error) {
				text, err := json.Marshal(document)
				if err != nil {
					t.Fatal(err)
				}
				refusal, invalid := file.read(string(text)), schema.Validate(document)
				if (refusal == nil) != (invalid == nil) && (refusal == nil || !beyondSchemas.MatchString(refusal.Error())) {
					t.Errorf("%s: the reader says %v, and the schema %.200v", what, refusal, invalid)
				}
				return refusal
			}
			if err := agree("the sample", sample); err != nil {
				t.Fatal(err)
			}
			known, set, others := map[string]bool{}, map[string]bool{}, fromYAML(t, probes).([]any)
			try := func(path string, value any, replace func(any) any) {
				for _, probe := range others {
					_ = agree(fmt.Sprintf("%s = %#v", path, probe), replace(probe))
				}
				mapping, isMapping := value.(map[string]any)
				if !isMapping {
					return
				}
				_, keys, closed := strings.Cut(fmt.Sprint(agree(path+" with another key", replace(with(mapping, "unheard_of", "word")))), "the keys here are ")
				for key := range mapping {
					fewer := maps.Clone(mapping)
					delete(fewer, key)
					_ = agree(path+" without "+key, replace(fewer))
					set[key] = set[key] || closed
				}
				for key := range strings.FieldsSeq(strings.ReplaceAll(keys, ",", "")) {
					known[key] = true
				}
			}
			try("the file", sample, func(other any) any { return other })
			// A key at a time, which keeps the documents small.
			for key, value := range sample.(map[string]any) {
				visit(value, key, func(other any) any { return map[string]any{key: other} }, try)
			}
			maps.DeleteFunc(set, func(_ string, isKey bool) bool { return !isKey })
			if diff := cmp.Diff(known, set); diff != "" {
				t.Errorf("the keys (-the reader's +the sample's):\n%s", diff)
			}
		})
	}
}

// resolve reads a schema back from its JSON, as an editor does.
func resolve(t *testing.T, written *jsonschema.Schema) *jsonschema.Resolved {
	t.Helper()
	var schema jsonschema.Schema
	text, err := json.Marshal(written)
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

func fromYAML(t *testing.T, text string) (document any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func with(mapping map[string]any, key string, value any) map[string]any {
	changed := maps.Clone(mapping)
	changed[key] = value
	return changed
}

// visit calls each with every value of a document, and a way to make the document with another in its place.
func visit(value any, path string, replace func(any) any, each func(path string, value any, replace func(any) any)) {
	each(path, value, replace)
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			visit(child, path+"/"+key, func(other any) any { return replace(with(value, key, other)) }, each)
		}
	case []any:
		for i, child := range value {
			visit(child, fmt.Sprint(path, "/", i), func(other any) any { return replace(slices.Replace(slices.Clone(value), i, i+1, other)) }, each)
		}
	}
}
