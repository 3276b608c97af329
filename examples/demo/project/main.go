// Bill adds up the amounts on its command line.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bill:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("bill", flag.ExitOnError)
	if err := flags.Parse(args); err != nil {
		return err
	}
	var total Cents
	for _, arg := range flags.Args() {
		amount, err := Parse(arg)
		if err != nil {
			return err
		}
		total += amount
	}
	fmt.Fprintln(out, "total", total)
	return nil
}
