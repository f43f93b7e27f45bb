package adaptive

import (
	"math"
	"testing"
	"time"
)

// base is what a call costs in these tests when it does not queue. Costs below are in bases, and rates in calls a base.
const base = float64(10 * time.Millisecond)

func near(got, want float64) bool { return math.Abs(got-want) <= 0.005*math.Abs(want) }

// seen returns a full round that pressed against the limit, unless changes say otherwise.
func seen(inFlight, cost float64, changes ...func(*reading)) reading {
	m := reading{
		now: int64(time.Hour), inFlight: inFlight, cost: cost * base, stay: cost * base, rate: inFlight / cost / base,
		noise: 0.05, spread: 1, turns: 10, pressed: true, brief: true, full: true,
	}
	for _, change := range changes {
		change(&m)
	}
	return m
}

func loose(m *reading)                      { m.pressed = false }
func short(m *reading)                      { m.full, m.turns = false, 3 }
func noisy(noise float64) func(*reading)    { return func(m *reading) { m.noise = noise } }
func left(share float64) func(*reading)     { return func(m *reading) { m.abandoned = share } }
func lasting(turns float64) func(*reading)  { return func(m *reading) { m.turns = turns } }
func later(by time.Duration) func(*reading) { return func(m *reading) { m.now += int64(by) } }
func varied(spread float64) func(*reading)  { return func(m *reading) { m.spread = spread } }
func unanswered(m *reading)                 { m.rate, m.cost, m.abandoned = 0, math.Inf(1), 1 }
func baseless(s *search)                    { s.base, s.calmBase, s.sureBase, s.usual = 0, 0, 0, 0 }
func smallClient(s *search)                 { s.usual = 2 / base }
func atItsMin(s *search)                    { s.bounds.Min = s.slots() }
func outgrown(s *search)                    { s.calmBase, s.sureBase = base/2, base/2 }

// in returns a search that knows its base, and usually has 50 calls in flight.
func in(p phase, limit float64, changes ...func(*search)) search {
	s := search{phase: p, limit: limit, base: base, baseDoubt: 0.01, calmBase: base, sureBase: base, usual: 50 / base, answered: true}
	for _, change := range changes {
		change(&s)
	}
	return s
}

// A next is where a round leaves a search. The zero value means that the round goes on.
type next struct {
	phase phase
	limit int
	base  float64
}

type moves map[string]struct {
	search  search
	reading reading
	want    next
}

func (cases moves) check(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var got next
			if s := &c.search; s.next(&c.reading) {
				got = next{s.phase, s.slots(), s.base / base}
			}
			if got.phase != c.want.phase || got.limit != c.want.limit || !near(got.base, c.want.base) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestACalmSearchLearnsItsBaseAndActsOnlyOnPressure(t *testing.T) {
	knownKnee := func(s *search) { s.steady = 40 / base }
	moves{
		"the first full round gives the base":       {in(calm, 0, baseless), seen(15, 3, loose), next{calm, 32, 3}},
		"a short one does not":                      {in(calm, 0, baseless), seen(15, 3, loose, short), next{}},
		"the limit keeps twice the usual calls":     {in(calm, 100), seen(80, 1, loose), next{calm, 162, 1}},
		"the base does not follow a queue":          {in(calm, 100), seen(60, 3, loose), next{calm, 100, 1}},
		"it follows a lower cost by a third":        {in(calm, 100), seen(20, 0.7, loose), next{calm, 100, 0.9}},
		"and a far lower one at once":               {in(calm, 100), seen(20, 0.5, loose), next{calm, 100, 0.5}},
		"noisy rounds move it both ways":            {in(calm, 100), seen(20, 1.3, loose, noisy(0.2)), next{calm, 100, 1.05}},
		"as do varied ones":                         {in(calm, 100), seen(20, 0.7, loose, varied(3)), next{calm, 100, 0.95}},
		"but not past their noise":                  {in(calm, 100), seen(20, 1.5, loose, noisy(0.2)), next{calm, 100, 1}},
		"pressure with no queue doubles the limit":  {in(calm, 100), seen(100, 1, short), next{climbing, 200, 1}},
		"a doubtful cost waits for a full round":    {in(calm, 100), seen(100, 1.65, short), next{}},
		"and then climbs":                           {in(calm, 100), seen(100, 1.65), next{climbing, 200, 1}},
		"the first step is small if calls are slow": {in(calm, 0, baseless), seen(20, 30), next{climbing, 28, 0}},
		"but not if they are quick":                 {in(calm, 0, baseless), seen(20, 10), next{climbing, 40, 0}},
		"nor is a later step":                       {in(calm, 50, baseless), seen(50, 30), next{climbing, 100, 0}},
		"a brief queue may be chance":               {in(calm, 100), seen(100, 2, short), next{}},
		"a long one is not":                         {in(calm, 100), seen(100, 5, short), next{descending, 40, 1}},
		"a queue that lasts cuts under the knee":    {in(calm, 108), seen(108, 1.8), next{descending, 45, 1}},
		"varied calls are cut less":                 {in(calm, 108), seen(108, 1.8, varied(6)), next{descending, 57, 1}},
		"callers that leave count as pressure":      {in(calm, 200), seen(100, 2, loose, left(0.35)), next{descending, 40, 1}},
		"unless they are few":                       {in(calm, 200), seen(100, 2, loose, left(0.27)), next{calm, 200, 1}},
		"a known knee needs no probe":               {in(calm, 100, knownKnee), seen(100, 2.4), next{holding, 50, 1}},
		"another knee does":                         {in(calm, 100, knownKnee), seen(100, 2), next{descending, 40, 1}},
	}.check(t)
}

func TestAClimbGoesOnOnlyWhileTheRateRises(t *testing.T) {
	from50 := func(s *search) { s.last, s.flat = seen(50, 1), base }
	moves{
		"the rate doubled":                 {in(climbing, 100, from50), seen(100, 1, short), next{climbing, 200, 1}},
		"the demand is met":                {in(climbing, 100, from50), seen(70, 1.2, loose), next{calm, 100, 1}},
		"which gives a first base":         {in(climbing, 100, from50, baseless), seen(70, 1.2, loose), next{calm, 100, 1.2}},
		"the cost rose instead":            {in(climbing, 100, from50), seen(100, 1.6, short), next{descending, 47, 1}},
		"and there is no base to go by":    {in(climbing, 100, from50, baseless), seen(100, 1.6, short), next{descending, 50, 0}},
		"a little more cost is in doubt":   {in(climbing, 100, from50), seen(100, 1.45, short), next{}},
		"until the round is full":          {in(climbing, 100, from50), seen(100, 1.45), next{descending, 52, 1}},
		"a little less is in doubt too":    {in(climbing, 100, from50), seen(100, 1.4, short), next{}},
		"and climbs once it is sure":       {in(climbing, 100, from50), seen(100, 1.4), next{climbing, 200, 1}},
		"the calls have yet to grow":       {in(climbing, 100, from50), seen(52, 1, short), next{}},
		"they cannot, at the upper bound":  {in(climbing, 100, from50), seen(52, 1), next{descending, 36, 1}},
		"the step before corrects a base":  {in(climbing, 100, from50, func(s *search) { s.base *= 1.5 }), seen(100, 1), next{climbing, 200, 1}},
		"but is not taken for a first one": {in(climbing, 100, from50, baseless), seen(100, 1), next{climbing, 200, 0}},
	}.check(t)
}

func TestADescentGoesOnOnlyWhileTheRateHolds(t *testing.T) {
	from := func(inFlight, cost float64) func(*search) {
		return func(s *search) { s.last = seen(inFlight, cost); s.best.add(&s.last) }
	}
	queued := from(200, 2)
	moves{
		"the rate held":                       {in(descending, 120, queued), seen(120, 1.3), next{descending, 78, 1}},
		"it plainly held":                     {in(descending, 120, queued), seen(120, 1.15, short), next{descending, 78, 1}},
		"it may have held":                    {in(descending, 120, queued), seen(120, 1.22, short), next{}},
		"with no base that is enough":         {in(descending, 120, queued, baseless), seen(120, 1.22, short, lasting(7)), next{descending, 78, 0}},
		"but not at once":                     {in(descending, 120, queued, baseless), seen(120, 1.22, short), next{}},
		"unless calls are slow":               {in(descending, 120, from(200, 50), baseless), seen(120, 31, short), next{descending, 78, 0}},
		"it fell, so the knee is known":       {in(descending, 75, queued), seen(75, 1), next{holding, 125, 1}},
		"it plainly fell":                     {in(descending, 75, queued), seen(75, 1, short, noisy(0.08)), next{holding, 126, 1}},
		"it may have fallen":                  {in(descending, 83, queued), seen(83, 1, short), next{}},
		"it fell in a noisy round":            {in(descending, 50, queued), seen(50, 1, short, noisy(0.12)), next{}},
		"the fall gives a first base":         {in(descending, 75, queued, baseless), seen(75, 1.5), next{holding, 186, 1.5}},
		"the lower bound ends it":             {in(descending, 120, queued, atItsMin), seen(120, 1.2), next{holding, 146, 1.1714}},
		"so does a lack of calls":             {in(descending, 120, queued), seen(100, 1, loose), next{holding, 125, 1}},
		"calls are slow and most of it held":  {in(descending, 160, from(300, 3)), seen(160, 2, short), next{descending, 80, 1}},
		"calls themselves have grown slower":  {in(descending, 120, from(200, 2)), seen(120, 2), next{climbing, 400, 2}},
		"a deep cut shows that soon":          {in(descending, 80, queued), seen(80, 2, short), next{climbing, 400, 2}},
		"unless it brought the cost down too": {in(descending, 80, from(200, 3), outgrown, func(s *search) { s.sureBase = base }), seen(80, 1.95, short), next{holding, 162, 1.95}},
		"a base that keeps rising yields":     {in(descending, 120, queued, outgrown), seen(120, 2), next{yielding, 25, 0.5}},
		"as does a small client that is left": {in(descending, 10, from(24, 2), smallClient), seen(10, 2, left(0.3)), next{yielding, 3, 1}},
		"but not one whose callers stay":      {in(descending, 10, from(24, 2), smallClient), seen(10, 2), next{climbing, 48, 2}},
	}.check(t)
}

func TestAHeldLimitMovesWhenItsKneeMayHave(t *testing.T) {
	at100 := func(s *search) { s.steady, s.anchor = 100/base, 100/base }
	probeIn := func(d time.Duration) func(*search) { return func(s *search) { s.probeAt = int64(time.Hour + d) } }
	held := func(changes ...func(*search)) search { return in(holding, 125, append(changes, at100)...) }
	moves{
		"a short round moves nothing":        {held(), seen(125, 1.25, short), next{}},
		"a full one is followed in part":     {held(), seen(125, 1.5), next{holding, 119, 1}},
		"and a very sure one in whole":       {held(), seen(125, 1.5, noisy(0.02)), next{holding, 103, 1}},
		"a high cost is probed":              {held(), seen(125, 1.85), next{descending, 51, 1}},
		"in a short round it is in doubt":    {held(), seen(125, 1.85, short), next{}},
		"unless it is very high":             {held(), seen(125, 2.2, short), next{descending, 50, 1}},
		"within the noise it is followed":    {held(), seen(125, 1.75), next{holding, 116, 1}},
		"at the lower bound more is tried":   {held(atItsMin), seen(125, 2.2), next{stretching, 175, 1}},
		"but not at a usual cost":            {held(atItsMin), seen(125, 1.25), next{holding, 125, 1}},
		"one round with no queue follows":    {held(), seen(125, 1), next{holding, 140, 1}},
		"even a short one, if it is plain":   {held(), seen(125, 0.9, short), next{holding, 149, 1}},
		"but not if it is in doubt":          {held(), seen(125, 1, short), next{}},
		"the second doubles the limit":       {held(func(s *search) { s.roomy = 1 }), seen(125, 1), next{stretching, 280, 1}},
		"more is tried on a new base":        {held(func(s *search) { s.untried = true }), seen(125, 1.25), next{stretching, 175, 1}},
		"and now and then":                   {held(func(s *search) { s.held = 32 }), seen(125, 1.25), next{stretching, 175, 1}},
		"and by a whole call at the least":   {in(holding, 1, at100, func(s *search) { s.held = 32 }), seen(1, 1.25), next{stretching, 2, 1}},
		"and when the rate has sagged":       {in(holding, 110, at100, func(s *search) { s.steady *= 0.88 }), seen(110, 1.25), next{stretching, 154, 1}},
		"but not within the noise":           {in(holding, 115, at100, func(s *search) { s.steady *= 0.92 }), seen(115, 1.25), next{holding, 115, 1}},
		"with no pressure the limit eases":   {held(), seen(60, 1, loose), next{holding, 138, 1}},
		"once the round is full":             {held(), seen(60, 1, loose, short), next{}},
		"and the third time it is calm":      {held(func(s *search) { s.idle = 2 }), seen(60, 1, loose), next{calm, 138, 1}},
		"the base is probed on time":         {held(probeIn(0)), seen(125, 1.5, short), next{descending, 75, 1}},
		"and no sooner":                      {held(probeIn(1)), seen(125, 1.25), next{holding, 125, 1}},
		"nor with no pressure":               {held(probeIn(0)), seen(60, 1, loose), next{holding, 138, 1}},
		"a queue over a risen base yields":   {held(outgrown), seen(128, 2), next{yielding, 16, 0.5}},
		"a risen base with no queue is kept": {held(outgrown), seen(125, 1.25), next{holding, 125, 1}},
	}.check(t)
}

func TestAStretchIsKeptOnlyIfTheRateRose(t *testing.T) {
	from100 := func(s *search) { s.last, s.steady = seen(125, 1.25), 100/base }
	moves{
		"a noisy round goes on":         {in(stretching, 175, from100), seen(175, 1.75, short, noisy(0.1)), next{}},
		"as does a very short one":      {in(stretching, 175, from100), seen(175, 1.75, lasting(1)), next{}},
		"the rate did not rise":         {in(stretching, 175, from100), seen(175, 1.75, short), next{holding, 125, 1}},
		"it rose within the noise":      {in(stretching, 175, from100), seen(175, 1.57), next{holding, 125, 1}},
		"it rose a little":              {in(stretching, 175, from100), seen(175, 1.53), next{holding, 172, 1.2143}},
		"it rose with the limit":        {in(stretching, 175, from100), seen(175, 1.3), next{climbing, 350, 1.2143}},
		"the demand is met":             {in(stretching, 175, from100), seen(110, 1.1, loose), next{calm, 175, 1}},
		"the calls are fewer, but slow": {in(stretching, 175, from100), seen(150, 2, loose), next{holding, 125, 1}},
	}.check(t)
}

func TestASearchYieldsWhenCallersLeave(t *testing.T) {
	moves{
		"no call is answered":                {in(calm, 80), seen(80, 50, unanswered), next{yielding, 10, 1}},
		"with no base it goes down to one":   {in(calm, 80, baseless), seen(80, 50, unanswered), next{yielding, 1, 0}},
		"most callers leave slow calls":      {in(calm, 80), seen(80, 5, left(0.6)), next{yielding, 10, 1}},
		"fewer of them only bring a probe":   {in(calm, 80), seen(80, 5, left(0.4)), next{descending, 32, 1}},
		"as do calls that are not so slow":   {in(calm, 80), seen(80, 3, left(0.6)), next{descending, 32, 1}},
		"a few who leave at once do nothing": {in(calm, 80), seen(5, 1, unanswered, loose), next{calm, 80, 1}},
		"a few who wait long do":             {in(calm, 80), seen(16, 3, unanswered, loose), next{yielding, 2, 1}},
		"and so do many":                     {in(calm, 80), seen(40, 1, unanswered, loose), next{yielding, 5, 1}},
	}.check(t)
}

func TestAYieldEndsOnceTheQueueHasGoneOrWasNeverThere(t *testing.T) {
	from80 := func(s *search) { s.from = 80 }
	timedOut := func(s *search) { s.timedOut = true }
	drained := func(s *search) { s.timedOut, s.last = true, seen(10, 4) }
	again := func(ago time.Duration) func(*search) { return func(s *search) { s.yieldedAt = int64(time.Hour - ago) } }
	doubted := func(s *search) { s.doubted = 2 * base }
	moves{
		"a very short round goes on":           {in(yielding, 10), seen(10, 1, lasting(1)), next{}},
		"a lone client goes back to its rate":  {in(yielding, 10, again(7*time.Second)), seen(10, 1, noisy(0.3)), next{calm, 60, 1}},
		"a second yield so soon means others":  {in(yielding, 10, again(5*time.Second)), seen(10, 1), next{sharing, 60, 1}},
		"as does a small share":                {in(yielding, 1, smallClient), seen(1, 2), next{sharing, 2, 1}},
		"which waits out a noisy round":        {in(yielding, 1, smallClient), seen(1, 1, noisy(0.3)), next{}},
		"and takes a plainly lower base":       {in(yielding, 1, smallClient), seen(1, 0.8), next{sharing, 2, 0.8}},
		"but not one within the noise":         {in(yielding, 1, smallClient), seen(1, 0.93), next{sharing, 2, 1}},
		"others are given time to yield":       {in(yielding, 10, from80), seen(10, 3, lasting(3)), next{}},
		"then calls are taken to be slower":    {in(yielding, 10, from80), seen(10, 3), next{climbing, 160, 3.075}},
		"unless callers have left":             {in(yielding, 10, smallClient, timedOut), seen(10, 3), next{yielding, 5, 1}},
		"or have lately":                       {in(yielding, 10, smallClient, func(s *search) { s.lost = 1 }), seen(10, 3), next{yielding, 5, 1}},
		"a cut keeps what the usual rate asks": {in(yielding, 3, smallClient, timedOut), seen(3, 5), next{yielding, 2, 1}},
		"a draining queue is waited for":       {in(yielding, 10, smallClient, drained), seen(10, 2.5), next{yielding, 5, 1}},
		"a cost that stays is the new base":    {in(yielding, 10, drained), seen(10, 3), next{calm, 180, 3}},
		"a doubted base starts from less":      {in(yielding, 10, drained, doubted), seen(10, 3), next{sharing, 20, 3}},
		"or is dropped if the queue went":      {in(yielding, 10, doubted), seen(10, 1.3), next{sharing, 60, 1}},
		"or is borne out":                      {in(yielding, 10, from80, doubted), seen(10, 2), next{climbing, 160, 2.05}},
		"a service that was down at the start": {in(yielding, 1, from80, baseless, func(s *search) { s.answered = false }), seen(1, 2), next{climbing, 160, 2.05}},
	}.check(t)
}

func TestASharingSearchSteersUntilItFindsThatItIsAlone(t *testing.T) {
	shares := func(limit float64, changes ...func(*search)) search {
		s := in(sharing, limit, changes...)
		s.from, s.flat, s.probeAt = 10, base, int64(time.Hour+time.Second)
		return s
	}
	onTrial := func(early int, passed bool) search {
		return shares(20, func(s *search) { s.trial, s.early, s.passed = base, early, passed })
	}
	ended := later(time.Second + trialLength)
	moves{
		"a usual cost changes nothing":       {shares(10), seen(10, 1.3), next{sharing, 10, 1}},
		"a short round goes on":              {shares(10), seen(10, 1.3, short), next{}},
		"as does a noisy one":                {shares(10), seen(10, 1.3, noisy(0.3)), next{}},
		"the surge has passed":               {shares(10), seen(4, 1, loose), next{calm, 20, 1}},
		"or may have":                        {shares(10), seen(4, 1, loose, lasting(5)), next{sharing, 10, 1}},
		"slow calls yield, to the knee":      {shares(12), seen(12, 3), next{yielding, 4, 1}},
		"but not within the noise":           {shares(12), seen(12, 2.45), next{sharing, 12, 1}},
		"a limit that rose freely climbs":    {shares(15), seen(15, 1), next{climbing, 30, 1}},
		"but not after a small rise":         {shares(13.4), seen(13, 1), next{sharing, 13, 1}},
		"nor with a queue":                   {shares(15), seen(15, 1.2), next{sharing, 15, 1}},
		"a trial doubles the limit, on time": {shares(10), seen(10, 1, later(time.Second), func(m *reading) { m.brief = false }), next{sharing, 20, 1}},
		"and lasts its whole length":         {onTrial(0, false), seen(20, 1, later(time.Second+trialLength-1)), next{}},
		"a queue fails it":                   {onTrial(0, false), seen(20, 1.22, ended), next{sharing, 10, 1}},
		"with none the client climbs":        {onTrial(0, false), seen(20, 1, ended), next{climbing, 40, 1}},
		"an early one is not enough":         {onTrial(2, false), seen(20, 1, ended), next{sharing, 10, 1}},
		"but two are":                        {onTrial(2, true), seen(20, 1, ended), next{climbing, 40, 1}},
	}.check(t)
}

func TestTrialsFallOnRoundTimesAndComeSoonerAtFirst(t *testing.T) {
	for surged, gaps := range map[bool][]int64{true: {trialEvery, trialEvery}, false: {earlyTrialEvery, earlyTrialEvery, earlyTrialEvery, trialEvery}} {
		s, m := in(yielding, 1, smallClient), seen(2, 1)
		s.surged, m.now = surged, 5*trialEvery+12345
		s.next(&m)
		for i, gap := range gaps {
			if wait := s.probeAt - m.now; s.phase != sharing || s.probeAt%gap != 0 || wait <= 0 || wait > gap {
				t.Fatalf("surged %v: trial %d is at %d, in %v", surged, i, s.probeAt, time.Duration(wait))
			}
			m.now = s.probeAt
			s.next(&m)
			m.now, m.cost = m.now+trialLength, 2*base
			s.next(&m)
		}
	}
}

func TestProbesFallOnRoundTimesSoThatClientsMakeThemTogether(t *testing.T) {
	for turns, period := range map[float64]int64{10: 1 << 32, 100: 1 << 35} {
		s, m := in(holding, 100), seen(100, 1, lasting(turns))
		m.now = 1<<40 + 12345
		if s.scheduleProbe(&m); s.probeAt != 1<<40+period {
			t.Errorf("after a round of %v latencies, the probe is in %v", turns, time.Duration(s.probeAt-m.now))
		}
	}
}

func TestASharedLimitIsSteeredByWhatCallsCost(t *testing.T) {
	// A call is expected to cost 1.3 bases at the limit that it began with, and less as that rises.
	for cost, want := range map[float64]float64{1.04: 16.67, 1.3: 10, 1.43: 6.667, 5: 6} {
		s := in(sharing, 10, smallClient)
		s.from, s.flat = 10, base
		for range 5000 {
			s.pay(cost*base, true, 1)
		}
		if !near(s.limit, want) {
			t.Errorf("at a cost of %v the limit comes to %v, want %v", cost, s.limit, want)
		}
	}
}

func TestOnlyASmallClientWhoseCallsPileUpYieldsAtOnce(t *testing.T) {
	leaving := func(s *search) { s.lost = 2 }
	for name, c := range map[string]struct {
		search              search
		debt, inFlight, gap float64
		limit               int
	}{
		"in a surge":             {in(calm, 20, smallClient), 14, 8, 0.2, 2},
		"before it owes enough":  {in(calm, 20, smallClient), 12, 8, 0.2, 20},
		"with few in flight":     {in(calm, 20, smallClient), 14, 7, 0.2, 20},
		"at its usual rate":      {in(calm, 20, smallClient), 14, 8, 0.25, 20},
		"as its callers leave":   {in(calm, 20, smallClient, leaving), 14, 3, 0.5, 2},
		"with only two of them":  {in(calm, 20, smallClient, leaving), 14, 2, 0.5, 20},
		"as they always do":      {in(calm, 20, smallClient, leaving, func(s *search) { s.abandoned = 0.1 }), 14, 3, 0.5, 20},
		"if it is large":         {in(calm, 200), 500, 150, 0.001, 200},
		"if it lately was":       {in(calm, 20, smallClient, func(s *search) { s.most = 6 / base }), 14, 8, 0.2, 20},
		"if it was a little ago": {in(calm, 20, smallClient, func(s *search) { s.most = 4 / base }), 14, 8, 0.2, 2},
		"during an experiment":   {in(climbing, 20, smallClient), 14, 8, 0.2, 20},
	} {
		s := &c.search
		s.debt = c.debt / 2
		if s.alarm(c.debt/2*base, c.inFlight, c.gap*base, 1); s.slots() != c.limit {
			t.Errorf("%s: the limit is %d, want %d", name, s.slots(), c.limit)
		}
	}
}

func TestASteadyLimitDoesNotStayUntriedForEver(t *testing.T) {
	s := in(holding, 125)
	s.steady, s.anchor = 100/base, 100/base
	for round := range 33 {
		if s.next(new(seen(125, 1.25))); (s.phase == stretching) != (round == 32) {
			t.Fatalf("after round %d the phase is %d", round, s.phase)
		}
	}
}

func TestAStretchThatGainedIsSoonFollowedByAnother(t *testing.T) {
	for cost, want := range map[float64]phase{1.75: holding, 1.57: stretching} {
		s := in(stretching, 175)
		s.last, s.steady = seen(125, 1.25), 100/base
		s.next(new(seen(175, cost)))
		if s.next(new(seen(125, 1.25))); s.phase != want {
			t.Errorf("after a stretch at a cost of %v, the phase is %d, want %d", cost, s.phase, want)
		}
	}
}

func TestAProbeIsCalledOffOnlyByCalmOrAYield(t *testing.T) {
	for p, want := range map[phase]int64{calm: 0, yielding: 0, climbing: 1, stretching: 1} {
		s := search{phase: holding, probeAt: 1}
		if s.enter(p); s.probeAt != want {
			t.Errorf("in phase %d the probe is at %d, want %d", p, s.probeAt, want)
		}
	}
}

func TestASmallSharingClientKeepsWhatItsUsualRateNeeds(t *testing.T) {
	for flat, want := range map[float64]float64{1.5: 1.5, 4: 2} {
		s := in(sharing, 2)
		s.from, s.usual, s.flat = 2, 1/base, flat*base
		for range 100 {
			s.pay(5*base, true, 1)
		}
		if !near(s.limit, want) {
			t.Errorf("after calls that cost %v, the limit comes to %v, want %v", flat, s.limit, want)
		}
	}
}

func TestCallersThatLeftAreRememberedOnlyForAWhile(t *testing.T) {
	s := in(calm, 20)
	s.pay(base, false, 1)
	s.pay(base, false, 1)
	for served := range 10 {
		if s.leaving(1.7) != (served < 4) {
			t.Fatalf("after %d successes, %v calls count as lost", served, s.lost)
		}
		s.pay(base, true, 1)
	}
}
