package sim

import (
	"math/rand/v2"
	"time"
)

// The streams of chance. Each part has its own, so that every policy meets the
// same arrivals.
const (
	arrivalStream = iota
	serverStream
	jitterStream
	abandonedStream
	thinningStream
)

// chance returns a stream whose draws follow one another.
func (t *trial) chance(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(t.Seed, stream)) }

// dice returns a stream whose draws depend on when they are made, and not on how many came before.
// So a call has the same luck with and without the faults, and the two runs differ only by what the faults did.
func (t *trial) dice(stream uint64) *rand.Rand {
	return rand.New(&timedSource{trial: t, key: t.chance(stream).Uint64(), seeded: -1})
}

type timedSource struct {
	trial  *trial
	key    uint64
	seeded time.Duration
	pcg    rand.PCG
}

func (s *timedSource) Uint64() uint64 {
	if now := s.trial.clock.Elapsed(); now != s.seeded {
		s.seeded = now
		s.pcg.Seed(s.key, uint64(now))
		s.pcg.Seed(s.pcg.Uint64(), s.pcg.Uint64()) // times that are close must not give draws that are alike
	}
	return s.pcg.Uint64()
}
