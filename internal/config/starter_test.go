package config_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/detect"
)

func TestAStarterSetsWhatWasDetectedAndNothingElse(t *testing.T) {
	schema := resolve(t, config.Schema)
	for _, names := range []string{"", "go.mod a.go", "package.json yarn.lock Cargo.toml uv.lock conftest.py Makefile", "poetry.lock"} {
		project := fstest.MapFS{}
		for name := range strings.FieldsSeq(names) {
			project[name] = &fstest.MapFile{Data: []byte("test:\n\t./t\n")}
		}
		detected := detect.Project(project)
		text := config.Starter{Detected: detected, Plans: []string{"计划/tasks.md", "a\nslots: 9", "b\u2028slots: 9", "\xff{checks}"}}.Render()
		want := &pb.RunSettings{Checks: detected.GetChecks()}
		if detected.GetSetup() != "" {
			want.Setup = &detected.Setup
		}
		expect(t, text, config.File{Settings: want})

		uncommented := regexp.MustCompile(`(?m)^#(\w|  -)`).ReplaceAllString(text, "$1")
		file, err := load(uncommented)
		if err != nil || file.Slots != 3 || len(file.Settings.GetChecks()) == 0 {
			t.Errorf("with its settings switched on, it reads as %v, %v:\n%s", file, err, uncommented)
		}
		if err := schema.Validate(fromYAML(t, uncommented)); err != nil {
			t.Error(err)
		}
	}
}
