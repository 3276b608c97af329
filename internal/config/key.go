package config

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// key is one setting of a mapping. The reader, the JSON Schema and docs/settings.md are all made from it.
type key struct {
	name string
	field
	fallback
	about string
}

// field is what a key takes, and where that goes.
type field struct {
	schema *jsonschema.Schema
	set    func(value) error
}

// form is one way to write a value: its reader, and a schema that accepts the same.
type form[T any] struct {
	schema *jsonschema.Schema
	read   func(value) (T, error)
}

func into[T any](target *T, f form[T]) field {
	return field{f.schema, func(v value) (err error) {
		*target, err = f.read(v)
		return err
	}}
}

// list takes a list, or a lone item as a list of one.
func list[T any](item form[T]) form[[]T] {
	return form[[]T]{oneOrMany(item.schema), func(v value) ([]T, error) { return each(v, item.read) }}
}

// fallback tells people what holds when a key is left out. The readers do not apply it.
type fallback struct {
	literal  json.RawMessage
	words    string
	required bool
}

var (
	none     = fallback{}
	required = fallback{required: true}
)

// is gives a default that could be written in the file.
func is[T bool | int | string](standard T) fallback {
	literal, _ := json.Marshal(standard) // These types always have a JSON form.
	return fallback{literal: literal}
}

// inWords gives a default that depends on the project or the machine.
func inWords(words string) fallback { return fallback{words: words} }
