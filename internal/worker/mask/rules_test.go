package mask

import (
	"slices"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

// A new version of gitleaks must still be read as this one is.
func TestEveryRuleCanBeUsed(t *testing.T) {
	for _, filed := range keywords().filed {
		for _, k := range filed {
			k.rule.compiled()
			expect.Equal(t, k.text, strings.ToLower(k.text))
		}
	}
	rules := gitleaksRules()
	for id, needsName := range map[string]bool{"datadog-access-token": true, "stripe-access-token": false} {
		r := rules[slices.IndexFunc(rules, func(r rule) bool { return r.ID == id })]
		expect.Equal(t, r.needsName, needsName)
		expect.Equal(t, strings.HasSuffix(r.Regex, `(?:\W|$)`), true)
	}
}

func BenchmarkReadingTheRules(b *testing.B) {
	for b.Loop() {
		gitleaksRules()
	}
}

func TestANameIsOrdinaryAndAPassphraseIsNot(t *testing.T) {
	for value, want := range map[string]bool{
		"auth-service.internal:8443": true, "build-cache-v2-linux": true, "id_ed25519_github": true, "purple-walrus-quietly-juggles": false,
	} {
		if isOrdinary(value) != want {
			t.Errorf("%s: ordinary is not %t", value, want)
		}
	}
}
