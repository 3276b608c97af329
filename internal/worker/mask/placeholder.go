package mask

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// documented matches the keys in the manuals of AWS, Stripe, GitHub, jwt.io, Supabase and Azurite.
	documented = regexp.MustCompile(`(?i:example)|_4eC39HqLyjWDarjt|_BQokikJOvBiI2HlW|_16C7e42F292c6912|_1B4a2e77838347a7|\.eyJzdWIiOiIxMjM0NTY3ODkw|\.eyJpc3MiOiJzdXBhYmFzZS1kZW1v|^Eby8vdM02xNOcqFl`)
	// word matches a short word, or words in camel case, and a number after it.
	word = regexp.MustCompile(`^([a-z]{0,14}|[A-Z]{0,14}|([A-Z]?[a-z]{2,})+)\d{0,4}$`)
	// stock matches the words that people build local passwords and placeholders from.
	stock = regexp.MustCompile(`(?i)pass(word|wd)?|secret|token|key|test(ing)?|dev(elopment)?|local(host)?|admin|root|user|postgres(ql)?|mysql|redis|mongo|minio|docker|` +
		`database|db|app|api|jwt|my|your|here|change|replace|me|this|not|for|only|super|insecure|default|dummy|fake|sample|placeholder|in.production|live|sk|[\W_]`)
	// plain matches a short word or two, or an address with no more than a host and words.
	plain = regexp.MustCompile(`^([a-z_.-]{0,15}|[A-Z_]{0,15}|https?://[a-z\d.:-]+(/[a-z_.-]{0,15}\d?)*)$`)
	// identifier matches the name of a host, or one with a version or a key's type in it. A passphrase has words alone.
	identifier = regexp.MustCompile(`^([a-z][a-z-]*(\.[a-z][a-z-]*)+(:\d+)?|[a-z-]+:\d+|([a-z]+[_.-])+(v\d+|rsa|ecdsa|ed25519)([_.-][a-z]+)*)$`)
)

// parts returns those of a value's parts that are not words.
func parts(value string) []string {
	return slices.DeleteFunc(strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), word.MatchString)
}

// isPlaceholder reports whether a value of a credential's shape is a documented example, or only words and filler.
func isPlaceholder(value string) bool {
	return documented.MatchString(value) || !slices.ContainsFunc(parts(value), func(part string) bool { return strings.Trim(part[min(4, len(part)-1):], "xX0") != "" })
}

// looksIssued reports whether a value is as random as a key that a service has issued.
func looksIssued(value string) bool {
	const least = 10
	return unforeseen(strings.Join(parts(value), "")) >= least
}

// isOrdinary reports whether honest work may well hold the value of a secret-looking variable, such as a local database's password.
func isOrdinary(value string) bool {
	const least = 5
	return documented.MatchString(value) || plain.MatchString(value) || identifier.MatchString(value) || unforeseen(stock.ReplaceAllString(value, "")) < least
}

// unforeseen counts the bytes that do not repeat the one before, count up from it, or end four that came before.
func unforeseen(value string) (count int) {
	seen := map[string]bool{}
	for i := range len(value) {
		recent := value[max(0, i-3) : i+1]
		if !seen[recent] && (i == 0 || value[i]-value[i-1] > 1) {
			count++
		}
		seen[recent] = true
	}
	return count
}

// entropy is Shannon's, in bits for each byte, as gitleaks' rules bound it.
func entropy(value string) (bits float64) {
	var counts [256]float64
	for i := range len(value) {
		counts[value[i]]++
	}
	for _, count := range counts {
		if share := count / float64(len(value)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
