package detect

import (
	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	rubySuite    = lazy.Compile(`\brspec\b|\b(rails|rake) +(test|spec)\b`)
	rubyPrograms = lazy.Compile(`\b(bundle|ruby|rake|rails|rubocop)\b`)
	rubocop      = lazy.Compile(`\brubocop\b`)
	standardrb   = lazy.Compile(`\bstandardrb\b`)
)

func ruby(s site) *toolchain {
	if !s.has("Gemfile") {
		return nil
	}
	t := &toolchain{stack: "ruby", install: install{in: s.folder, line: "bundle install"}, suite: rubySuite, programs: rubyPrograms}
	if s.has("Gemfile.lock") {
		t.install.line = "BUNDLE_FROZEN=true bundle install"
	}
	specs := s.has(".rspec") || s.holds("spec", "*_spec.rb")
	if specs {
		t.tests = append(t.tests, s.guess("bundle exec rspec", "Gemfile"))
	}
	switch {
	case !s.holds("test", "*.rb"), specs && !s.holds("test", "*_test.rb"):
	case s.holds("bin", "rails"):
		t.tests = append(t.tests, s.guess("bundle exec rails test", "bin/rails"))
	case s.has("Rakefile"):
		t.tests = append(t.tests, s.guess("bundle exec rake test", "Rakefile"))
	}
	t.addTool(s, "bundle exec rubocop", rubocop, s.first(".rubocop.yml"))
	t.addTool(s, "bundle exec standardrb --no-fix", standardrb, s.first(".standard.yml"))
	return t
}
