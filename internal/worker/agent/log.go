package agent

import (
	"fmt"
	"strings"
	"unicode"
)

// How much is shown of what the model says, of what a tool answers, and as an activity.
const (
	maxLogged     = 8 << 10
	maxToolOutput = 1 << 10
	maxActivity   = 120
)

func (a *attempt) log(text string) {
	if text = strings.TrimRightFunc(text, unicode.IsSpace); text != "" {
		fmt.Fprintln(a.Log, clip(text, maxLogged))
	}
}

// announce shows what the agent does next.
func (a *attempt) announce(action string) {
	a.log("> " + action)
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	a.Activity(strings.Join(strings.FieldsFunc(clip(validText(action), maxActivity), blank), " "))
}

func (a *attempt) announceRetry(why string, nth int) {
	a.announce(fmt.Sprintf("the model call failed (%s), retry %d", why, nth))
}

// logOutput shows the start of what a tool answered.
func (a *attempt) logOutput(text string, isError bool) {
	if isError {
		text = "error: " + text
	}
	a.log("  " + strings.ReplaceAll(clip(text, maxToolOutput), "\n", "\n  "))
}
