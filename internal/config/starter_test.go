package config_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/config"
	"github.com/felloe-hq/felloe/internal/detect"
)

func TestAStarterSetsWhatWasDetectedAndNothingElse(t *testing.T) {
	schema := resolve(t, config.Schema())
	for _, names := range []string{"", "go.mod a.go", "package.json yarn.lock Cargo.toml uv.lock conftest.py Makefile", "poetry.lock"} {
		project := fstest.MapFS{}
		for name := range strings.FieldsSeq(names) {
			project[name] = &fstest.MapFile{Data: []byte("test:\n\t./t\n")}
		}
		detected := detect.Project(project)
		text := config.Starter{Detected: detected, Plans: []string{"计划/tasks.md", "a\nslots: 9", "b\u2028slots: 9", "\xff{checks}"}}.Render()
		want := &pb.RunSettings{}
		for _, c := range detected.GetChecks() {
			if !c.GetOptional() {
				want.Checks = append(want.Checks, &pb.Check{Action: c.GetAction(), Name: c.GetName(), Dir: c.GetDir(), Paths: c.GetPaths()})
			}
		}
		if detected.GetSetup() != "" {
			want.Setup = &detected.Setup
		}
		expect(t, text, config.File{Settings: want})

		uncommented := switchedOn(text)
		file, err := load(uncommented)
		if err != nil || file.Slots != 3 || len(file.Settings.GetChecks()) == 0 {
			t.Errorf("with its settings switched on, it reads as %v, %v:\n%s", file, err, uncommented)
		}
		if err := schema.Validate(fromYAML(t, uncommented)); err != nil {
			t.Error(err)
		}
	}
}

func switchedOn(text string) string {
	return regexp.MustCompile(`(?m)^#(\w|  -)`).ReplaceAllString(text, "$1")
}

func TestAStarterKeepsAnyCommandAndOnlyOffersOptionalOnes(t *testing.T) {
	for _, text := range []string{
		`test -z "$(gofmt -l .)"`, "echo a: b && make # c", "! grep -r 'x, y' .", "[ -e a ]", "{a}", "*a", "null", "a\nslots: 9", "b\u2028c\td", strings.Repeat("long ", 50) + "end",
	} {
		plain, inFolder := command(text), &pb.Check{Action: command(text).GetAction(), Dir: text}
		optional := &pb.Check{Action: command(text).GetAction(), Dir: text, Optional: true, Source: "Makefile"}
		written := config.Starter{Detected: &pb.Detected{Checks: []*pb.Check{optional, plain, inFolder}, Setup: text}}.Render()
		expect(t, written, config.File{Settings: &pb.RunSettings{Checks: []*pb.Check{plain, inFolder}, Setup: &text}})

		written = config.Starter{Detected: &pb.Detected{Checks: []*pb.Check{optional}}}.Render()
		expect(t, written, config.File{Settings: &pb.RunSettings{}})
		if file, err := load(switchedOn(written)); err != nil || !proto.Equal(file.Settings.GetChecks()[0], inFolder) {
			t.Errorf("switched on, it reads as %v, %v:\n%s", file, err, written)
		}
	}
}
