package spec

import (
	"slices"
	"strings"
)

// Suggest returns "; did you mean X?" if the word is a misspelling of one of the choices, or a part of
// just one. A wrong guess misleads more than none, so it does not look far.
func Suggest(word string, choices []string) string {
	word = Fold(word)
	allowed := min(len(word)/4, 2)
	if len(word) == 3 {
		allowed = 1
	}
	if near, edits := nearest(word, choices); near != "" && edits <= allowed {
		return didYouMean(near)
	}
	holders := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.Contains(Fold(choice), word) })
	if len(word) >= 3 && len(holders) == 1 {
		return didYouMean(holders[0])
	}
	return ""
}

func didYouMean(name string) string { return "; did you mean " + name + "?" }

// SuggestOrList is Suggest, but names all the choices when none is near.
func SuggestOrList(word string, choices []string) string {
	if hint := Suggest(word, choices); hint != "" {
		return hint
	}
	return "; use " + JoinOr(choices)
}

func nearest(folded string, choices []string) (near string, edits int) {
	const far = 48 // longer than any name, so longer words are not compared
	edits = far
	for _, choice := range choices {
		if len(folded) < far && len(choice) < far {
			if d := distance(folded, Fold(choice)); d < edits {
				near, edits = choice, d
			}
		}
	}
	return near, edits
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	width := len(b) + 1
	d := make([]int, (len(a)+1)*width)
	for at := range d {
		i, j := at/width, at%width
		switch {
		case i == 0 || j == 0:
			d[at] = i + j
		case a[i-1] == b[j-1]:
			d[at] = d[at-width-1]
		case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
			d[at] = 1 + min(d[at-1], d[at-width], d[at-2*width-2])
		default:
			d[at] = 1 + min(d[at-1], d[at-width], d[at-width-1])
		}
	}
	return d[len(d)-1]
}

// A foreignName is what other libraries call something, and what to write here.
type foreignName struct {
	step, names, advice string // the step is empty for a key of any
}

var foreignKeys = []foreignName{
	{"", "timeout perTryTimeout attemptTimeout", "write a step, TIMEOUT(3s)"},
	{"", "deadline maxElapsedTime maxDuration totalTimeout", "write a step, DEADLINE(3s)"},
	{"", "fallback fallbackMethod", useFallback},
	{"RETRY", "attempts", "write retries if it leaves out the first attempt, as Istio's does, or else maxAttempts"},
	{"RETRY", "maxRetries numRetries retryCount retryMax maxRetryAttempts", "did you mean retries?"},
	{"RETRY", "tries maxTries", "did you mean maxAttempts?"},
	{"RETRY", "delay wait backoffDelay baseDelay baseInterval initialBackoff initialInterval minBackoff minDelay minTimeout retryDelay retryWaitMin",
		"did you mean waitDuration?"},
	{"RETRY", "maxBackoff backoffMax maxInterval maxTimeout retryWaitMax exponentialMaxWaitDuration", "did you mean maxWait?"},
	{"RETRY", "factor backoffMultiplier exponentialBackoffMultiplier", "did you mean multiplier?"},
	{"RETRY", "randomizationFactor randomizedWaitFactor useJitter", "did you mean jitter?"},
	{"RETRY", "retryOn retryIf retryExceptions retryableStatusCodes retriableStatusCodes statusCodes",
		"list HTTP statuses in status and gRPC codes in codes, and choose errors in Go with rebound.RetryOn"},
	{"CB", "slidingWindowType", "the window's value says which it is, as in window:100 for calls and window:30s for time"},
	{"CB", "slowCallDurationThreshold", "did you mean slowCall?"},
	{"BULKHEAD", "maxConcurrentCalls maxConcurrency", "did you mean maxConcurrent?"},
	{"BULKHEAD", "maxWaitDuration", "did you mean maxWait?"},
}

const useFallback = "a fallback is code, so give it in Go with rebound.Fallback"

var foreignSteps = []foreignName{
	{"", "fallback", useFallback},
	{"", "rateLimit rateLimiter throttle", "did you mean LIMIT?"},
	{"", "timeLimiter", "did you mean TIMEOUT?"},
	{"", "breaker", "did you mean CB?"},
}

func adviceFor(table []foreignName, step, name string) string {
	for _, row := range table {
		if (row.step == "" || row.step == step) && slices.Contains(strings.Fields(Fold(row.names)), Fold(name)) {
			return "; " + row.advice
		}
	}
	return ""
}

// KeyHint says what to write in place of a key that the kind lacks, where the choices are allowed.
func (k *Kind) KeyHint(name string, choices []string) string {
	for _, key := range k.Keys {
		if slices.Contains(split(Fold(key.Long)), Fold(name)) {
			return didYouMean(key.Name)
		}
	}
	if advice := adviceFor(foreignKeys, k.Name, name); advice != "" {
		return advice
	}
	return SuggestOrList(name, choices)
}
