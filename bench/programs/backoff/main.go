// Backoff runs its arguments as a command, up to three times. It is the least that could stand in for rebound run.
package main

import (
	"context"
	"log"
	"os"
	"os/exec"

	"github.com/cenkalti/backoff/v5"
)

func main() {
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
		cmd := exec.Command(os.Args[1], os.Args[2:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return struct{}{}, cmd.Run()
	}, backoff.WithMaxTries(3))
	if err != nil {
		log.Fatal(err)
	}
}
