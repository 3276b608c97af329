package detect

import (
	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	mixSuite    = lazy.Compile(`\bmix +(test|coveralls)\b`)
	mixPrograms = lazy.Compile(`\bmix\b`)
	mixFormat   = lazy.Compile(`\bmix +format\b`)
	credo       = lazy.Compile(`\bmix +credo\b`)
	appsPath    = lazy.Compile(`apps_path: *"([^"]+)"`)
)

func elixir(s site) *toolchain {
	if !s.has("mix.exs") {
		return nil
	}
	t := &toolchain{
		stack: "elixir", install: install{in: s.folder, line: "mix deps.get"},
		tests: []command{s.guess("mix test", "mix.exs")}, suite: mixSuite, programs: mixPrograms,
	}
	if umbrella := appsPath.FindStringSubmatch(s.read("mix.exs")); umbrella != nil {
		t.includes = func(f *folder) bool { return f.parent.path == s.join(umbrella[1]) }
	}
	t.addTool(s, "mix format --check-formatted", mixFormat, s.first(".formatter.exs"))
	t.addTool(s, "mix credo", credo, s.first(".credo.exs"))
	return t
}
