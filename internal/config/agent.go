package config

import (
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/felloe-hq/felloe/internal/vocab"
)

// Agent adds an agent to a worker, or adjusts a built-in one.
type Agent struct {
	Name, Driver string
	// Command is a program and its first arguments, or for the driver "command" one shell script.
	Command []string
	Models  map[vocab.Tier]string
	Env     map[string]string
}

var agentsForm = form[[]Agent]{
	oneOrMany(either(wordForm.schema, object(new(Agent).keys(nil)))),
	func(v value) ([]Agent, error) {
		return named(v, agentSpec, func(spec Agent) string { return spec.Name })
	},
}

// keys notes in oneLine whether the command was written as text, and not as a list.
func (a *Agent) keys(oneLine *bool) []key {
	driverForm := form[string]{&jsonschema.Schema{}, driver}
	for _, name := range drivers {
		driverForm.schema.Enum = append(driverForm.schema.Enum, name)
	}
	commandForm := form[[]string]{oneOrMany(wordForm.schema), func(v value) ([]string, error) {
		*oneLine = v.node.Kind == yaml.ScalarNode
		return each(v, value.word)
	}}
	modelsForm := form[map[vocab.Tier]string]{object(modelKeys(nil)), models}
	variablesForm := form[map[string]string]{mapOf(except(matching(`^[A-Za-z_][A-Za-z0-9_]*$`), "^"+reservedPrefix), orNull(textForm.schema)), variables}
	return []key{
		{"name", into(&a.Name, wordForm), required, "What `--agent` calls it. With a built-in agent's name, the other keys default to that agent's."},
		{"driver", into(&a.Driver, driverForm), none, "Its protocol: `claude`, `codex`, `acp` or `command`."},
		{"command", into(&a.Command, commandForm), none, "The program and arguments; for the `command` driver, a script."},
		{"models", into(&a.Models, modelsForm), none, "Its model for each tier."},
		{"env", into(&a.Env, variablesForm), none, "`NAME: value` variables for this agent alone."},
	}
}

// agentSpec reads a name, or {name, driver, command, models, env}.
func agentSpec(v value) (spec Agent, err error) {
	if v.node.Kind != yaml.MappingNode {
		spec.Name, err = v.word()
		return spec, err
	}
	var oneLine bool
	err = v.fields(spec.keys(&oneLine))
	if err == nil && oneLine && spec.Driver != "command" {
		if strings.ContainsAny(spec.Command[0], `"'`) {
			return spec, v.errorf("has quotes in a command that no shell reads; write it as a list, such as [program, first argument]")
		}
		spec.Command = strings.Fields(spec.Command[0])
	}
	return spec, err
}

var drivers = []string{"claude", "codex", "acp", "command"}

func driver(v value) (string, error) {
	d := strings.ToLower(v.node.Value)
	if !slices.Contains(drivers, d) {
		return "", v.errorf("must be claude, codex, acp or command, not %s", v.shown())
	}
	return d, nil
}

func models(v value) (map[vocab.Tier]string, error) {
	byTier := map[vocab.Tier]string{}
	return byTier, v.fields(modelKeys(byTier))
}

func modelKeys(byTier map[vocab.Tier]string) (keys []key) {
	for _, tier := range []vocab.Tier{vocab.Cheap, vocab.Standard, vocab.Capable} {
		keys = append(keys, key{string(tier), field{wordForm.schema, func(v value) (err error) {
			byTier[tier], err = v.word()
			return err
		}}, none, "The model for that tier."})
	}
	return keys
}

// variables does not use pairs, to which HTTP_PROXY and http_proxy are one name.
func variables(v value) (map[string]string, error) {
	if v.node.Kind != yaml.MappingNode {
		return nil, v.errorf(`of an agent must hold "NAME: value" lines, with a space after each colon`)
	}
	all := map[string]string{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		written := v.child(pair[0], v.name)
		name := written.node.Value
		_, repeated := all[name]
		switch {
		case !variableName.MatchString(name):
			return nil, written.errorf(`of an agent must hold "NAME: value" lines, with only letters, digits and _ in a name`)
		case strings.HasPrefix(name, reservedPrefix):
			return nil, written.errorf("has %s, which is never given to agents or checks; remove it", name)
		case repeated:
			return nil, written.errorf("sets %s twice; keep one", name)
		}
		var err error
		if all[name], err = v.child(pair[1], name).text(); err != nil {
			return nil, err
		}
	}
	return all, nil
}
