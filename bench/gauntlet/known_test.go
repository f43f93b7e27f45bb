package gauntlet

import "slices"

// A knownMiss is a rule that Rebound is known to break. With no ways, it holds in all.
type knownMiss struct {
	name, why  string
	situations []string
	policies   func(*policy) bool
	ways       []*way
}

func hasBreaker(p *policy) bool { return p.window > 0 }

var (
	servers = []*way{viaMiddleware, viaGRPCServer}
	dead    = []string{"dead, 1,000/s", "dead, 10/s", "dead, one a minute", "dead, 500 old streams"}
)

var knownMisses = []*knownMiss{
	{
		name: "rare calls", why: "The budget regains a retry every 10 s, so one call a minute to a dead service makes all its attempts.",
		situations: []string{"dead, one a minute"}, policies: func(p *policy) bool { return p == byDefault },
	},
	{
		name: "idle streams", why: "An HTTP stream that passes TIMEOUT's idle limit is a failure, so several at once open the breaker.",
		situations: []string{"quiet streams"}, policies: hasBreaker, ways: []*way{viaHTTP1, viaHTTP2},
	},
	{
		name: "young breaker", why: "Three of a new key's first five calls can fail by chance. With no RETRY, nothing makes up for the refusals.",
		situations: []string{"20% fail, 50 new keys"}, policies: func(p *policy) bool { return hasBreaker(p) && !p.repeats },
	},
	{
		name: "racing batch", why: "Refusals take no time, so a batch that never waits runs through an open breaker to its end.",
		situations: []string{"a batch, down 1s"}, policies: func(p *policy) bool { return hasBreaker(p) && (!p.repeats || p.name == "ex-failsafe") },
	},
	{
		name: "unseen hang", why: "A client's leaving is no failure, so a server's breaker needs a time limit to see a hang.",
		situations: []string{"hung, 1,000/s", "hung, one a minute", "hung, 500 old streams"}, ways: servers,
		policies: func(p *policy) bool { return hasBreaker(p) && p.timeout == 0 },
	},
	{
		name: "few clients", why: "With up to 8 clients, only each one's own breaker opens, after a window of its own calls.",
		situations: []string{"dead, 5 clients"}, policies: hasBreaker, ways: servers,
	},
	{
		name: "first client", why: "One client's failure never counts against a server, so a breaker of 6 in 6 opens at the seventh.",
		situations: dead, policies: func(p *policy) bool { return p.name == "ex-gobreaker" }, ways: servers,
	},
}

func knownMissOf(c cell) *knownMiss {
	for _, k := range knownMisses {
		if slices.Contains(k.situations, c.situation) && k.policies(c.policy) && (k.ways == nil || slices.Contains(k.ways, c.way)) {
			return k
		}
	}
	return nil
}
