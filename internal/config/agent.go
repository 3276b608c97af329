package config

import (
	"slices"
	"strings"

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

func agents(v value) ([]Agent, error) {
	return named(v, agentSpec, func(spec Agent) string { return spec.Name })
}

// agentSpec reads a name, or {name, driver, command, models, env}.
func agentSpec(v value) (spec Agent, err error) {
	if v.node.Kind != yaml.MappingNode {
		spec.Name, err = v.word()
		return spec, err
	}
	var oneLine bool
	err = v.fields([]key{
		{"name", into(&spec.Name, value.word)},
		{"driver", into(&spec.Driver, driver)},
		{"command", func(v value) (err error) {
			oneLine = v.node.Kind == yaml.ScalarNode
			spec.Command, err = each(v, value.word)
			return err
		}},
		{"models", into(&spec.Models, models)},
		{"env", into(&spec.Env, variables)},
	})
	if err == nil && oneLine && spec.Driver != "command" {
		if strings.ContainsAny(spec.Command[0], `"'`) {
			return spec, v.errorf("has quotes in a command that no shell reads; write it as a list, such as [program, first argument]")
		}
		spec.Command = strings.Fields(spec.Command[0])
	}
	return spec, err
}

func driver(v value) (string, error) {
	d := strings.ToLower(v.node.Value)
	if !slices.Contains([]string{"claude", "codex", "acp", "command"}, d) {
		return "", v.errorf("must be claude, codex, acp or command, not %s", v.shown())
	}
	return d, nil
}

func models(v value) (map[vocab.Tier]string, error) {
	byTier := map[vocab.Tier]string{}
	var keys []key
	for _, tier := range []vocab.Tier{vocab.Cheap, vocab.Standard, vocab.Capable} {
		keys = append(keys, key{string(tier), func(v value) (err error) {
			byTier[tier], err = v.word()
			return err
		}})
	}
	return byTier, v.fields(keys)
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
