package config

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Schema returns the JSON Schema of felloe.yaml. Its parts are shared, so it must not be changed.
func Schema() *jsonschema.Schema {
	file := File{Settings: &pb.RunSettings{}}
	s := document(Name, "Settings for a repository, or for a package in it.", file.keys(nil))
	// An editor is pointed here for a workflow in a file of its own.
	s.Definitions = map[string]*jsonschema.Schema{"workflow": orNull(object(layerKeys(&pb.Workflow{})))}
	return s
}

// WorkerSchema returns the JSON Schema of worker.yaml. Its parts are shared, so it must not be changed.
func WorkerSchema() *jsonschema.Schema {
	return document(WorkerName, "Settings for a machine that runs agents.", new(Worker).keys(""))
}

func document(name, about string, keys []key) *jsonschema.Schema {
	s := orNull(object(keys))
	s.Schema, s.Title, s.Description = "http://json-schema.org/draft-07/schema#", name, about
	return s
}

// object is a mapping that may hold only these keys.
func object(keys []key) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, k := range keys {
		property := orNull(k.schema)
		if k.required {
			property, s.Required = new(*k.schema), append(s.Required, k.name)
		}
		property.Description, property.Default = k.about, k.literal
		if k.words != "" {
			property.Description += " Default: " + k.words + "."
		}
		s.Properties[k.name], s.PropertyOrder = property, append(s.PropertyOrder, k.name)
	}
	return s
}

// orNull returns a copy that also takes no value, with which a key sets nothing.
func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	s = new(*s)
	switch {
	case s.Type != "":
		s.Type, s.Types = "", []string{s.Type, "null"}
	case s.Types != nil:
		s.Types = append(slices.Clip(s.Types), "null")
	case s.Enum != nil:
		s.Enum = append(slices.Clip(s.Enum), nil)
	default:
		s.AnyOf = append(slices.Clip(s.AnyOf), null())
	}
	return s
}

func null() *jsonschema.Schema { return &jsonschema.Schema{Type: "null"} }

// given is a mapping in which a key has a value.
func given(name string) *jsonschema.Schema {
	return &jsonschema.Schema{Required: []string{name}, Properties: map[string]*jsonschema.Schema{name: {Not: null()}}}
}

// matching is a scalar that, if it is text, matches a pattern. The readers take numbers and switches as they are written.
func matching(pattern string) *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}, Pattern: pattern}
}

// except refuses text that matches a pattern.
func except(s *jsonschema.Schema, pattern string) *jsonschema.Schema {
	s = new(*s)
	s.Not = &jsonschema.Schema{Type: "string", Pattern: pattern}
	return s
}

// suggesting gives an editor words to offer, and allows others too.
func suggesting[T any](f form[T], words ...string) form[T] {
	f.schema = new(*f.schema)
	for _, word := range words {
		f.schema.Examples = append(slices.Clip(f.schema.Examples), word)
	}
	return f
}

func between(least, most float64) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "integer", Minimum: &least, Maximum: &most}
}

func either(forms ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: forms} }

func oneOrMany(item *jsonschema.Schema) *jsonschema.Schema {
	return either(item, &jsonschema.Schema{Type: "array", Items: item})
}

// mapOf is a mapping whose keys the writer chooses. A nil names allows any.
func mapOf(names, values *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", PropertyNames: names, AdditionalProperties: values}
}
