package reboundgrpc_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

var (
	ledgerCalls = flag.Int("ledger.calls", 4000, "how many calls the ledger test makes")
	ledgerSeed  = flag.Uint64("ledger.seed", 1, "the seed of the ledger test's scenarios")
)

const (
	ledgerClients    = 16
	callsPerScenario = 8 // enough for breakers to open and limits to refuse
)

// A scenario is how a client and its server are set up.
type scenario struct {
	Policy, Guard            string
	Codes                    []codes.Code
	Stream                   *grpc.StreamDesc // nil for a unary call
	Keyed, Idempotent, Outer bool

	guard *reboundgrpc.Server
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func randomCode(rng *rand.Rand) codes.Code {
	return pick(rng, codes.Code(1+rng.IntN(16)), codes.Code(1+rng.IntN(16)), codes.Unavailable,
		pick(rng, codes.DeadlineExceeded, codes.Internal, codes.ResourceExhausted))
}

func randomScenario(rng *rand.Rand) scenario {
	s := scenario{
		Guard:  pick(rng, "", "", "", "TIMEOUT(5ms)", "DEADLINE(8ms) > BULKHEAD(1)", "LIMIT(3/10ms) > CB(minCalls:3, wait:5ms) > TIMEOUT(8ms)"),
		Stream: pick(rng, nil, nil, &ledgerStreams[0], &ledgerStreams[1], &ledgerStreams[2]),
		Keyed:  rng.IntN(3) == 0, Idempotent: rng.IntN(10) == 0, Outer: rng.IntN(2) == 0,
	}
	s.guard = newGuard(s.Guard)
	var names []string
	for range 1 + rng.IntN(4) {
		if c := randomCode(rng); !slices.Contains(s.Codes, c) {
			s.Codes = append(s.Codes, c)
			names = append(names, code.Code(c).String())
		}
	}
	steps := []string{fmt.Sprintf("RETRY(%d, waitDuration:1ms, codes:%s)", 1+rng.IntN(4), strings.Join(names, "|"))}
	for _, step := range []string{
		pick(rng, "TIMEOUT(2ms)", "TIMEOUT(20ms)"), pick(rng, "DEADLINE(5ms)", "DEADLINE(30ms)"),
		"CB(minCalls:4, wait:5ms)", pick(rng, "LIMIT(4/20ms, maxWait:0)", "LIMIT(1/2ms)"), "BULKHEAD(1)",
	} {
		if rng.IntN(3) == 0 {
			steps = append(steps, step)
		}
	}
	rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	s.Policy = strings.Join(steps, " > ")
	return s
}

func randomAttempt(rng *rand.Rand, guarded bool) *attempt {
	a := &attempt{
		Acts: rng.IntN(3) > 0, Headers: rng.IntN(3) == 0,
		Code:     pick(rng, codes.OK, randomCode(rng), randomCode(rng)),
		Pushback: pick(rng, nil, nil, nil, []string{"1"}, []string{"-1"}),
		Fault:    pick(rng, noFault, noFault, stall, pick(rng, dropConnection, resetStream, pastClientSize, pastServerSize, handlerInDoubt)),
	}
	if a.Fault == handlerInDoubt && !guarded { // only a guard can pass that on
		a.Fault = noFault
	}
	return a
}

// A ledgerCall makes one entry's attempts, and notes beneath the policy how each ended.
type ledgerCall struct {
	*entry
	conn  *grpc.ClientConn
	rng   *rand.Rand
	outer int
}

func (c *ledgerCall) next(ctx context.Context) (context.Context, *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := randomAttempt(c.rng, c.guard != nil)
	a.Outer = c.outer
	c.attempts = append(c.attempts, a)
	return metadata.AppendToOutgoingContext(ctx, "attempt", strconv.Itoa(len(c.attempts)-1)), a
}

func (c *ledgerCall) invoke(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, opts ...grpc.CallOption) error {
	ctx, a := c.next(ctx)
	err := conn.Invoke(ctx, method, req, reply, opts...)
	a.Seen = status.Convert(err)
	return err
}

func (c *ledgerCall) open(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, a := c.next(ctx)
	stream, err := conn.NewStream(ctx, desc, method, opts...)
	if err != nil {
		return nil, err
	}
	return watchedStream{stream, a}, nil
}

type watchedStream struct {
	grpc.ClientStream
	attempt *attempt
}

func (s watchedStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err != nil && !errors.Is(err, io.EOF) {
		s.attempt.Seen = status.Convert(err)
	}
	return err
}

// once is one attempt of the outer policy, which brings a fresh key.
func (c *ledgerCall) once(ctx context.Context, p *rebound.Policy) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.outer++
	if c.Keyed {
		ctx = metadata.AppendToOutgoingContext(ctx, "idempotency-key", strconv.Itoa(c.outer))
	}
	var opts []reboundgrpc.ClientOption
	if c.Idempotent {
		opts = append(opts, reboundgrpc.Idempotent("/"))
	}
	if c.Stream == nil {
		var reply wrapperspb.StringValue
		err := reboundgrpc.UnaryClient(p, opts...)(ctx, "/test.Ledger/Unary", wrapperspb.String("pay"), &reply, c.conn, c.invoke)
		return reply.Value, err
	}
	stream, err := reboundgrpc.StreamClient(p, opts...)(ctx, c.Stream, c.conn, "/test.Ledger/"+c.Stream.StreamName, c.open)
	if err != nil {
		return "", err
	}
	_ = stream.SendMsg(wrapperspb.String("pay"))
	_ = stream.CloseSend()
	return readAll(stream)
}

// runClient makes calls to a ledger of its own, and returns their entries once every handler has ended.
func runClient(ctx context.Context, client uint64, calls int) []*entry {
	l := newLedger()
	defer l.grpc.Stop()
	conn := must(grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithMaxHeaderListSize(headerSizeLimit), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(clientSizeLimit)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Millisecond, MaxDelay: time.Millisecond}, MinConnectTimeout: time.Minute})))
	defer func() { _ = conn.Close() }()
	var (
		rng     = rand.New(rand.NewPCG(*ledgerSeed, client))
		entries []*entry
		s       scenario
		p       *rebound.Policy
	)
	for i := range calls {
		if i%callsPerScenario == 0 {
			s = randomScenario(rng)
			p = rebound.MustParse(s.Policy)
		}
		e := &entry{scenario: s, keys: map[string]bool{}}
		entries = append(entries, e)
		l.entries.Store(strconv.Itoa(i), e)
		call := &ledgerCall{entry: e, conn: conn, rng: rand.New(rand.NewPCG(rng.Uint64(), 0))}
		ctx := metadata.AppendToOutgoingContext(ctx, "entry", strconv.Itoa(i))
		if s.Outer {
			e.reply, e.err = rebound.Do(ctx, rebound.MustParse(thrice), func(ctx context.Context) (string, error) { return call.once(ctx, p) })
		} else {
			e.reply, e.err = call.once(ctx, p)
		}
	}
	return entries
}

// answered reports whether the handler's own failure reached the client, in a form that docs/grpc.md calls clear.
func (a *attempt) answered(guarded bool) bool {
	if a.Seen.Message() != ledgerAnswer || a.Cut || a.Fault == handlerInDoubt {
		return false
	}
	switch a.Seen.Code() {
	case codes.DeadlineExceeded, codes.Canceled:
		return false
	case codes.Unavailable:
		return !a.Headers && !slices.Contains(a.Pushback, "-1")
	case codes.ResourceExhausted:
		return !a.Headers || guarded
	case codes.Internal, codes.Unknown:
		return !a.Headers
	default:
		return true
	}
}

// allowsResend reports whether RETRY lists the code of an attempt that was cut short.
func (s scenario) allowsResend(a *attempt) bool {
	timeouts := slices.Contains(s.Codes, codes.DeadlineExceeded)
	if a.Seen.Code() == codes.Canceled { // which is also how TIMEOUT ends a stream
		return slices.Contains(s.Codes, codes.Canceled) || s.Stream != nil && timeouts
	}
	return a.Seen.Code() == codes.DeadlineExceeded && timeouts
}

func (e *entry) writes() []*attempt {
	return slices.DeleteFunc(slices.Clone(e.attempts), func(a *attempt) bool { return !a.Wrote })
}

// violation names the first promise that a call broke, if any.
func (e *entry) violation() string {
	unknown := errors.Is(e.err, rebound.ErrOutcomeUnknown)
	_, hasStatus := status.FromError(e.err)
	switch {
	case unknown != reboundgrpc.OutcomeUnknown(e.err):
		return "the two tests of an unknown outcome disagree"
	case !hasStatus:
		return "an error has no status"
	case errors.Is(e.err, rebound.ErrRejected) && slices.ContainsFunc(e.attempts, func(a *attempt) bool { return a.Ran }):
		return "a call that ran is reported as rejected"
	case e.err == nil && e.reply != receipt:
		return "an answer that was cut short passes for whole"
	case unknown && (e.Idempotent || !slices.ContainsFunc(e.attempts, func(a *attempt) bool { return !a.answered(e.guard != nil) })):
		return "an outcome is unknown without cause"
	case e.Idempotent:
		return ""
	}
	writes := e.writes()
	for i, a := range writes {
		switch {
		case a.answered(e.guard != nil):
		case i+1 < len(writes) && (writes[i+1].Outer != a.Outer || !e.allowsResend(a)):
			return "a write was carried out twice"
		case e.err != nil && !unknown:
			return "a write with no clear answer is not reported as unknown"
		}
	}
	return ""
}

func (e *entry) String() string {
	text := fmt.Sprintf("%+v\nended with %v", e.scenario, e.err)
	for _, a := range e.attempts {
		text += fmt.Sprintf("\n%+v", *a)
	}
	return text
}

func TestNoWriteIsRepeatedOrMisreportedWhateverTheFaults(t *testing.T) {
	var clients sync.WaitGroup
	entries := make([][]*entry, ledgerClients)
	for i := range entries {
		clients.Go(func() { entries[i] = runClient(t.Context(), uint64(i), (*ledgerCalls+i)/ledgerClients) })
	}
	clients.Wait()

	counts := map[string]int{}
	for _, e := range slices.Concat(entries...) {
		counts["calls"]++
		counts["attempts"] += len(e.attempts)
		counts["writes"] += len(e.writes())
		switch {
		case e.err == nil:
			counts["succeeded"]++
		case reboundgrpc.OutcomeUnknown(e.err):
			counts["unknown"]++
		case errors.Is(e.err, rebound.ErrRejected):
			counts["rejected"]++
		default:
			counts["failed"]++
		}
		if broken := e.violation(); broken != "" {
			counts[broken]++
			if counts[broken] == 1 {
				t.Errorf("%s, with seed %d:\n%v", broken, *ledgerSeed, e)
			}
		}
	}
	t.Log(counts)
	if counts["writes"] == 0 || counts["unknown"] == 0 {
		t.Error("the faults never met a write")
	}
}
