package reboundadmin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundadmin"
)

// An order changes a breaker only with the token, only as it asked, and just when the answer says that it did.
func FuzzOrder(f *testing.F) {
	f.Add(`{"to":"open","name":"pay"}`, "Bearer "+token)
	f.Add(`{"to":"closed","name":"PAY#1","key":"https://a.test:443/"}`, "bearer  "+token)
	f.Add(`{"to":"open","name":"b.test"}`, "Bearer x")
	f.Add(`{"to":"reset","name":"mail","key":"[::1]"} trailing`, "")
	f.Add(`{"to":"open","name":"pay","host":"a.test"}`, "Basic "+token)
	f.Fuzz(func(t *testing.T, body, authorization string) {
		a := newAdmin(t)
		policies := []*rebound.Policy{a.policy("pay", "CB"), a.policy("mail", "CB")}
		for _, p := range policies {
			expect(t, getter(p)("https://a.test/", "https://b.test/"), nil)
		}
		forced := func() (names []string, to breaker.State) {
			for _, p := range policies {
				for _, b := range p.Breakers() {
					if b.State != breaker.Closed {
						names, to = append(names, p.Name()), b.State
					}
				}
			}
			return names, to
		}
		if !strings.Contains(authorization, token) {
			w := a.serve("POST", "/", body, "Authorization: "+authorization)
			if names, _ := forced(); w.Code != http.StatusUnauthorized || names != nil {
				t.Fatalf("without the token: %d, and %v are forced", w.Code, names)
			}
		}
		w := a.serve("POST", "/", body, "Authorization: Bearer "+token)
		var order reboundadmin.Order
		var result reboundadmin.Result
		_ = json.NewDecoder(strings.NewReader(body)).Decode(&order)
		expect(t, json.Unmarshal(w.Body.Bytes(), &result), nil)
		done, want := w.Code == http.StatusOK, breaker.Closed
		if done {
			want = map[string]breaker.State{"open": breaker.ForcedOpen, "closed": breaker.ForcedClosed, "reset": breaker.Closed}[order.To]
		}
		names, to := forced()
		if to != want || done != (result.Done != nil) || done != (result.Error == "") || w.Code >= 500 {
			t.Errorf("%d %s, and %v are %v", w.Code, w.Body, names, to)
		}
		for _, name := range names {
			expectIn(t, result.Done, name)
		}
		if named := fmt.Sprint(names); order.Name == "pay" && strings.Contains(named, "mail") || order.Key != "" && len(names) > 2 {
			t.Errorf("%+v forced %v", order, names)
		}
	})
}
