package manual_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"

	"github.com/felloe-hq/felloe/internal/cli/hubcmd"
	"github.com/felloe-hq/felloe/internal/cli/workercmd"
	"github.com/felloe-hq/felloe/internal/config"
)

const settingsOpening = `# Settings

Look up a key of [‵felloe.yaml‵](configuration.md) or [‵worker.yaml‵](workers.md) here. Both files are optional, and flags win over them.

‵‵‵yaml
checks: [go test ./...]
job_timeout: 30m
budget: 20
‵‵‵

A key may also be spelled like ‵job-timeout‵ or ‵jobTimeout‵. One with no default is off or empty. A budget is in dollars (‵20‵) or tokens (‵2m tokens‵). A budget or time limit of ‵0‵ means no limit.
Each file, and each template, may be up to 1 MiB.

`

// markdown lets a raw string hold code spans.
func markdown(text string) string { return strings.ReplaceAll(text, "‵", "`") }

func settingsPage() string {
	page := markdown(settingsOpening) + generated + "\n"
	for _, file := range []*jsonschema.Schema{config.Schema(), config.WorkerSchema()} {
		page += fmt.Sprintf("\n## %s\n\n%s", file.Title, keyList(file, file, ""))
	}
	return page
}

// keyList gives each key a line, with the keys inside it below. Neighbours that read the same share one.
func keyList(file, mapping *jsonschema.Schema, indent string) string {
	var list strings.Builder
	var names []string
	for i, name := range mapping.PropertyOrder {
		key := mapping.Properties[name]
		names = append(names, "`"+name+"`")
		if rest := mapping.PropertyOrder[i+1:]; len(rest) > 0 && mapping.Properties[rest[0]].Description == key.Description {
			continue
		}
		fmt.Fprintf(&list, "%s- %s: %s", indent, strings.Join(names, ", "), key.Description)
		if standard := defaultOf(key); standard != "" && standard != "false" {
			fmt.Fprintf(&list, " Default: `%s`.", standard)
		}
		if slices.Contains(mapping.Required, name) {
			list.WriteString(" Required.")
		}
		list.WriteString("\n")
		if inner := mappingIn(file, key); inner != nil {
			list.WriteString(keyList(file, inner, indent+"  "))
		}
		names = nil
	}
	return list.String()
}

func defaultOf(key *jsonschema.Schema) string { return strings.Trim(string(key.Default), `"`) }

// mappingIn finds the form of a value, or of its entries, that has keys of its own.
func mappingIn(file, s *jsonschema.Schema) *jsonschema.Schema {
	if s == nil || len(s.PropertyOrder) > 0 {
		return s
	}
	defined := file.Definitions[strings.TrimPrefix(s.Ref, "#/definitions/")]
	for _, part := range append([]*jsonschema.Schema{defined, s.Items, s.AdditionalProperties}, s.AnyOf...) {
		if mapping := mappingIn(file, part); mapping != nil {
			return mapping
		}
	}
	return nil
}

// The flags take their defaults from the code that applies them, which the keys cannot import.
func TestAKeyStatesTheDefaultOfItsFlag(t *testing.T) {
	for program, file := range map[*cobra.Command]*jsonschema.Schema{hubcmd.Command(): config.Schema(), workercmd.Command(): config.WorkerSchema()} {
		run, _, err := program.Find([]string{"run"})
		if err != nil {
			t.Fatal(err)
		}
		for name, key := range file.Properties {
			flag := run.Flag(strings.ReplaceAll(name, "_", "-"))
			if flag == nil || !hasDefault(flag) {
				continue
			}
			stated := defaultOf(key)
			if span, err := time.ParseDuration(stated); err == nil {
				stated = span.String()
			}
			if stated != flag.DefValue {
				t.Errorf("%s: the default of %s is %q, and that of --%s is %q", file.Title, name, stated, flag.Name, flag.DefValue)
			}
		}
	}
}
