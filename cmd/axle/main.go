// Command axle is the hub and its command line.
package main

import (
	"os"
	_ "time/tzdata" // for templates and CEL rules, where the system has no time zones

	"github.com/axle-hub/axle/internal/cli"
)

func main() { os.Exit(cli.Main()) }
