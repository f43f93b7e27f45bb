package gauntlet

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	ms = time.Millisecond

	latency     = 20 * ms // of an ordinary call
	failLatency = 2 * ms  // failures finish first
	onset       = 2 * time.Second
	maxKeys     = 200 // a policy's cap in a keyed situation, so that one can pass it quickly
)

// A kind says what a situation demands of a policy.
type kind uint8

const (
	healthy kind = iota // it loses no call that succeeds without it
	lossy               // it loses no more calls in all than are lost without it
	brief               // calls flow again soon after the trouble
	down                // it protects the service
)

// A situation is some traffic, and how a service treats it.
type situation struct {
	name  string
	kind  kind
	calls []call
	// answer decides an attempt's fate. Nil means that all are served.
	answer   func(attempt) fate
	from, to time.Duration // the trouble
	wire     wireEvent     // what happens to the connections then

	patience time.Duration // the deadline of each call but a stream; a minute by default
	workers  int           // if set, so many make the calls in turn, each as soon as its last has ended
	clients  int           // how many take turns to call a server; a thousand by default
	keyed    bool          // each call is for the host, or from the client, that its key numbers
	sockets  bool          // it runs on loopback TCP, in real time
	quick    reach
}

// A reach is how far the quick form takes a situation.
type reach uint8

const (
	everyWay reach = iota
	clientWays
	doAlone
	fullOnly
)

func (r reach) includes(w *way) bool {
	return r == everyWay || r == clientWays && !w.server || r == doAlone && w == viaDo
}

// A call is one thing that a caller wants done.
type call struct {
	at     time.Duration
	shape  shape
	pieces int           // of an upload or a stream
	takes  time.Duration // for each piece
	key    int
}

func (c call) length() time.Duration { return time.Duration(max(c.pieces, 1)) * c.takes }

type shape uint8

const (
	read shape = iota
	write
	upload
	stream
)

// An attempt is a call's arrival at the service.
type attempt struct {
	call
	id, number int
	now        time.Duration
	inSecond   int // how many have arrived in this second of the clock, itself included
}

type fate uint8

const (
	served    fate = iota
	failed         // a 503, or UNAVAILABLE
	throttled      // a 429 or RESOURCE_EXHAUSTED, which asks for a second's wait
	hung           // no answer, ever
)

type wireEvent uint8

const (
	noEvent  wireEvent = iota
	recycled           // the server keeps ending connections gracefully
	silenced           // the open connections lose all that is sent, and new ones work
	severed            // the open connections are closed, and new ones are refused until the trouble ends
)

// steady returns calls like the given one, evenly spaced from its time until the end.
func steady(like call, gap, end time.Duration) (calls []call) {
	for ; like.at < end; like.at += gap {
		calls = append(calls, like)
	}
	return calls
}

func reads(gap, end time.Duration) []call { return steady(call{takes: latency}, gap, end) }

// with adds n calls like the given one.
func with(calls []call, n int, like call) []call {
	for range n {
		calls = append(calls, like)
	}
	return calls
}

func each(calls []call, change func(int, *call)) []call {
	for i := range calls {
		change(i, &calls[i])
	}
	return calls
}

// chance is a number from 0 to 1 that is the same in every run.
func chance(id, number int) float64 {
	return rand.New(rand.NewPCG(uint64(id), uint64(number))).Float64()
}

func when(condition bool, f fate) fate {
	if condition {
		return f
	}
	return served
}

func situations() []situation {
	all := append(healthySituations(), lossySituations()...)
	all = append(all, briefSituations()...)
	return append(all, downSituations()...)
}

func healthySituations() []situation {
	bursts := each(reads(10*ms, 4*time.Second), func(_ int, c *call) { c.at = c.at.Truncate(2 * time.Second) })
	longTail := each(reads(20*ms, 10*time.Second), func(i int, c *call) {
		if chance(i, 0) < 0.05 {
			c.takes = 1500 * ms
		}
	})
	beside := func(like call) []call { return with(reads(250*ms, like.length()+3*time.Second), 10, like) }
	first := func(like call) []call {
		return with(steady(call{at: 3 * time.Second, takes: latency}, 250*ms, like.length()+3*time.Second), 10, like)
	}
	return []situation{
		{name: "one call a minute", calls: reads(time.Minute, 30*time.Minute)},
		{name: "1,000/s", calls: reads(ms, time.Second), quick: fullOnly},
		{name: "bursts of 200", calls: bursts, quick: doAlone},
		{name: "one client, 50/s", calls: reads(20*ms, 2*time.Second), clients: 1},
		{name: "5% take 1.5 s", calls: longTail, quick: doAlone},
		{name: "120/s, 1 s deadlines", calls: steady(call{takes: 50 * ms}, time.Second/120, 10*time.Second), patience: time.Second, quick: doAlone},
		{name: "a batch, 8 workers", calls: with(nil, 400, call{takes: latency}), workers: 8, quick: fullOnly},
		{name: "cold start, 1% fail first", calls: with(nil, 1000, call{takes: 100 * ms}), quick: doAlone,
			answer: func(a attempt) fate { return when(a.id%100 == 0 && a.number == 1, failed) }},
		{name: "a failure, then a day's rest", calls: append(reads(1, 1), steady(call{at: 24 * time.Hour, takes: latency}, time.Second, 24*time.Hour+10*time.Second)...),
			answer: func(a attempt) fate { return when(a.id == 0, failed) }},
		{name: "slow uploads", calls: first(call{shape: upload, pieces: 20, takes: 700 * ms})},
		{name: "long streams", calls: beside(call{shape: stream, pieces: 15, takes: time.Second})},
		{name: "quiet streams", calls: first(call{shape: stream, pieces: 1, takes: 15 * time.Second})},
		{name: "five times too many keys", keyed: true, quick: doAlone, calls: each(reads(10*ms, 5*maxKeys*10*ms), func(i int, c *call) { c.key = i })},
		{name: "one key of 5 is dead", keyed: true, calls: each(reads(20*ms, 3*time.Second), func(i int, c *call) { c.key = i % 5 }),
			answer: func(a attempt) fate { return when(a.key == 0, failed) }},
		{name: "connections recycled, writes", calls: with(nil, 400, call{shape: write, takes: ms}), workers: 16, wire: recycled, sockets: true},
	}
}

func lossySituations() (all []situation) {
	for _, percent := range []int{1, 5, 20} {
		all = append(all, situation{name: fmt.Sprintf("%d%% fail", percent), calls: reads(20*ms, 12*time.Second), quick: fullOnly,
			answer: func(a attempt) fate {
				return when(a.now >= onset && chance(a.id, a.number) < float64(percent)/100, failed)
			}})
	}
	all[len(all)-1].quick = doAlone
	batch := func(length time.Duration, quick reach) situation {
		s := outage("a batch, down "+length.String(), failed, length, 0)
		s.calls, s.workers, s.quick = with(nil, 1000, call{takes: latency}), 1, quick
		return s
	}
	all = append(all,
		situation{name: "20% fail, 50 new keys", keyed: true, quick: fullOnly,
			calls:  each(reads(5*ms, 5*time.Second), func(i int, c *call) { c.key = i % 50 }),
			answer: func(a attempt) fate { return when(chance(a.id, a.number) < 0.2, failed) }},
		situation{name: "rolling deploy of 4", calls: reads(20*ms, 14*time.Second), quick: doAlone,
			answer: func(a attempt) fate { // each replica is down for two seconds in its turn
				replica := time.Duration(chance(a.id, a.number) * 4)
				since := a.now - onset - replica*3*time.Second
				return when(since >= 0 && since < 2*time.Second, failed)
			}},
		situation{name: "50/s on a quota of 40", calls: reads(20*ms, 10*time.Second), quick: fullOnly,
			answer: func(a attempt) fate { return when(a.inSecond > 40, throttled) }},
		batch(time.Second, fullOnly), batch(10*time.Second, doAlone))
	for i := range all {
		all[i].kind = lossy
	}
	return all
}

// outage is brief trouble after a healthy start, with enough traffic after it to see a slow recovery.
func outage(name string, f fate, length, gap time.Duration) situation {
	s := situation{name: name, kind: brief, from: onset, to: onset + length}
	s.answer = func(a attempt) fate { return when(a.now >= onset && a.now < onset+length, f) }
	if gap > 0 {
		s.calls = reads(gap, s.to+max(length, time.Second)+3*time.Second)
	}
	return s
}

func (s situation) within(r reach) situation {
	s.quick = r
	return s
}

func briefSituations() []situation {
	blip := func(length time.Duration) situation { return outage("down "+length.String(), failed, length, 10*ms) }
	busy := situation{name: "down 100ms, 1,000/s", kind: brief, from: 200 * ms, to: 300 * ms, calls: reads(ms, 1600*ms),
		answer: func(a attempt) fate { return when(a.now >= 200*ms && a.now < 300*ms, failed) }}
	proxied := outage("down 1s, one client", failed, time.Second, 40*ms)
	proxied.clients = 1
	handful := outage("down 3s, 5 clients", failed, 3*time.Second, 20*ms)
	handful.clients = 5
	crowd := outage("down 50ms, 200 start", failed, 50*ms, 20*ms)
	crowd.calls = with(crowd.calls, 200, call{at: onset, takes: latency})
	cold := situation{name: "down 1s at a cold start", kind: brief, to: time.Second, calls: reads(40*ms, 5*time.Second),
		answer: func(a attempt) fate { return when(a.now < time.Second, failed) }}
	silent := situation{name: "connections go silent", kind: brief, from: onset + 30*ms, to: onset + 30*ms, wire: silenced,
		calls: reads(100*ms, 12*time.Second), patience: 20 * time.Second}
	restart := situation{name: "a restart of 1s", kind: brief, from: onset, to: onset + time.Second, wire: severed, calls: reads(40*ms, 6*time.Second)}
	stall := func(length time.Duration) situation {
		s := outage("hung "+length.String(), hung, length, 20*ms)
		s.calls, s.patience = reads(20*ms, s.to+length+11*time.Second), 10*time.Second
		return s
	}
	return []situation{
		blip(50 * ms).within(fullOnly), blip(300 * ms).within(fullOnly), blip(time.Second).within(doAlone),
		blip(1600 * ms).within(doAlone), blip(3600 * ms).within(fullOnly), blip(5 * time.Second).within(fullOnly),
		busy.within(fullOnly),
		outage("down 5s, 2/s", failed, 5*time.Second, 500*ms),
		proxied, handful.within(fullOnly), crowd.within(doAlone), cold,
		outage("throttled 1s", throttled, time.Second, 40*ms),
		stall(time.Second).within(doAlone), stall(5 * time.Second).within(fullOnly),
		silent, restart,
	}
}

func downSituations() []situation {
	lasting := func(name string, f fate, from time.Duration, calls []call) situation {
		return situation{name: name, kind: down, from: from, to: 1<<63 - 1, calls: calls, patience: 4 * time.Second,
			answer: func(a attempt) fate { return when(a.now >= from, f) }}
	}
	const history = 100 * time.Minute
	// The streams have begun to answer when the trouble starts, and outlast the other calls.
	streams := func(end time.Duration) []call {
		return with(steady(call{at: 100 * ms, takes: latency}, 10*ms, end), 500, call{shape: stream, pieces: 10, takes: 900 * ms})
	}
	handful := lasting("dead, 5 clients", failed, 5*time.Second, reads(10*ms, 12*time.Second))
	handful.clients = 5
	return []situation{
		lasting("dead, 1,000/s", failed, 200*ms, reads(ms, 1200*ms)).within(doAlone),
		lasting("dead, 10/s", failed, 10*time.Second, reads(100*ms, 110*time.Second)).within(fullOnly),
		handful.within(fullOnly),
		lasting("dead, one a minute", failed, history, reads(time.Minute, history+110*time.Minute)),
		lasting("dead, 500 old streams", failed, time.Second, streams(8*time.Second)).within(clientWays),
		lasting("hung, 1,000/s", hung, 200*ms, reads(ms, 4500*ms)).within(doAlone),
		lasting("hung, one a minute", hung, history, reads(time.Minute, history+110*time.Minute)).within(doAlone),
		lasting("hung, 500 old streams", hung, time.Second, streams(7*time.Second)).within(doAlone),
	}
}
