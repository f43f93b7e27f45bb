package sdks

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func openAIRecipe() openai.Client {
	policy := rebound.MustParse(`TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, maxWait:2m, jitter:full,
		status:408|409|429|5xx, methods:POST)`)
	client := openai.NewClient(option.WithMaxRetries(0), option.WithHTTPClient(reboundhttp.NewClient(policy)))

	shorten(policy)
	return client
}

func recipe(t *testing.T, url string) *openai.Client {
	t.Setenv("OPENAI_BASE_URL", url)
	t.Setenv("OPENAI_API_KEY", "none")
	return new(openAIRecipe())
}

var question = openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")}}

func TestOpenAIOverTheRecipe(t *testing.T) {
	asJSON := http.Header{"Content-Type": {"application/json"}}
	answer := reply{Header: asJSON, Body: `{"choices": [{"message": {"content": "hi"}}]}`}
	for name, c := range map[string]struct {
		script           []reply
		requests, status int
		wait             time.Duration
	}{
		"all that the SDK retried": {script: []reply{{Status: 409}, reset, answer}, requests: 3},
		"a 500":                    {script: []reply{{Status: 500}, answer}, requests: 2},
		"a wait":                   {script: []reply{{Status: 429, Header: http.Header{"Retry-After-Ms": {"300.5"}}}, answer}, requests: 2, wait: 300 * time.Millisecond},
		"a spent quota":            {script: []reply{{Status: 429, Header: asJSON, Body: `{"error": {"type": "insufficient_quota"}}`}}, requests: 1, status: 429},
		"no multiplying":           {script: []reply{{Status: 503, Header: asJSON, Body: `{"error": {}}`}}, requests: 3, status: 503},
	} {
		server := reboundtest.NewServer(c.script...)
		client := recipe(t, server.URL)
		completion, err := client.Chat.Completions.New(t.Context(), question)
		seen := server.Requests()
		server.Close()
		refused, _ := errors.AsType[*openai.Error](err)
		switch {
		case len(seen) != c.requests || string(seen[0].Body) != string(seen[len(seen)-1].Body) || seen[len(seen)-1].At.Sub(seen[0].At) < c.wait:
			t.Errorf("%s: %+v", name, seen)
		case c.status == 0 && (err != nil || completion.Choices[0].Message.Content != "hi"), c.status != 0 && (refused == nil || refused.StatusCode != c.status):
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOpenAIStreamsForLongerThanTheTimeout(t *testing.T) {
	shortTimeouts(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range 10 {
			fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {\"content\": \"%d\"}}]}\n\n", i)
			w.(http.Flusher).Flush()
			time.Sleep(400 * time.Millisecond)
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	defer server.Close()
	client := recipe(t, server.URL)
	stream, text := client.Chat.Completions.NewStreaming(t.Context(), question), ""
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content
	}
	if text != "0123456789" || stream.Err() != nil {
		t.Error(text, stream.Err())
	}
}
