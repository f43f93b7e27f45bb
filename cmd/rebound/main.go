// Rebound runs commands under a policy, and shows what a policy will do.
package main

import (
	"os"

	"github.com/rebound-go/rebound/internal/command/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
