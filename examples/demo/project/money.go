package main

import (
	"fmt"
	"regexp"
	"strconv"
)

// Cents is an amount of money.
type Cents int64

var amountPattern = regexp.MustCompile(`^(\d{1,9})(?:\.(\d\d?))?$`)

// Parse reads an amount such as "12" or "12.50".
func Parse(text string) (Cents, error) {
	parts := amountPattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not an amount: write it as 12 or 12.50", text)
	}
	cents, err := strconv.ParseInt(parts[1]+(parts[2] + "00")[:2], 10, 64)
	return Cents(cents), err
}

// String writes the amount with two decimals.
func (c Cents) String() string { return fmt.Sprintf("%d.%02d", c/100, c%100) }
