// Package status holds the rules for HTTP statuses, methods and wait headers. It
// does not import net/http, so the checker and the generators can share it.
package status

import (
	"slices"
	"strconv"
)

// TooManyRequests is 429.
const TooManyRequests = 429

// NotActed lists the statuses by which a server says that it did not carry out
// the request, so that even a write may be sent again. A 408 or a 529 is not one:
// servers and proxies also send those after the handler has run.
var NotActed = []int{425, TooManyRequests}

// Refused is the header by which a guarded server says that no handler saw the request.
const Refused = "Rebound-Refused"

// Listed reports whether a RETRY step's status list holds a code.
func Listed(list []string, code int) bool {
	text := strconv.Itoa(code)
	return slices.Contains(list, text) || slices.Contains(list, text[:1]+"xx")
}

// Failure reports whether a status says that the server failed or throttled a request, and so gave no answer to it.
func Failure(code int) bool { return code == 408 || code == TooManyRequests || code >= 500 }

// ReadOnlyMethods lists those that are safe, in the sense of RFC 9110.
var ReadOnlyMethods = []string{"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"}

// ReadOnly reports whether a method is one of ReadOnlyMethods.
func ReadOnly(method string) bool { return slices.Contains(ReadOnlyMethods, method) }

// IdempotentMethods lists those that may be sent twice.
var IdempotentMethods = slices.Concat(ReadOnlyMethods, []string{"PUT", "DELETE"})

// Idempotent reports whether a method is one of IdempotentMethods.
func Idempotent(method string) bool { return slices.Contains(IdempotentMethods, method) }

// ProxyDenials are words, in lower case, by which a proxy turns down a CONNECT for good.
// net/http reports such an answer by its reason phrase alone, without the status.
var ProxyDenials = []string{
	"forbid", "denied", "auth", "allow", "block", "filter", "reject", "violation", "required", "bad request", "not found", "not implemented",
}
