package main

import (
	"io"
	"strings"
	"testing"
)

func wantOutput(t *testing.T, args, want string) {
	t.Helper()
	var out strings.Builder
	if err := run(strings.Fields(args), &out); err != nil || out.String() != want {
		t.Errorf("bill %s printed %q (%v), want %q", args, out.String(), err, want)
	}
}

func TestAmountsAreAddedUp(t *testing.T) {
	wantOutput(t, "12 0.5 7.05", "total 19.55\n")
}

func TestWhatIsNoAmountIsRefused(t *testing.T) {
	if err := run([]string{"1.005"}, io.Discard); err == nil {
		t.Error("1.005 was taken for an amount")
	}
}
