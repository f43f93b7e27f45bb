package toolcall

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/lazy"
)

// headLength is how much of an error's text is read. What comes later is mostly
// quoted matter, such as a page or a program's output.
const headLength = 1000

const (
	// statusLabel is what shows that a number is an HTTP status.
	statusLabel = `(?:status(?:[ _]?code)?|http(?:/[\d.]+)?(?: error)?|(?:api|server) error|error code|responded with|returned)["']?[ :=(]{1,3}`

	throttled = `too many requests|rate[ _-]?limit(?:ed|[ _]?(?:exceeded|reached|hit|error))|exceeded (?:a |the |your )?(?:\w+ )?rate limit|` +
		`ThrottlingException|` + statusLabel + `429`
	unreachable = `fetch failed|socket hang up|network error|connection (?:reset|refused|closed|aborted|error|terminated unexpectedly)|` +
		`due to a connection issue|could not connect to|server disconnected|broken pipe|temporary failure in name resolution|` +
		`ECONN(?:RESET|REFUSED|ABORTED)|EAI_AGAIN|EPIPE|E(?:HOST|NET)UNREACH|ConnectError|ERR_CONNECTION_(?:RESET|REFUSED|CLOSED|TIMED_OUT)`
	slow = `(?:request|connect|connection|read|handshake|gateway|operation) (?:timed out|time-?out)|timeout of \d+ms exceeded|i/o timeout|` +
		`aborted due to timeout|deadline[ _]exceeded|ETIMEDOUT|(?:Read|Connect)Timeout(?:Error)?`
	unwell = `(?:service|temporarily) unavailable|bad gateway|overloaded_error|(?:is|are) (?:currently )?overloaded|code = Unavailable|` +
		`(?:try again|retry) later|` + statusLabel + `(?:408|502|503|504|529)`
)

// Transient returns the pattern of the phrases in which servers and their libraries report passing trouble.
// A match is not enough for a retry: see [Rules.Do].
func Transient() *regexp.Regexp { return transient() }

var (
	transient  = phrases(throttled, unreachable, slow, unwell)
	throttling = phrases(throttled)
	// mistake matches a report of the caller's mistake. A phrase of Transient that follows one is only quoted.
	mistake = phrases(`invalid|validation|validating|unknown (?:tool|field|argument)|not found|no such|does not exist|could not find|` +
		`access denied|not allowed|syntax error|must be|ENOENT|ENOTFOUND|3260[0-2]`)
	// lasting matches what settles the matter wherever it stands: a quota that is spent, or a status
	// that blames the caller. 403 is not one, since some services throttle with it.
	lasting = phrases(`insufficient_quota|exceeded your current quota|(?:quota|usage limit) (?:limit )?exceeded|insufficient credits`,
		statusLabel+`4(?:0[0-24-79]|1\d|2[0-8])`)
	// location matches a URL or a path, whose words say nothing of the error.
	location  = lazy.Regexp(`\w+://[^\s'"]+|(?:^|[\s'"(=])(?:[.~]*/|\w:\\)[^\s'"]+`)
	askedWait = lazy.Regexp(`(?i)\b(?:retry[ -]after|(?:try again|retry) in):? (\d{1,7}(?:\.\d+)?) ?(ms|s|secs?|seconds?|minutes?)\b`)
)

// phrases matches any of the patterns as whole words, in any case.
func phrases(patterns ...string) func() *regexp.Regexp {
	return lazy.Regexp(`(?i)\b(?:` + strings.Join(patterns, "|") + `)\b`)
}

// refusalCodes are the JSON-RPC errors for a request that was not run: it could not be parsed, was
// invalid, named no method, had bad parameters, or had the wrong headers, capabilities or revision.
var refusalCodes = []int64{-32700, -32600, -32601, -32602, -32020, -32021, -32022}

func (r *Reply) refused() bool { return r.Kind == RPCError && slices.Contains(refusalCodes, r.Code) }

func (r *Reply) head() string { return r.Text[:min(len(r.Text), headLength)] }

// diagnose says whose trouble a failure is. It is Ours, which counts neither way, if there is no telling.
func (r *Rules) diagnose(reply *Reply, arguments func() []byte) driver.Trouble {
	switch {
	case reply.refused():
		return driver.Nobody
	case reply.Kind >= Lost, r.Match != nil && r.Match.MatchString(reply.Text[:min(len(reply.Text), 64<<10)]):
		return passingTrouble(reply.head())
	case r.Match != nil:
		return driver.Nobody
	}
	text := location().ReplaceAllString(reply.head(), " ")
	if lasting().MatchString(text) {
		return driver.Nobody
	}
	lead, otherwise := text, driver.Ours
	if at := mistake().FindStringIndex(text); at != nil {
		lead, otherwise = text[:at[0]], driver.Nobody
	}
	evidence := Transient().FindAllString(lead, -1)
	var given []byte
	if evidence != nil && arguments != nil {
		given = bytes.ToLower(arguments())
	}
	for _, phrase := range evidence {
		if !bytes.Contains(given, []byte(strings.ToLower(phrase))) {
			return passingTrouble(text)
		}
	}
	return otherwise
}

func passingTrouble(text string) driver.Trouble {
	if throttling().MatchString(text) {
		return driver.Throttling
	}
	return driver.Failing
}

// waitIn returns the wait that an error's text asks for, or zero.
func waitIn(text string) time.Duration {
	match := askedWait().FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0
	}
	count, _ := strconv.ParseFloat(match[1], 64)
	unit := time.Second
	if match[2] == "ms" {
		unit = time.Millisecond
	} else if strings.HasPrefix(match[2], "minute") {
		unit = time.Minute
	}
	return time.Duration(count * float64(unit))
}
