package reboundadmin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

const maxOrderSize = 4 << 10

var sameOrigin http.CrossOriginProtection

// ServeHTTP answers as the package's comment says. It ignores the path, so it works under any prefix, stripped or not.
func (a *Admin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
	switch query := r.URL.Query(); {
	case r.Method == http.MethodPost:
		status, result := a.takeOrder(w, r)
		writeJSON(w, status, result)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.Set("Allow", "GET, HEAD, POST")
		writeJSON(w, http.StatusMethodNotAllowed, Result{Error: "use GET to read, and POST to force"})
	case query.Get("format") == "json" || strings.HasPrefix(r.Header.Get("Accept"), "application/json"):
		if report := a.report(r.Context(), strings.ToLower(strings.TrimSpace(query.Get("find")))); report != nil {
			writeJSON(w, http.StatusOK, report)
		} else {
			writeJSON(w, http.StatusServiceUnavailable, Result{Error: "the request ended before its report was ready"})
		}
	default:
		page := thePage()
		h.Set("Content-Security-Policy", page.security)
		h.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, page.html)
	}
}

func (a *Admin) takeOrder(w http.ResponseWriter, r *http.Request) (int, Result) {
	switch {
	case sameOrigin.Check(r) != nil:
		return refusal(http.StatusForbidden, "a page of another origin may change nothing")
	case a.token == nil:
		return refusal(http.StatusForbidden, "this admin is read-only, since it was given no token")
	case !a.hasToken(r):
		w.Header().Set("WWW-Authenticate", `Bearer realm="rebound"`)
		return refusal(http.StatusUnauthorized, "the token is missing or wrong")
	}
	var order Order
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderSize))
	decoder.DisallowUnknownFields() // a misspelt "key" would force the whole policy
	if err := decoder.Decode(&order); err != nil {
		return refusal(http.StatusBadRequest, `the body must be JSON of at most 4 KiB, with the strings "to", "name" and perhaps "key"`)
	}
	return a.carryOut(order)
}

// hasToken compares hashes, so that the time it takes does not even tell the token's length.
func (a *Admin) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(given[:], a.token[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
