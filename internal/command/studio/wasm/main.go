//go:build js && wasm

// Wasm is the studio's engine for the static site. It runs in a worker.
package main

import (
	"context"
	"syscall/js"

	"github.com/rebound-go/rebound/internal/command/studio"
)

func main() {
	js.Global().Set("handle", js.FuncOf(func(_ js.Value, args []js.Value) any {
		// Nothing can reach a worker that is busy, so the page stops a run by ending the worker.
		return string(studio.Handle(context.Background(), []byte(args[0].String()), func(done float64) { args[1].Invoke(done) }))
	}))
	select {}
}
