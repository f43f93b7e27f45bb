package gen

import (
	"encoding/json"
	"math"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// The service config of gRFC A6.
type (
	serviceConfig struct {
		MethodConfig    []methodConfig `json:"methodConfig"`
		RetryThrottling *throttling    `json:"retryThrottling,omitempty"`
	}
	methodConfig struct {
		Name        []struct{}   `json:"name"` // one empty name is every method
		Timeout     string       `json:"timeout,omitempty"`
		RetryPolicy *retryPolicy `json:"retryPolicy,omitempty"`
	}
	retryPolicy struct {
		MaxAttempts          int      `json:"maxAttempts"`
		InitialBackoff       string   `json:"initialBackoff"`
		MaxBackoff           string   `json:"maxBackoff"`
		BackoffMultiplier    float64  `json:"backoffMultiplier"`
		RetryableStatusCodes []string `json:"retryableStatusCodes"`
	}
	throttling struct {
		MaxTokens  int     `json:"maxTokens"`
		TokenRatio float64 `json:"tokenRatio"`
	}
)

// grpcMaxAttempts is where clients cap maxAttempts, without saying so.
const grpcMaxAttempts = 5

func (p *flat) grpc() string {
	config := serviceConfig{MethodConfig: []methodConfig{{Name: make([]struct{}, 1)}}}
	method, retries := &config.MethodConfig[0], p.Attempts != 1 && p.Codes != nil
	if p.timeout > 0 && retries {
		p.lose("TIMEOUT("+words.Duration(p.timeout)+") on each attempt", leftOut+", since gRPC has only a DEADLINE")
	} else if p.timeout > 0 {
		p.deadline = spec.Shortest(p.deadline, p.timeout)
	}
	if p.deadline > 0 {
		method.Timeout = seconds(p.deadline)
	}
	if retries {
		method.RetryPolicy = p.grpcRetries()
		p.note("this retries every method, writes too, even one that the server carried out before the connection broke; to narrow it, list services or methods under name")
	}
	if retries && p.Budget > 0 {
		p.loseKey("budget", "approximated by retryThrottling, which counts failures and does not refill with time")
		// Retries stop at half of the tokens, and the ratio keeps three decimals.
		config.RetryThrottling = &throttling{min(2*p.Reserve, 1000), max(math.Round(p.Budget*1000), 1) / 1000}
	}
	text, _ := json.MarshalIndent(config, "", "  ")
	return string(text) + "\n"
}

func (p *flat) grpcRetries() *retryPolicy {
	schedule := p.Schedule
	policy := &retryPolicy{
		MaxAttempts: p.Attempts, BackoffMultiplier: max(schedule.Multiplier, 1), RetryableStatusCodes: p.Codes,
		InitialBackoff: seconds(max(min(p.FirstWait(), schedule.Max), time.Nanosecond)), MaxBackoff: seconds(schedule.Max),
	}
	if p.Attempts == builtin.Forever || p.Attempts > grpcMaxAttempts {
		p.lose("more than 5 attempts", "cut to 5, which is where gRPC clients cap it")
		policy.MaxAttempts = grpcMaxAttempts
	}
	if schedule.Growth == backoff.Linear {
		p.loseKey("backoff", "approximated by a factor of 1.6")
		policy.BackoffMultiplier = 1.6
	}
	const ownJitter = "gRPC always waits from 80% to 120% of the schedule"
	switch jitter := p.retry.Given("jitter"); {
	case jitter == nil:
		p.note(ownJitter)
	case schedule.Jitter == backoff.Proportional(0.2):
		p.note(ownJitter + ", which stands for " + named(jitter))
	default:
		p.loseKey("jitter", ownJitter)
	}
	if schedule.Jitter.Kind == backoff.DecorrelatedJitter {
		policy.BackoffMultiplier = 1.5
	}
	return policy
}
