// Package manual_test writes the manual's generated pages, and fails when one is stale or a link leads nowhere.
package manual_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

var update = flag.Bool("update", false, "write the generated pages anew")

const (
	repository = "../.."
	regenerate = "go test ./internal/manual -run Generated -update"
	generated  = "This page is generated from the code, by `" + regenerate + "`."
)

func TestGeneratedPagesAreCurrent(t *testing.T) {
	for name, want := range map[string]string{"docs/commands.md": commandsPage(), "docs/settings.md": settingsPage()} {
		file := filepath.Join(repository, name)
		if *update {
			if err := os.WriteFile(file, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		got, err := os.ReadFile(file)
		if err != nil || string(got) != want {
			t.Errorf("%s is stale; run: %s\n%s", name, regenerate, udiff.Unified("the page", "the code", string(got), want))
		}
	}
}
