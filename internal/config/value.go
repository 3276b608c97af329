package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"
)

// value is a YAML node with the name that messages call it by.
type value struct {
	node *yaml.Node
	name string
	*source
}

// source is the file that a value is written in.
type source struct {
	file string
	// dir is the folder, from the repository's root, that its paths start from.
	dir   string
	lines []string
}

var (
	textForm     = form[string]{matching(""), value.text}
	wordForm     = form[string]{matching(`\S`), value.word}
	flagForm     = form[bool]{&jsonschema.Schema{Type: "boolean"}, value.flag}
	durationForm = suggesting(form[*durationpb.Duration]{either(
		&jsonschema.Schema{Enum: []any{0, "0"}},
		&jsonschema.Schema{Type: "string", Pattern: `^( *([0-9]+\.?[0-9]*|\.[0-9]+) *([nuµm]?s|[mhSMH]))+ *$`},
	), value.duration}, "90s", "10m", "1h30m")
)

// numberForm takes a whole number from least to most, which as turns into the field's type.
func numberForm[T any](least, most int64, as func(int32) T) form[T] {
	return form[T]{between(float64(least), float64(most)), func(v value) (T, error) {
		n, err := v.number(least, most)
		return as(n), err
	}}
}

// each reads a list, or a lone item as a list of one.
func each[T any](v value, read func(value) (T, error)) ([]T, error) {
	nodes := []*yaml.Node{v.node}
	if v.node.Kind == yaml.SequenceNode {
		nodes = v.node.Content
	}
	var items []T
	for _, node := range nodes {
		item, err := read(v.child(node, v.name))
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (v value) child(node *yaml.Node, name string) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{node: node, name: name, source: v.source}
}

func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s %s", v.file, v.node.Line, v.name, fmt.Sprintf(format, args...))
}

func (v value) absent() bool { return v.node == nil || v.node.Tag == "!!null" }

var joiners = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes max_retries, max-retries and maxRetries one name.
func fold(name string) string { return strings.ToLower(joiners.Replace(name)) }

func (v value) pairs(visit func(name, content value) error) error {
	if v.node.Kind != yaml.MappingNode {
		return v.errorf(`must hold "key: value" lines, with a space after each colon`)
	}
	first := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		name := v.child(pair[0], v.name)
		written := name.node.Value
		if line, repeated := first[fold(written)]; repeated {
			return name.errorf("sets %q here and on line %d; keep one", written, line)
		}
		first[fold(written)] = name.node.Line
		if err := visit(name, v.child(pair[1], written)); err != nil {
			return err
		}
	}
	return nil
}

// fields reads a mapping that may hold only these keys. A key with no value sets nothing.
func (v value) fields(keys []key) error {
	return v.pairs(func(name, content value) error {
		written := name.node.Value
		i := slices.IndexFunc(keys, func(k key) bool { return fold(k.name) == fold(written) })
		switch {
		case i < 0:
			return fmt.Errorf("%s:%d: unknown key %q; %s", v.file, name.node.Line, written, suggest(written, keys))
		case content.absent():
			return nil
		}
		return keys[i].set(content)
	})
}

func suggest(written string, keys []key) string {
	var names []string
	nearest, least := "", 3
	for _, k := range keys {
		names = append(names, k.name)
		if distance := levenshtein.Distance(fold(written), fold(k.name), nil); distance < least {
			nearest, least = k.name, distance
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "the keys here are " + strings.Join(names, ", ")
}

// text returns a scalar as written, so that the id 1.10 stays "1.10".
func (v value) text() (string, error) {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		return "", v.errorf("must be text, not a list or a mapping; put it in quotes if it starts with a bracket")
	case v.tagged():
		return "", v.errorf(`starts with "!", which YAML drops; put the value in quotes`)
	case strings.ContainsRune(v.node.Value, utf8.RuneError):
		return "", v.errorf("is not UTF-8 text; save the file as UTF-8")
	}
	return v.node.Value, nil
}

// tagged looks at the source because the library keeps no trace of a bare "!",
// and losing it would turn the check "! grep TODO" into its opposite.
func (v value) tagged() bool {
	if v.node.Line > len(v.lines) {
		return false
	}
	column := 0
	for _, r := range v.lines[v.node.Line-1] {
		if column++; column == v.node.Column {
			return r == '!' && (v.node.Tag != "!!str" || v.node.Style&yaml.TaggedStyle == 0)
		}
	}
	return false
}

// word returns text that is not empty.
func (v value) word() (string, error) {
	text, err := v.text()
	if text = strings.TrimSpace(text); err == nil && (text == "" || v.absent()) {
		err = v.errorf("is empty; give it a value or remove it")
	}
	return text, err
}

func (v value) flag() (bool, error) {
	switch strings.ToLower(v.node.Value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, v.errorf("must be true or false, not %s", v.shown())
}

func (v value) number(least, most int64) (int32, error) {
	n, err := strconv.ParseInt(strings.TrimSuffix(v.node.Value, ".0"), 10, 32)
	if err != nil || n < least || n > most {
		return 0, v.errorf("must be a whole number from %d to %d, not %s", least, most, v.shown())
	}
	return int32(n), nil
}

func (v value) duration() (*durationpb.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(v.node.Value, " ", "")))
	if err != nil || d < 0 {
		return nil, v.errorf("must be a duration such as 90s, 10m or 1h30m, not %s", v.shown())
	}
	return durationpb.New(d), nil
}

func (v value) shown() string {
	switch v.node.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "a mapping"
	}
	return strconv.Quote(v.node.Value)
}
