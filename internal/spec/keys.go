package spec

import (
	"strings"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

// Kind is a kind of step.
type Kind uint8

// The kinds of step.
const (
	Timeout Kind = iota
	Deadline
	Retry
	CB
	Limit
	Bulkhead
	Hedge
	kinds
)

var kindNames = [kinds]string{"TIMEOUT", "DEADLINE", "RETRY", "CB", "LIMIT", "BULKHEAD", "HEDGE"}

// UsualOrder is where steps go when their author has not placed them, outermost first.
var UsualOrder = [kinds]Kind{Deadline, Timeout, Retry, CB, Hedge, Bulkhead, Limit}

func (k Kind) String() string { return kindNames[k] }

// Limits on a policy.
const (
	MaxLine     = 4096 // bytes
	MaxSteps    = 32
	MaxName     = 64
	MaxCount    = 1_000_000
	MaxDuration = 365 * 24 * time.Hour
)

// Form is a set of shapes that a key's value may take, besides its Words.
type Form uint16

// The forms.
const (
	Count    Form = 1 << iota // a whole number from Min to Max
	Duration                  // above zero, unless Zero is set
	Factor                    // a number from 1 to 1000
	Percent                   // 50% or 50; a bare number up to 1 is ambiguous
	Fraction                  // 20% or 0.2; a bare number above 1 is ambiguous
	Rate                      // a count and a period
	Quantile                  // such as p95
	Statuses                  // lists, joined by |
	Methods
	ExitCodes
	GRPCCodes
	Name     // of shared state
	Zero     // zero is a valid duration or fraction
	Required // the key has no default

	Lists = Statuses | Methods | ExitCodes | GRPCCodes
)

// A Key is the one declaration of a step's argument. The parser, the typed form,
// profiles and the reference in the docs all read it.
type Key struct {
	Step     Kind
	Name     string
	Alias    string // another name for it
	Long     string // a further name that profiles accept
	Form     Form
	Min, Max int    // for Count
	Words    string // words that it accepts, joined by |
	Default  string // as it would be written; empty if it has none, or Help explains it
	Example  string
	Help     string
}

// Keys lists every key. A step's first key may be written bare, and String
// prints keys in this order.
var Keys = []Key{
	{Step: Timeout, Name: "duration", Form: Duration | Required, Example: "3s",
		Help: "How long each attempt may take."},
	{Step: Timeout, Name: "idle", Form: Duration, Words: "none", Example: "30s",
		Help: "HTTP only: how long a read of the response body may block. By default, the duration."},

	{Step: Deadline, Name: "duration", Form: Duration | Required, Example: "10s",
		Help: "How long everything to its right may take, waits included."},

	{Step: Retry, Name: "maxAttempts", Form: Count, Min: 1, Max: MaxCount, Words: "forever", Default: "3", Example: "3",
		Help: "Attempts in all, the first included."},
	{Step: Retry, Name: "retries", Form: Count, Max: MaxCount - 1, Words: "forever", Example: "2",
		Help: "Attempts after the first, in place of maxAttempts."},
	{Step: Retry, Name: "waitDuration", Alias: "initialDelay", Form: Duration | Zero, Default: "1s", Example: "500ms",
		Help: "The wait before the first retry."},
	{Step: Retry, Name: "backoff", Form: Factor, Words: "fixed|linear|exponential", Default: "fixed", Example: "2",
		Help: "How the wait grows. A number is the factor of exponential growth, which is otherwise 2."},
	{Step: Retry, Name: "multiplier", Form: Factor, Example: "2",
		Help: "Another way to give the factor."},
	{Step: Retry, Name: "maxWait", Alias: "maxDelay", Form: Duration, Default: "1m", Example: "30s",
		Help: "No wait is longer. The default rises to waitDuration if that is longer."},
	{Step: Retry, Name: "jitter", Form: Fraction | Duration | Zero, Words: "full|equal|decorrelated|none", Default: "0", Example: "20%",
		Help: "How each wait is randomised."},
	{Step: Retry, Name: "budget", Form: Fraction, Words: "none", Default: "none", Example: "10%",
		Help: "The retries that each successful call earns."},
	{Step: Retry, Name: "reserve", Form: Count, Min: 1, Max: MaxCount, Default: "20", Example: "20",
		Help: "The most retries that the budget can hold."},
	{Step: Retry, Name: "resetAfter", Form: Duration, Example: "1m",
		Help: "An attempt that lasts this long starts the schedule and the count afresh."},
	{Step: Retry, Name: "status", Form: Statuses, Words: "none", Default: "408|429|502|503|504|529", Example: "429|5xx",
		Help: "HTTP only: the statuses to retry."},
	{Step: Retry, Name: "methods", Form: Methods, Words: "none", Default: "none", Example: "POST|PATCH",
		Help: "HTTP only: methods to resend although they are not idempotent."},
	{Step: Retry, Name: "exit", Form: ExitCodes, Words: "none", Example: "7|28",
		Help: "Commands only: the exit codes to retry. By default, any failure."},
	{Step: Retry, Name: "codes", Form: GRPCCodes, Words: "none", Default: "UNAVAILABLE", Example: "UNAVAILABLE|ABORTED",
		Help: "gRPC only: the status codes to retry."},

	{Step: CB, Name: "failureRate", Long: "failureRateThreshold", Form: Percent, Default: "50%", Example: "50%",
		Help: "The share of failures that opens the breaker."},
	{Step: CB, Name: "minCalls", Long: "minimumNumberOfCalls", Form: Count, Min: 1, Max: breaker.MaxWindow, Default: "5", Example: "10",
		Help: "How many calls the window must hold before it can open."},
	{Step: CB, Name: "window", Form: Count | Duration, Min: 1, Max: breaker.MaxWindow, Default: "100", Example: "30s",
		Help: "The latest calls, or the latest stretch of time, that it judges. The default rises to minCalls if that is more."},
	{Step: CB, Name: "wait", Long: "waitDurationInOpenState", Form: Duration, Default: "10s", Example: "30s",
		Help: "How long it stays open."},
	{Step: CB, Name: "halfOpen", Long: "permittedCallsInHalfOpen", Form: Count, Min: 1, Max: breaker.MaxHalfOpen, Default: "3", Example: "3",
		Help: "How many probes it then admits. All must succeed."},
	{Step: CB, Name: "timeout", Form: Duration, Example: "2s",
		Help: "How long each attempt may take, as in TIMEOUT."},
	{Step: CB, Name: "slowCall", Form: Duration, Example: "1s",
		Help: "A success that takes longer counts as a failure."},
	{Step: CB, Name: "shared", Form: Name, Example: "payments",
		Help: "The breakers of this name, in every process that uses the same store, open and close together."},

	{Step: Limit, Name: "rate", Form: Rate | Required, Example: "100/s",
		Help: "Calls in a period, such as 100/s, 30/min or 5/10s."},
	{Step: Limit, Name: "algorithm", Words: "token|leaky|fixed|sliding", Default: "token", Example: "sliding",
		Help: "How the rate is spread over time."},
	{Step: Limit, Name: "burst", Form: Count, Min: 1, Max: ratelimit.MaxLimit, Example: "20",
		Help: "How many calls token passes at once, or how many may queue in leaky. By default, the rate's count."},
	{Step: Limit, Name: "maxWait", Form: Duration | Zero, Default: "1m", Example: "5s",
		Help: "How long a call may wait for its turn. On a server the default is 0."},
	{Step: Limit, Name: "shared", Form: Name, Example: "payments",
		Help: "The limits of this name, in every process that uses the same store, are one limit."},

	{Step: Bulkhead, Name: "maxConcurrent", Form: Count | Required, Min: 1, Max: MaxCount, Example: "10",
		Help: "How many calls may run at once."},
	{Step: Bulkhead, Name: "queue", Form: Count, Max: MaxCount, Default: "0", Example: "20",
		Help: "How many more may wait for a slot."},
	{Step: Bulkhead, Name: "maxWait", Form: Duration, Default: "1m", Example: "5s",
		Help: "How long each may wait."},

	{Step: Hedge, Name: "after", Form: Duration | Quantile | Required, Example: "p95",
		Help: "How long to wait before each further attempt. A quantile is of recent successes, and acts once there are 100."},
	{Step: Hedge, Name: "max", Form: Count, Min: 1, Max: 100, Default: "1", Example: "2",
		Help: "The most further attempts."},
	{Step: Hedge, Name: "budget", Form: Fraction, Words: "none", Default: "10%", Example: "5%",
		Help: "The hedges that each successful call earns."},
	{Step: Hedge, Name: "reserve", Form: Count, Min: 1, Max: MaxCount, Default: "20", Example: "20",
		Help: "The most hedges that the budget can hold."},
	{Step: Hedge, Name: "methods", Form: Methods, Words: "none", Default: "GET|HEAD|OPTIONS", Example: "GET|PUT",
		Help: "HTTP only: the methods that may be in flight twice."},
}

// Keys returns the step's own keys.
func (k Kind) Keys() []Key {
	from, to := 0, 0
	for i := range Keys {
		if Keys[i].Step < k {
			from = i + 1
		}
		if Keys[i].Step <= k {
			to = i + 1
		}
	}
	return Keys[from:to]
}

// Key finds a key by its name or alias, in any case. It returns nil if there is none.
func (k Kind) Key(name string) *Key {
	keys := k.Keys()
	for i := range keys {
		if strings.EqualFold(name, keys[i].Name) || name != "" && strings.EqualFold(name, keys[i].Alias) {
			return &keys[i]
		}
	}
	return nil
}

// Names returns the step's key names.
func (k Kind) Names() []string {
	var names []string
	for _, key := range k.Keys() {
		names = append(names, key.Name)
	}
	return names
}
