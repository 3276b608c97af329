package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"
)

// SchemaCommand returns the command with which a program prints the JSON Schema of its settings file.
func SchemaCommand(program, file string, schema func() *jsonschema.Schema) *cobra.Command {
	saved := strings.TrimSuffix(file, ".yaml") + ".schema.json"
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of " + file, Args: cobra.NoArgs,
		Long: fmt.Sprintf("Print the JSON Schema of %s. Save it beside that file, and an editor checks and\ncompletes the settings once they begin with this line:\n\n"+
			"  # yaml-language-server: $schema=%s", file, saved),
		Example: fmt.Sprintf("  %s schema > %s", program, saved),
		RunE: func(*cobra.Command, []string) error {
			out := json.NewEncoder(os.Stdout)
			out.SetIndent("", "  ")
			return out.Encode(schema())
		},
	}
}
