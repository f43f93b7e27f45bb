package sdks

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

const modelPolicy = "TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, maxWait:2m, jitter:full, status:408|409|429|5xx, methods:POST)"

func twoProviders(first, second string) openai.Client {
	policy := rebound.MustParse(modelPolicy)
	spareKey := "second-key"

	providers := reboundhttp.WithEndpoints(
		reboundhttp.Endpoint{URL: first},
		reboundhttp.Endpoint{URL: second, Header: http.Header{"Authorization": {"Bearer " + spareKey}}},
	)
	client := openai.NewClient(option.WithBaseURL(first), option.WithMaxRetries(0),
		option.WithHTTPClient(reboundhttp.NewClient(policy, providers, reboundhttp.WithEventStreams())))

	return client
}

func tokens(words ...string) (events string) {
	for _, word := range words {
		events += fmt.Sprintf("data: {\"choices\": [{\"delta\": {\"content\": %q}}]}\n\n", word)
	}
	return events
}

func streamed(t *testing.T, client openai.Client) (text string, _ error) {
	stream := client.Chat.Completions.NewStreaming(t.Context(), question)
	defer func() { _ = stream.Close() }()
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content
	}
	return text, stream.Err()
}

func TestASecondProviderServesWhatTheFirstCannot(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "first-key")
	t.Setenv("OPENAI_ORG_ID", "first-organization")
	events := http.Header{"Content-Type": {"text/event-stream"}}
	for name, trouble := range map[string]reply{
		"down":              {Status: 503},
		"resetting":         reset,
		"throttled":         {Status: 429, Header: http.Header{"Retry-After": {"600"}}},
		"out of quota":      {Status: 429, Body: `{"error": {"type": "insufficient_quota"}}`},
		"a first error":     {Header: events, Body: "data: {\"error\": {\"type\": \"server_error\"}}\n\n"},
		"cut before a word": {Header: events, Body: tokens("lost"), Fault: reboundtest.Truncate},
	} {
		first, second := reboundtest.NewServer(trouble), reboundtest.NewServer(reply{Header: events, Body: tokens("a", "b", "c") + "data: [DONE]\n\n"})
		client := twoProviders(first.URL+"/v1", second.URL+"/openai/v1")
		var callers sync.WaitGroup
		for range 40 {
			callers.Go(func() {
				for range 3 {
					if text, err := streamed(t, client); text != "abc" || err != nil {
						t.Errorf("%s: %q, %v", name, text, err)
					}
				}
			})
		}
		callers.Wait()
		seen := second.Requests()
		if len(seen) != 120 || len(first.Requests()) == 0 {
			t.Errorf("%s: the first had %d requests, and the second %d", name, len(first.Requests()), len(seen))
		}
		for _, r := range seen {
			if r.URL != "/openai/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer second-key" || strings.Contains(fmt.Sprint(r.Header), "first-") {
				t.Fatalf("%s: the second got %s with %v", name, r.URL, r.Header)
			}
		}
		first.Close()
		second.Close()
	}
}

func TestAStreamThatHasBegunIsNotRepeatedElsewhere(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "first-key")
	first := reboundtest.NewServer(reply{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: tokens("a", "b", "c"), Fault: reboundtest.Truncate})
	second := reboundtest.NewServer()
	defer first.Close()
	defer second.Close()
	if text, err := streamed(t, twoProviders(first.URL, second.URL)); text != "a" || err == nil || len(second.Requests()) > 0 {
		t.Errorf("%q, %v", text, err)
	}
}

// A model answers in memory, after a while, and counts the tokens that it has been asked for.
type model struct{ used atomic.Int64 }

func (m *model) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	cost := 250 + len(body)%500
	m.used.Add(int64(cost))
	time.Sleep(2 * time.Second)
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"usage": {"total_tokens": %d}}`, cost)
	return w.Result(), req.Body.Close()
}

func TestUseStaysNearTheLimitOfTokensWhateverTheEstimate(t *testing.T) {
	for _, estimate := range []int{50, 5000} {
		synctest.Test(t, func(t *testing.T) {
			provider, end := &model{}, time.Now().Add(10*time.Minute)
			policy := rebound.MustParse("RETRY(3, jitter:full) > LIMIT(30000/min, burst:15000) > LIMIT(500/min, charge:call)")
			client := openai.NewClient(option.WithBaseURL("http://127.0.0.1/"), option.WithAPIKey("none"), option.WithMaxRetries(0),
				option.WithHTTPClient(&http.Client{Transport: reboundhttp.NewTransport(provider, policy)}))
			var callers sync.WaitGroup
			for i := range 8 {
				callers.Go(func() {
					for chance := rand.New(rand.NewPCG(1, uint64(i))); time.Now().Before(end); {
						params := question
						params.Model = strings.Repeat("m", chance.IntN(500))
						ctx := rebound.WithCost(t.Context(), estimate)
						completion, err := client.Chat.Completions.New(ctx, params)
						if err != nil {
							time.Sleep(time.Second)
							continue
						}
						rebound.Settle(ctx, int(completion.Usage.TotalTokens))
					}
				})
			}
			time.Sleep(time.Until(end))
			share := float64(provider.used.Load()) / 300_000
			callers.Wait()
			if t.Logf("an estimate of %d used %.1f%%", estimate, 100*share); share < 0.9 || share > 1.1 {
				t.Error("that is not within a tenth of the limit")
			}
		})
	}
}
