package sdks

import (
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func streamingRecipe() *http.Client {
	policy := rebound.MustParse("TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, maxWait:2m, jitter:full, status:408|409|429|5xx, methods:POST)")
	streaming := reboundhttp.NewClient(policy, reboundhttp.WithEventStreams())

	shorten(policy)
	return streaming
}

func TestAStreamIsRetriedOnlyUntilItsFirstEvent(t *testing.T) {
	events := func(body string) reply {
		return reply{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}
	}
	for name, sdk := range map[string]struct {
		token, failure string
		read           func(url string) (string, error)
	}{
		"OpenAI": {
			token:   "data: {\"choices\": [{\"delta\": {\"content\": \"hi\"}}]}\n\n",
			failure: "data: {\"error\": {\"type\": \"server_error\", \"message\": \"busy\"}}\n\n",
			read: func(url string) (text string, _ error) {
				stream := recipe(t, url).Chat.Completions.NewStreaming(t.Context(), question, openaioption.WithHTTPClient(streamingRecipe()))
				for stream.Next() {
					text += stream.Current().Choices[0].Delta.Content
				}
				return text, stream.Err()
			},
		},
		"Anthropic": {
			token:   "event: content_block_delta\ndata: {\"type\": \"content_block_delta\", \"delta\": {\"type\": \"text_delta\", \"text\": \"hi\"}}\n\n",
			failure: "event: ping\ndata: {\"type\": \"ping\"}\n\nevent: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\", \"message\": \"busy\"}}\n\n",
			read: func(url string) (text string, _ error) {
				client, _ := anthropicAt(url, false)
				stream := client.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{Model: "m", MaxTokens: 10}, option.WithHTTPClient(streamingRecipe()))
				for stream.Next() {
					text += stream.Current().Delta.Text
				}
				return text, stream.Err()
			},
		},
	} {
		cut := events("data: {")
		cut.Fault = reboundtest.Truncate
		for _, c := range []struct {
			script   []reply
			text     string
			requests int
			fails    bool
		}{
			{[]reply{events(sdk.failure), cut, events(sdk.token)}, "hi", 3, false},
			{[]reply{events(sdk.token + sdk.failure)}, "hi", 1, true},
			{[]reply{events(sdk.failure)}, "", 3, true},
		} {
			server := reboundtest.NewServer(c.script...)
			text, err := sdk.read(server.URL)
			requests := len(server.Requests())
			server.Close()
			if text != c.text || requests != c.requests || (err != nil) != c.fails || c.fails && !strings.Contains(err.Error(), "busy") {
				t.Errorf("%s: %q after %d requests, and %v", name, text, requests, err)
			}
		}
	}
}
