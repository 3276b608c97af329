package agent

import "github.com/felloe-hq/felloe/internal/vocab"

type preset struct {
	name, install string
	kind          Driver
	driver        driver
	command, pass []string
	models        map[vocab.Tier]string
}

func presets() []preset {
	return []preset{{
		name: "claude", kind: DriverClaude, driver: claude{}, command: []string{"claude"},
		install: "install it with `npm install -g @anthropic-ai/claude-code`, or run another program with --agent-cmd",
		pass:    []string{"ANTHROPIC_*", "CLAUDE_*", "DISABLE_*"},
		models:  map[vocab.Tier]string{vocab.Cheap: "haiku", vocab.Standard: "sonnet", vocab.Capable: "opus"},
	}}
}

func commandPreset() preset { return preset{kind: DriverCommand, driver: shell{}} }
