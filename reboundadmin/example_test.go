package reboundadmin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundadmin"
)

func readReport(handler http.Handler, url string) (report reboundadmin.Report) {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, url+"?format=json", nil))
	if err := json.NewDecoder(answer.Body).Decode(&report); err != nil {
		log.Fatal(err)
	}
	return report
}

func Example() {
	mux := http.NewServeMux()

	admin := reboundadmin.New(reboundadmin.WithToken(os.Getenv("REBOUND_ADMIN_TOKEN")))
	payments := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)", rebound.WithName("payments"), admin.Option())
	admin.Add(payments)
	mux.Handle("/debug/rebound", admin)

	fmt.Println(readReport(mux, "/debug/rebound").Summary)
	payments.ForceOpen()
	fmt.Println(readReport(mux, "/debug/rebound").Summary)
	// Output:
	// No trouble in 1 policy.
	// Failing: payments (forced open).
}

func ExampleAdmin_AddSource() {
	profiles, err := config.LoadBytes([]byte("payments: TIMEOUT(3s) > RETRY(3) > CB(50%)\nreports: RETRY(3)"))
	if err != nil {
		log.Fatal(err)
	}
	admin := reboundadmin.New()

	admin.AddSource(profiles.InUse)
	admin.AddUnused(profiles.Unused)
	payments, err := profiles.Policy("payments", admin.Option())
	if err != nil {
		log.Fatal(err)
	}

	_ = payments.Run(context.Background(), func(context.Context) error { return nil })
	report := readReport(admin, "/")
	fmt.Println(report.Policies[0].Name, "is", report.Policies[0].State, "and", report.Unused[0].Name, "is not in use")
	// Output: payments is ok and reports is not in use
}

func ExampleWithToken() {
	admin := reboundadmin.New(reboundadmin.WithToken("dummy-token"))
	payments := rebound.MustParse("CB(50%)", rebound.WithName("payments"))
	admin.Add(payments)

	order := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"to": "open", "name": "payments"}`))
	order.Header.Set("Authorization", "Bearer dummy-token")
	answer := httptest.NewRecorder()
	admin.ServeHTTP(answer, order)
	fmt.Print(answer.Body)
	fmt.Println(payments.BreakerState())
	// Output:
	// {"done":["forced open: payments"]}
	// forced-open
}
