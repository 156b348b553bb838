// Command axle is the hub and its command line.
package main

import (
	"os"

	"github.com/axle-hub/axle/internal/cli"
)

func main() { os.Exit(cli.Main()) }
