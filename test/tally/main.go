// Command tally reads `go test -json` and reports it briefly: progress, what failed, what was skipped and why.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	strict := flag.Bool("strict", false, fmt.Sprintf("count a skip as a failure, unless its reason has the words %q", excuse))
	flag.Parse()
	if !report(os.Stdin, os.Stdout, *strict) {
		os.Exit(1)
	}
}
