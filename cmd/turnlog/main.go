// Command turnlog runs coding agents unattended, and keeps a record that can be trusted.
package main

import (
	"os"

	"github.com/turnlog/turnlog/cmd/cli"
	"github.com/turnlog/turnlog/commands/runner/keeper"
)

func main() {
	keeper.MainIfInvoked()
	os.Exit(cli.Run(os.Args[1:], os.Stdout, os.Stderr))
}
