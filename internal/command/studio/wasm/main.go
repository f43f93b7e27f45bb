//go:build js && wasm

// Wasm is the studio's engine for the static site. It runs in a worker.
package main

import (
	"syscall/js"

	"github.com/rebound-go/rebound/internal/command/studio"
)

func main() {
	js.Global().Set("handle", js.FuncOf(func(_ js.Value, args []js.Value) any {
		return string(studio.Handle([]byte(args[0].String())))
	}))
	select {}
}
