package spec

import (
	"slices"
	"strconv"
	"strings"
)

const (
	httpMethods = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|CONNECT|QUERY"
	grpcCodes   = "CANCELLED|UNKNOWN|INVALID_ARGUMENT|DEADLINE_EXCEEDED|NOT_FOUND|ALREADY_EXISTS|PERMISSION_DENIED|" +
		"RESOURCE_EXHAUSTED|FAILED_PRECONDITION|ABORTED|OUT_OF_RANGE|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS|UNAUTHENTICATED"
)

// readList reads items joined by |. The result is sorted, shortest first, which
// puts numbers in order.
func (k *Key) readList(text string) (v Value, problem string) {
	for _, written := range split(text) {
		item, problem := k.readItem(strings.ToUpper(written))
		if problem != "" {
			if written != text {
				problem = "holds " + Quote(written) + ", which " + problem
			}
			return Value{}, problem
		}
		if slices.Contains(v.List, item) {
			continue
		}
		v.List = append(v.List, item)
		for i, l := len(v.List)-1, v.List; i > 0 && (len(item) < len(l[i-1]) || len(item) == len(l[i-1]) && item < l[i-1]); i-- {
			l[i], l[i-1] = l[i-1], item
		}
	}
	v.Text = strings.Join(v.List, "|")
	return v, ""
}

func (k *Key) readItem(upper string) (item, problem string) {
	n, _ := strconv.ParseUint(upper, 10, 16)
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
		codes := split(grpcCodes)
		for _, code := range codes {
			if Fold(code) == Fold(upper) {
				return code, ""
			}
		}
		return "", "is not the name of a gRPC error code" + Suggest(upper, codes)
	}
	return strconv.FormatUint(n, 10), problem
}

// checkMethod allows methods that it does not know, such as WebDAV's, unless
// they look like a slip of the hand.
func checkMethod(upper string) (problem string) {
	if upper == "" || strings.Trim(upper, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "" {
		return "is not an HTTP method"
	}
	known := split(httpMethods)
	if near, edits := nearest(upper, known); edits <= 1 && near != upper {
		return "is not an HTTP method" + Suggest(upper, known)
	}
	return ""
}
