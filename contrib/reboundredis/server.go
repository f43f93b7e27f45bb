package reboundredis

import (
	_ "embed"
	"errors"
)

//go:embed server.lua
var serverSource string

// A condition is what server.lua found wrong with a server that still answers.
type condition int64

const (
	serverFull condition = 1 << iota
	timeRefused
)

var errMalformed = errors.New("the server's answer is malformed")

// overdraftKey is the first key of every script.
func overdraftKey(prefix string) string { return prefix + "overdraft" }

// number reads an item of a script's reply.
func number(item any) int64 {
	n, _ := item.(int64)
	return n
}
