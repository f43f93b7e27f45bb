package spec

import (
	"slices"
	"strconv"
)

const (
	httpMethods = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|CONNECT|QUERY"
	grpcCodes   = "CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS|PERMISSION_DENIED|" +
		"RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS|UNAUTHENTICATED"
)

// checkList sorts a list, shortest item first, which puts numbers in order.
func (k *Key) checkList(v *Value) (problem string) {
	var list []string
	for _, written := range v.List {
		item, problem := k.checkItem(inCase(written, 'a', 'A'))
		if problem != "" && len(v.List) > 1 {
			problem = "holds " + Quote(written) + ", which " + problem
		}
		if problem != "" {
			return problem
		}
		if slices.Contains(list, item) {
			continue
		}
		list = append(list, item)
		for i := len(list) - 1; i > 0 && (len(item) < len(list[i-1]) || len(item) == len(list[i-1]) && item < list[i-1]); i-- {
			list[i], list[i-1] = list[i-1], item
		}
	}
	v.List = list
	return ""
}

func (k *Key) checkItem(upper string) (item, problem string) {
	n := smallNumber(upper)
	switch {
	case upper == "NONE":
		return "", "must stand alone"
	case k.Form&Statuses != 0:
		if upper == "4XX" || upper == "5XX" {
			return upper[:1] + "xx", ""
		}
		if n < 400 || n > 599 {
			problem = "is not a status from 400 to 599, 4xx or 5xx"
		}
	case k.Form&ExitCodes != 0:
		// The range is that of Unix. Windows has more, and retries them when exit is not given.
		if n < 1 || n > 255 {
			problem = "is not an exit code from 1 to 255"
		}
	case k.Form&Methods != 0:
		return upper, checkMethod(upper)
	default:
		code, hint := findName(upper, grpcCodes)
		if code == "" {
			problem = "is not the name of a gRPC error code" + hint
		}
		return code, problem
	}
	return strconv.Itoa(n), problem
}

// smallNumber reads up to four digits, and returns 0 for anything else.
func smallNumber(text string) (n int) {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' || n > 999 {
			return 0
		}
		n = 10*n + int(c-'0')
	}
	return n
}

// checkMethod allows methods that it does not know, such as WebDAV's, unless
// they look like a slip of the hand.
func checkMethod(upper string) (problem string) {
	if upper == "" || !only(upper, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") {
		return "is not an HTTP method"
	}
	if _, hint := findName(upper, httpMethods); hint != "" {
		return "is not an HTTP method" + hint
	}
	return ""
}

// findName returns the one of the joined names that a word is. Failing that, it hints at one that is a slip away.
func findName(word, names string) (name, hint string) {
	word = Fold(word)
	for _, name := range split(names) {
		folded := Fold(name)
		if folded == word {
			return name, ""
		}
		if hint == "" && isSlip(word, folded) {
			hint = didYouMean(name)
		}
	}
	return "", hint
}

// isSlip reports whether two words differ only by a letter added, dropped or changed, or by two that are swapped.
func isSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
