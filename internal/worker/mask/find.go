package mask

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const hubTokenPattern = `felloe:[^/\s]+/[\da-f]{64}/(\w+)`

var (
	// secretName matches names in upper case.
	secretName = regexp.MustCompile(`SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|(TOKEN|KEY|AUTHORIZATION|COOKIE)S?($|[^A-Z])|` +
		`(^|[^A-Z])(PASS|PAT|AUTH|SALT|SIG|SIGNATURE)($|[^A-Z])|[^A-Z]PWD$`)
	// aboutSecret matches the name of a setting that only describes a secret.
	aboutSecret = regexp.MustCompile(`[^A-Z](FILE|PATH|DIR|SOCK|NAME|USER|USERNAME|EMAIL|HOST|DOMAIN|ENDPOINT|TYPE|METHOD|PROVIDER|HELPER|HEADER_NAME|` +
		`BACKEND|PREFIX|ISSUER|AUDIENCE|MODE|ALGORITHM|SCOPES?|REGION)$|` +
		`(AUTH|TOKEN|RESET|CALLBACK|REDIRECT|ISSUER).UR[LI]$|^GIT_CONFIG_KEY_|PUBLIC.?KEY`)
	// harmless matches a number, a path, a local address or a stock word, which ordinary output is full of.
	harmless = regexp.MustCompile(`^(\d{1,11}|[~.]*/([a-z\d_/-]*|\S*\.\S*)|\$\{?\w+\}?|https?://(localhost|127\.0\.0\.1)\b\S*|` +
		`(?i:password|postgres|changeme|disabled|required|optional|undefined|localhost|development|production|placeholder))$`)
	hubToken   = regexp.MustCompile(hubTokenPattern)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)-----END`)
	address    = regexp.MustCompile(`[A-Za-z][\w+.-]*://[^\s"'<>]+`)
	// The two ways in which .env, INI, YAML, TOML and JSON files set a value.
	quotedSetting = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)')`)
	bareSetting   = regexp.MustCompile(`(?m)^(?:[^=\n]*?[\s:])?([\w.-]+)[ \t]*(?:=|:[ \t])[ \t]*([^\s"'#].*?)(?:[ \t]+#.*)?\r?$`)
)

// InEnviron returns the secret-looking values among variables of the form NAME=value.
func InEnviron(environ []string) []string {
	var secrets []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		secrets = append(secrets, InSetting(name, value)...)
	}
	return secrets
}

// InSetting returns a value if its name says that it is secret, and the parts of it that look so.
func InSetting(name, value string) []string {
	// The rest of a hub's token is its address, which messages must be able to name.
	if hubToken.MatchString(value) {
		return recognised(value)
	}
	return append(byName(name, value), recognised(value)...)
}

// InFile returns the secret-looking values in a file of settings or keys.
func InFile(name, content string) []string {
	secrets := recognised(content)
	if words := strings.Fields(content); len(words) == 1 && !strings.Contains(strings.TrimRight(words[0], "="), "=") {
		secrets = append(secrets, InSetting(name, words[0])...)
	}
	for _, match := range slices.Concat(quotedSetting.FindAllStringSubmatch(content, -1), bareSetting.FindAllStringSubmatch(content, -1)) {
		secrets = append(secrets, InSetting(match[1], cmp.Or(match[2:]...))...)
	}
	return secrets
}

func byName(name, value string) []string {
	name, value = strings.ToUpper(name), strings.TrimSpace(value)
	if !secretName.MatchString(name) || aboutSecret.MatchString(name) || harmless.MatchString(value) {
		return nil
	}
	return []string{value}
}

// recognised returns the parts of a text that are secret whatever they are called.
func recognised(text string) []string {
	var secrets []string
	for _, found := range shapes([]byte(text)) {
		secrets = append(secrets, text[found.start:found.end])
	}
	for _, match := range slices.Concat(hubToken.FindAllStringSubmatch(text, -1), privateKey.FindAllStringSubmatch(text, -1)) {
		secrets = append(secrets, match[1])
	}
	for _, written := range address.FindAllString(text, -1) {
		target, err := url.Parse(written)
		if err != nil {
			continue
		}
		if password, given := target.User.Password(); given {
			secrets = append(secrets, byName("password", password)...)
		}
		for name, values := range target.Query() {
			secrets = append(secrets, byName(name, values[0])...)
		}
	}
	return secrets
}
