package detect

import (
	"encoding/json"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	phpSuite    = lazy.Compile(`\b(phpunit|paratest|pest)\b|\b(artisan|composer( +run(-script)?)?) +test(\s|$)`)
	phpPrograms = lazy.Compile(`\b(php|composer|vendor/bin)\b`)
	pint        = lazy.Compile(`\bpint\b`)
	phpCSFixer  = lazy.Compile(`\bphp-cs-fixer\b`)
	phpcs       = lazy.Compile(`\bphpcs\b`)
	phpstan     = lazy.Compile(`\bphpstan\b`)
)

func php(s site) *toolchain {
	if !s.has("composer.json") {
		return nil
	}
	t := &toolchain{stack: "php", install: install{in: s.folder, line: "composer install --no-interaction"}, suite: phpSuite, programs: phpPrograms}
	if s.has("artisan") && s.has(".env.example") {
		// Laravel answers no request without a key, not even a test's.
		t.install.line += " && (test -e .env || (cp .env.example .env && php artisan key:generate))"
	}
	script, settings := s.tasks.command(taskID{byComposer, "test"}), s.first("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
	switch {
	case script.line != "":
		t.tests = []command{script}
	case settings == "":
	case s.has("artisan"):
		t.tests = []command{s.guess("php artisan test", "artisan")}
	case s.mentioning(`"pestphp/pest"`, "composer.json") != "":
		t.tests = []command{s.guess("vendor/bin/pest", settings)}
	default:
		t.tests = []command{s.guess("vendor/bin/phpunit", settings)}
	}
	t.addTool(s, "vendor/bin/pint --test", pint, s.first("pint.json"))
	t.addTool(s, "vendor/bin/php-cs-fixer fix --dry-run --diff", phpCSFixer, s.first(".php-cs-fixer*.php"))
	t.addTool(s, "vendor/bin/phpcs", phpcs, s.first("phpcs.xml*", ".phpcs.xml*"))
	t.addTool(s, "vendor/bin/phpstan analyse", phpstan, s.first("phpstan.neon*", "phpstan.dist.neon"))
	return t
}

func (all tasks) addComposerScripts(f *folder) {
	var manifest struct{ Scripts map[string]any }
	if !f.has("composer.json") || json.Unmarshal([]byte(f.read("composer.json")), &manifest) != nil {
		return
	}
	for name, script := range manifest.Scripts {
		t := task{line: "composer " + name, source: f.join("composer.json")}
		steps, ok := script.([]any)
		if !ok {
			steps = []any{script}
		}
		for _, step := range steps {
			line, _ := step.(string)
			if called, ok := strings.CutPrefix(line, "@"); ok {
				called, _, _ = strings.Cut(called, " ")
				t.calls = append(t.calls, called)
			}
			t.body += line + "\n"
		}
		all[taskID{byComposer, name}] = t
	}
}
