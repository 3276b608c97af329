package cli_test

import (
	"os"
	"regexp"
	"testing"
)

func TestTheCommandsOfTheWalkThroughParse(t *testing.T) {
	page, err := os.ReadFile("../../docs/walkthrough.md")
	if err != nil {
		t.Fatal(err)
	}
	var calls [][]string
	// What is typed follows a prompt, or stands in a code span.
	for _, typed := range regexp.MustCompile("(?m)^\\$ (.+)|`(hub [^`]+)`").FindAllStringSubmatch(string(page), -1) {
		calls = append(calls, invocations(typed[1]+typed[2])...)
	}
	if len(calls) == 0 {
		t.Fatal("found no command on the page")
	}
	for _, words := range calls {
		if _, err := parse(words); err != nil {
			t.Errorf("%q: %v", words, err)
		}
	}
}
