package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const budgetExamples = "an amount such as 20, $20, 20 usd or 2m tokens"

// ParseBudget reads dollars, written 20, $20 or 20 usd, or tokens, written 2m tokens. Zero means no limit.
func ParseBudget(text string) (*pb.Budget, error) {
	form := regexp.MustCompile(`^(\$?)(\d{1,15}(?:\.\d+)?|\.\d+) *(?:(usd)?|([kmb]?) *(tokens?))$`)
	match := form.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil || match[1] != "" && match[5] != "" {
		return nil, fmt.Errorf("a budget must be %s, not %q", budgetExamples, text)
	}
	amount, err := strconv.ParseFloat(match[2], 64)
	if match[5] == "" {
		return &pb.Budget{CostUsd: amount}, err
	}
	return &pb.Budget{Tokens: amount * map[string]float64{"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[4]]}, err
}

var budgetForm = form[*pb.Budget]{&jsonschema.Schema{
	Types: []string{"number", "string"}, Minimum: new(0.0), Examples: []any{20, "2m tokens"},
	Pattern: `^(\$?([0-9]+(\.[0-9]+)?|\.[0-9]+) *(usd|USD)?|([0-9]+(\.[0-9]+)?|\.[0-9]+) *[kmbKMB]? *[Tt]okens?)$`,
}, budget}

func budget(v value) (*pb.Budget, error) {
	limit, err := ParseBudget(v.node.Value)
	if err != nil {
		return nil, v.errorf("must be %s, not %s", budgetExamples, v.shown())
	}
	return limit, nil
}
