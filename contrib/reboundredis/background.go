package reboundredis

import (
	"time"
	"weak"
)

// progress is what a round of background work leaves to do.
type progress uint8

const (
	idle     progress = iota
	busy              // another round is due at once
	finished          // the client is closed
)

// repeat works on its owner at each interval and each wake, for as long as something else holds
// that owner. This is why a store needs no Close.
func repeat[T any](owner *T, interval time.Duration, wake <-chan struct{}, work func(*T) progress) {
	held := weak.Make(owner)
	go func() {
		tick := time.NewTicker(interval)
		defer tick.Stop()
		for owner := held.Value(); owner != nil; owner = held.Value() {
			switch work(owner) {
			case finished:
				return
			case idle:
				select {
				case <-tick.C:
				case <-wake:
				}
			case busy:
			}
		}
	}()
}
