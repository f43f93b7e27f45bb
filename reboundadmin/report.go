package reboundadmin

import "time"

// A Report is the state of an Admin's policies at one moment. Policies and keys come worst first, and
// past 200 policies, 50 keys of one policy or 500 keys in all, the rest are only counted.
type Report struct {
	At       time.Time `json:"at"`
	Health   Health    `json:"health"`
	Summary  string    `json:"summary"`
	CanForce bool      `json:"canForce"` // the Admin has a token

	Policies     []Policy `json:"policies"`
	MorePolicies int      `json:"morePolicies,omitempty"`
	Unused       []Unused `json:"unused,omitempty"`
	Changes      []Change `json:"changes"` // the latest first
}

// Health is how much attention something needs.
type Health string

// The levels of Health, worst first.
const (
	Failing  Health = "failing"  // a breaker is open, or at least half of the latest calls or attempts failed
	Degraded Health = "degraded" // some of them failed, or were refused or queued
	Notice   Health = "notice"   // calls go well now, but something is forced, injected or shadowed, or failed lately
	OK       Health = "ok"
)

// A Policy is one policy in a Report. Its Row has the rates of all its calls.
type Policy struct {
	// Name is unique in the report. Those that share a name have "#1", "#2" and so on after it, and one with none is "unnamed".
	Name string `json:"name"`
	Line string `json:"line"`
	Row
	NoRates     string `json:"noRates,omitempty"`     // why it has none
	CannotForce string `json:"cannotForce,omitempty"` // why forcing it would change no call

	Keys         []Row `json:"keys"`
	MoreKeys     int   `json:"moreKeys,omitempty"`
	MoreTroubled int   `json:"moreTroubled,omitempty"` // how many of those are failing or degraded
}

// A Row is the state of a policy, or of one host or other key beneath it.
type Row struct {
	Key      string `json:"key,omitempty"` // its hash, as in events and logs
	Host     string `json:"host,omitempty"`
	Under    string `json:"under,omitempty"`    // the hash of the key that it lies beneath, if there is one
	Overflow bool   `json:"overflow,omitempty"` // it is the state that keys share when there is no room for their own

	Health  Health   `json:"health"`
	State   string   `json:"state"`             // in a word or two, such as "open", "queueing" or "idle"
	Reasons []string `json:"reasons,omitempty"` // for its Health, worst first
	Marks   []string `json:"marks,omitempty"`   // of "forced", "shadow" and "injected"
	Steps   []Step   `json:"steps,omitempty"`
	Rates   *Rates   `json:"rates,omitempty"`
}

// A Step is the state of a CB, a LIMIT, a BULKHEAD or a budget. It has the figures of its Kind, but for those that are zero.
type Step struct {
	Kind   string `json:"kind"` // "breaker", "limit", "bulkhead" or "budget"
	Step   string `json:"step"` // as in the line
	Shadow bool   `json:"shadow,omitempty"`
	Text   string `json:"text"` // its figures, in words

	State          string    `json:"state,omitempty"`
	Calls          int       `json:"calls,omitempty"`
	Failures       int       `json:"failures,omitempty"`
	ReopensAt      time.Time `json:"reopensAt,omitzero"`
	RefusedClients int       `json:"refusedClients,omitempty"`

	Limit   float64 `json:"limit,omitempty"` // a LIMIT's rate in a second, a BULKHEAD's slots or a budget's size
	Left    float64 `json:"left,omitempty"`  // of a budget or a LIMIT
	Running int     `json:"running,omitempty"`
	Waiting int     `json:"waiting,omitempty"`
}

// Rates are counts in a second, over the last minute. What its caller cancelled has not failed.
type Rates struct {
	Calls          float64 `json:"calls"`
	FailedCalls    float64 `json:"failedCalls"` // those refused included
	Attempts       float64 `json:"attempts"`
	FailedAttempts float64 `json:"failedAttempts"`
	Retries        float64 `json:"retries"` // hedges included
	Refusals       float64 `json:"refusals"`
	ShadowRefusals float64 `json:"shadowRefusals"`
	ShadowWaits    float64 `json:"shadowWaits"`
	Injections     float64 `json:"injections"`

	LastFailure string `json:"lastFailure,omitempty"` // its kind, such as "HTTP 503" or "a timeout"
	LastRefusal string `json:"lastRefusal,omitempty"` // the kind of step
	// History has how many attempts succeeded, failed and were refused in each whole 5 seconds of the last 5 minutes, oldest first.
	History [][3]int `json:"history"`
}

// A Change is something that happened to a policy, or to one of its keys.
type Change struct {
	At        time.Time `json:"at"`
	Policy    string    `json:"policy"`
	Key       string    `json:"key,omitempty"`
	Host      string    `json:"host,omitempty"`
	Text      string    `json:"text"`
	Shadow    bool      `json:"shadow,omitempty"`
	Times     int       `json:"times"`               // in a row, of which At is the last
	OtherKeys int       `json:"otherKeys,omitempty"` // that it happened to at about the same time
}

// Unused is a policy that is defined, and that nothing uses.
type Unused struct {
	Name string `json:"name"`
	Line string `json:"line"`
}

// An Order forces or resets breakers.
type Order struct {
	To string `json:"to"` // "open", "closed" or "reset"
	// Name is a policy's, and means all that have it unless it ends in a number such as "#2". If no
	// policy has it and Key is empty, it is taken for a Key under every policy.
	Name string `json:"name"`
	// Key is a host, with or without its port, or a key's hash. If it is empty, the order is for the whole policy.
	Key string `json:"key,omitempty"`
}

// A Result is the answer to an Order. It has an Error if nothing was changed.
type Result struct {
	Done  []string `json:"done,omitempty"`
	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"`
}
