package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// rule describes one shape of credential. The fields are those of gitleaks' configuration.
type rule struct {
	ID string
	// Regex matches within a line. Its first long group, or else all that it matches, is the credential.
	Regex string
	// Keywords are in lower case. Regex is compiled and tried only near one.
	Keywords []string
	Entropy  float64
	// Path limits the rule to some files.
	Path       string
	Allowlists []struct{ Regexes []string }

	// needsName is set where the value has no shape of its own, and so counts only under a name that says that it is secret.
	needsName bool
	// onlyHides is set where honest code has the same shape.
	onlyHides bool
	compiled  func() (pattern *regexp.Regexp, allowed []*regexp.Regexp)
}

// ownRules add what gitleaks lacks, and take the commonest keys at any length, since agents cut what they print.
var ownRules = []rule{
	{
		Regex:    `\b(?:sk-|[sr]k_(?:live|test)_|gh[opsur]_|github_pat_|glpat-|xox[abprs]-|GOCSPX-|ya29\.|dckr_pat_|sb_secret_)[\w-]*[A-Z\d][\w-]{15,}`,
		Keywords: strings.Fields("sk- k_live_ k_test_ gho_ ghp_ ghs_ ghu_ ghr_ github_pat_ glpat- xox gocspx- ya29. dckr_pat_ sb_secret_"),
	},
	{Regex: `\b(?:(?:npm_|hf_|gsk_|xai-|sbp_|whsec_)[A-Za-z\d]{24,}|AIza[\w-]{24,}|AKIA[A-Z\d]{16,})`, Keywords: strings.Fields("npm_ hf_ gsk_ xai- sbp_ whsec_ aiza akia")},
	// A JWT with no real signature is a test's.
	{Regex: `\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{22,}`, Keywords: []string{"eyj"}},
	{Regex: `\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+`, Keywords: []string{"eyj"}, onlyHides: true},
	{Regex: hubTokenPattern, Keywords: []string{"felloe:"}},
	{Regex: `(?i)(?:secret_?access_?key|aws_?secret_?key|aws_?session_?token|AccountKey)["']?[ \t]*[=:][ \t]*["']?([a-z\d/+]{40,}=*)`, Keywords: strings.Fields("secret_access secretaccess aws_se awsse accountkey")},
	// A host with no dot, or no letters after its last, is a container or this machine.
	{Regex: `://[^\s:/@"']*:([^\s/@"'$<{%][^\s/@"'(){}]{11,})@[\w.-]+\.[A-Za-z]{2,}`, Keywords: []string{"://"}},
	{Regex: `(?i)authorization["']?[ \t]*[=:][ \t]*["']?(?:bearer|basic|token) ([\w+/.~=-]{20,})`, Keywords: []string{"authorization"}, onlyHides: true},
}

// unfit names the rules of gitleaks that fire on honest code, find what is public, or have a counterpart here.
var unfit = regexp.MustCompile(`^(generic-api-key|curl-.*|twilio-api-key|hashicorp-tf-password|private-key|jwt)$|-(id|pub-key|public-key|pub-api-key|browser-api-token)$`)

// weakKeywords bring in the halves of some rules that match a method call, a commit's name or base64.
var weakKeywords = []string{"s.", "sourcegraph", "eaaa"}

const (
	// gitleaksAssignment is in each rule that goes by a variable's name.
	gitleaksAssignment = `(?:=|>|:{1,3}=|`
	// gitleaksEnd is what may follow a key in source code. In prose, any punctuation may.
	gitleaksEnd = `(?:[\x60'"\s;]|\\[nr]|$)`
)

type keyword struct {
	text string
	rule *rule
}

// keywordIndex files the keywords under their first two bytes.
type keywordIndex struct {
	starts [1 << 16]bool
	filed  map[uint16][]keyword
}

var keywords = sync.OnceValue(func() *keywordIndex {
	index := &keywordIndex{filed: map[uint16][]keyword{}}
	for _, r := range slices.Concat(ownRules, gitleaksRules()) {
		r.compiled = sync.OnceValues(func() (_ *regexp.Regexp, allowed []*regexp.Regexp) {
			for _, list := range r.Allowlists {
				for _, expression := range list.Regexes {
					allowed = append(allowed, regexp.MustCompile(expression))
				}
			}
			return regexp.MustCompile(r.Regex), allowed
		})
		for _, text := range r.Keywords {
			if start := pair(text[0], text[1]); !slices.Contains(weakKeywords, text) {
				index.starts[start], index.filed[start] = true, append(index.filed[start], keyword{text, &r})
			}
		}
	}
	return index
})

// gitleaksRules reads the default rules. Gitleaks' own loader would compile them all at once.
func gitleaksRules() []rule {
	var config struct{ Rules []rule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(err) // The text is built in, and a test reads it.
	}
	rules := slices.DeleteFunc(config.Rules, func(r rule) bool { return r.Path != "" || unfit.MatchString(r.ID) })
	for i := range rules {
		r := &rules[i]
		r.Regex, r.needsName = strings.ReplaceAll(r.Regex, gitleaksEnd, `(?:\W|$)`), strings.Contains(r.Regex, gitleaksAssignment)
	}
	return rules
}
