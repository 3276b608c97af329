package detect

import (
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	cargoSuite = lazy.Compile(`\bcargo +(\+\S+ +)?(test|nextest)\b`)
	rustfmt    = lazy.Compile(`\bcargo +(\+\S+ +)?fmt\b|\brustfmt\b`)
	clippy     = lazy.Compile(`\bclippy\b`)
	// plainClippy matches a whole command that is safe to repeat: flags, and no shell or workflow syntax.
	plainClippy  = lazy.Compile(`(?m)\bcargo clippy( +(--(workspace|all|all-targets|all-features|tests|locked|no-deps))?)*( +--( +[\w:=-]+)+)?$`)
	denyWarnings = lazy.Compile(`(-D *|--deny[ =])warnings`)
	cargoExclude = lazy.Compile(`(?m)^exclude *= *\[[^]]*`)
)

func rust(s site) *toolchain {
	if !s.has("Cargo.toml") {
		return nil
	}
	t, scope := &toolchain{stack: "rust", suite: cargoSuite}, ""
	if _, workspace, ok := strings.Cut(s.read("Cargo.toml"), "[workspace"); ok {
		scope = " --workspace"
		excluded := cargoExclude.FindString(workspace)
		// Cargo refuses a package in a workspace's folder that is no member, unless it is set apart in one of these ways.
		t.includes = func(f *folder) bool {
			for part := f; part != s.folder; part = part.parent {
				if strings.Contains(excluded, `"`+part.pathFrom(s.folder)+`"`) || part.mentioning("[workspace", "Cargo.toml") != "" {
					return false
				}
			}
			return true
		}
	}
	t.tests = []command{s.guess("cargo test"+scope, "Cargo.toml")}
	t.addTool(s, "cargo fmt --all --check", rustfmt, s.first("rustfmt.toml", ".rustfmt.toml"))

	lint := "cargo clippy" + scope
	if _, line := s.ci.find(plainClippy); line != "" {
		lint = strings.TrimSpace(line)
	}
	if file, _ := s.ci.find(denyWarnings); file != "" && !strings.Contains(lint, " -- ") {
		lint += " -- -D warnings"
	}
	settings := s.first("clippy.toml", ".clippy.toml")
	if settings == "" {
		settings = s.mentioning("lints.clippy", "Cargo.toml")
	}
	t.addTool(s, lint, clippy, settings)
	return t
}
