package sdks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/stripe/stripe-go/v85"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

type reply = reboundtest.Reply

var reset = reply{Fault: reboundtest.Reset}

// timeout stands in for a recipe's TIMEOUT.
var timeout = "1m"

func shortTimeouts(t *testing.T) {
	timeout = "3s"
	t.Cleanup(func() { timeout = "1m" })
}

// asWritten is set by tests whose clock is virtual.
var asWritten bool

// shorten gives a recipe's policy times that suit a test on the real clock.
func shorten(p *rebound.Policy) {
	if asWritten {
		return
	}
	if err := p.Update(strings.NewReplacer("10m", timeout, "1m20s", timeout, "500ms", "1ms").Replace(p.String())); err != nil {
		panic(err)
	}
}

// An sdkCall makes one write, by the SDK alone or under its recipe. Both allow three attempts.
type sdkCall func(ctx context.Context, url string, alone bool) error

func askOpenAI(ctx context.Context, url string, alone bool) error {
	client := openai.NewClient()
	if !alone {
		client = openAIRecipe()
	}
	_, err := client.Chat.Completions.New(ctx, question, openaioption.WithBaseURL(url), openaioption.WithAPIKey("none"))
	return err
}

func anthropicRecipe() (anthropic.Client, option.RequestOption) {
	const retry = "TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, jitter:full, status:408|409|429|5xx"
	careful, repeating := rebound.MustParse(retry+")"), rebound.MustParse(retry+", methods:POST)")
	client := anthropic.NewClient(option.WithMaxRetries(0), option.WithRequestTimeout(time.Hour),
		option.WithHTTPClient(reboundhttp.NewClient(careful)))
	repeatable := option.WithHTTPClient(reboundhttp.NewClient(repeating))

	shorten(careful)
	shorten(repeating)
	return client, repeatable
}

func anthropicAt(url string, alone bool) (anthropic.Client, option.RequestOption) {
	client, repeatable := anthropic.NewClient(), option.WithMaxRetries(2)
	if !alone {
		client, repeatable = anthropicRecipe()
	}
	return anthropic.NewClient(append(client.Options, option.WithBaseURL(url), option.WithAPIKey("none"))...), repeatable
}

func askAnthropic(ctx context.Context, url string, alone bool) error {
	client, repeatable := anthropicAt(url, alone)
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 10}

	message, err := client.Messages.New(ctx, params, repeatable)

	if err == nil && message.ID != "made" {
		return errors.New("another message came")
	}
	return err
}

func createAnthropicBatch(ctx context.Context, url string, alone bool) error {
	client, _ := anthropicAt(url, alone)
	_, err := client.Messages.Batches.New(ctx, anthropic.MessageBatchNewParams{})
	return err
}

func stripeRecipe() *stripe.BackendConfig {
	policy := rebound.MustParse("TIMEOUT(80s) > RETRY(3, waitDuration:500ms, backoff:2, jitter:full, status:429|5xx)")
	ownAnswersStand := reboundhttp.WithClassifier(func(resp *http.Response, peek func() []byte) reboundhttp.Decision {
		if resp.StatusCode >= 400 && json.Valid(peek()) && !bytes.Contains(peek(), []byte(`"lock_timeout"`)) {
			return reboundhttp.Stop
		}
		return reboundhttp.Undecided
	})
	config := &stripe.BackendConfig{MaxNetworkRetries: stripe.Int64(0), HTTPClient: reboundhttp.NewClient(policy, ownAnswersStand)}

	shorten(policy)
	return config
}

func payWithStripe(ctx context.Context, url string, alone bool) error {
	config := &stripe.BackendConfig{}
	if !alone {
		config = stripeRecipe()
	}
	config.URL, config.LeveledLogger = &url, &stripe.LeveledLogger{Level: stripe.LevelNull}

	client := stripe.NewClient("sk_test_none", stripe.WithBackends(stripe.NewBackendsWithConfig(config)))

	_, err := client.V1PaymentIntents.Create(ctx, &stripe.PaymentIntentCreateParams{Amount: stripe.Int64(10)})
	return err
}

func inJSON(status int, body string, headers ...string) reply {
	r := reply{Status: status, Body: body, Header: http.Header{"Content-Type": {"application/json"}}}
	for _, name := range headers {
		r.Header.Set(name, "true")
	}
	return r
}

var (
	made      = inJSON(200, `{"id": "made"}`)
	cutAnswer = reply{Header: made.Header, Body: made.Body, Fault: reboundtest.Truncate}
	sdkCalls  = map[string]sdkCall{"OpenAI": askOpenAI, "an Anthropic message": askAnthropic, "an Anthropic batch": createAnthropicBatch, "Stripe": payWithStripe}
)

func sendings(ctx context.Context, call sdkCall, alone bool, script ...reply) (int, error) {
	server := reboundtest.NewServer(script...)
	defer server.Close()
	err := call(ctx, server.URL, alone)
	return len(server.Requests()), err
}

func TestNoRecipeSendsAWriteMoreOftenThanItsSDK(t *testing.T) {
	const failure = `{"error": {"type": "api_error"}}`
	troubles := []reply{
		reset, cutAnswer, {Status: 502, Body: "<h1>Bad Gateway</h1>"}, inJSON(429, `{"error": {"code": "lock_timeout"}}`),
		inJSON(500, failure, "X-Should-Retry"), inJSON(500, failure, "Stripe-Should-Retry"),
	}
	for _, status := range []int{400, 408, 409, 425, 429, 500, 503, 529} {
		troubles = append(troubles, inJSON(status, failure))
	}
	var all sync.WaitGroup
	for name, call := range sdkCalls {
		for _, trouble := range troubles {
			for _, script := range [][]reply{{trouble}, {reset, trouble}, {trouble, made}} {
				all.Go(func() {
					alone, aloneErr := sendings(t.Context(), call, true, script...)
					under, err := sendings(t.Context(), call, false, script...)
					if under > alone || under == 0 {
						t.Errorf("%s, %v: sent %d times alone, and %d under the recipe: %v", name, script, alone, under, err)
					}
					// Rebound has handed the answer over by the time that its body breaks.
					if aloneErr == nil && err != nil && trouble.Fault != reboundtest.Truncate {
						t.Errorf("%s, %v: it succeeds alone, but under the recipe: %v", name, script, err)
					}
				})
			}
		}
	}
	all.Wait()
}

func TestAnOuterRetryDoesNotPayUnderASecondKey(t *testing.T) {
	for _, script := range [][]reply{{reset}, {cutAnswer}, {reset, inJSON(409, `{"error": {}}`)}, {reset, inJSON(429, `{"error": {}}`)}, {reset, {Status: 503}}} {
		server := reboundtest.NewServer(script...)
		err := rebound.MustParse("RETRY(3, waitDuration:1ms)").Run(t.Context(), func(ctx context.Context) error {
			return payWithStripe(ctx, server.URL, false)
		})
		keys := map[string]bool{}
		for _, r := range server.Requests() {
			keys[r.Header.Get("Idempotency-Key")] = true
		}
		server.Close()
		if len(keys) != 1 || keys[""] || !errors.Is(err, rebound.ErrOutcomeUnknown) {
			t.Errorf("%v: under %d keys: %v", script, len(keys), err)
		}
	}
}
