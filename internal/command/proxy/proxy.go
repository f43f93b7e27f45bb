// Package proxy puts a policy between any HTTP client and the replicas of a service. It is
// httputil.ReverseProxy over reboundhttp, which alone decides what is sent again.
package proxy

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

// Config says what a Proxy does.
type Config struct {
	Upstreams []string
	Spread    bool
	Protocol  Protocol
	CA        []byte // certificates in PEM, to trust beside the system's

	// Line is the policy of the requests that no route matches, unless Profile names one in File.
	Line, File, Profile string
	Guard               string // a line, or empty

	PreserveHost   bool
	TrustedProxies int  // how many stand in front of this one
	Propagate      bool // the time left and the priority

	MaxHeaderBytes int
	ClientTimeout  time.Duration // for a client's silence
	Drain          time.Duration

	AccessLog func() (io.WriteCloser, error) // opens it, at first and on each Refresh; or nil
	LogPaths  bool
	Admin     bool   // keep metrics and rates, for the admin's listener
	Token     string // for forcing breakers there, or empty
	Messages  io.Writer
}

// A Proxy is the handler, with all that it keeps. Serve runs it.
type Proxy struct {
	config    Config
	upstreams upstreams
	policies  *policies
	reverse   httputil.ReverseProxy
	guarded   http.Handler // the middleware, in front of reverse

	messages  *messages
	accessLog *accessLog          // or nil
	metrics   *metrics            // or nil
	admin     *reboundadmin.Admin // or nil
	active    atomic.Int64
}

// New checks a Config, and reads its files.
func New(config Config) (*Proxy, error) {
	p := &Proxy{config: config, messages: newMessages(config.Messages)}
	var err error
	if p.upstreams, err = parseUpstreams(config.Upstreams); err != nil {
		return nil, err
	}
	observers := p.observers()
	if p.policies, err = loadPolicies(&config, observers, p.reloadFailed); err != nil {
		return nil, err
	}
	if p.guarded, err = p.newGuard(observers); err != nil {
		return nil, fmt.Errorf("--guard: %w", reword(err))
	}
	if p.admin != nil {
		p.showPolicies()
	}
	transports, err := newTransports(&config, p.upstreams, p.policies.unrouted.Load())
	if err != nil {
		return nil, err
	}
	p.reverse = httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: transports, ModifyResponse: p.restate, ErrorHandler: p.fail,
		BufferPool: buffers{}, ErrorLog: log.New(io.Discard, "", 0), // it logs only broken bodies, which the events report
	}
	if config.AccessLog != nil {
		if p.accessLog, err = openAccessLog(config.AccessLog, p.messages); err != nil {
			return nil, fmt.Errorf("--access-log: %w", err)
		}
	}
	return p, nil
}

// observers returns the options that every policy gets.
func (p *Proxy) observers() []rebound.Option {
	options := []rebound.Option{rebound.WithObserver(p.messages.observe)}
	if p.config.AccessLog != nil {
		options = append(options, rebound.WithObserver(noteAttempt))
	}
	if p.config.Admin {
		p.metrics, p.admin = newMetrics(p.upstreams), reboundadmin.New(reboundadmin.WithToken(p.config.Token))
		options = append(options, rebound.WithObserver(p.metrics.observe), p.admin.Option())
	}
	return options
}

// noGuard refuses nothing. It is for the requests that need the middleware only for what their headers say.
const noGuard = "BULKHEAD(1000000)"

func (p *Proxy) newGuard(observers []rebound.Option) (http.Handler, error) {
	policy := rebound.MustParse(noGuard)
	if p.config.Guard != "" {
		var err error
		if policy, err = rebound.Parse(p.config.Guard, append(observers, rebound.WithName(guardName))...); err != nil {
			return nil, err
		}
		p.policies.guard = policy
	}
	var options []reboundhttp.MiddlewareOption
	if p.config.TrustedProxies > 0 {
		options = append(options, reboundhttp.LimitBy(reboundhttp.ForwardedFor(p.config.TrustedProxies)))
	}
	if p.config.Propagate {
		options = append(options, reboundhttp.PriorityBy(reboundhttp.PriorityHeader))
	}
	guard, err := reboundhttp.Middleware(policy, options...)
	if err != nil {
		return nil, err
	}
	return guard(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		v := visitOf(req.Context())
		v.hop.Context = req.Context()
		p.reverse.ServeHTTP(w, req.WithContext(&v.hop))
	})), nil
}

// needsGuard reports whether the middleware has anything to do for a request.
func (p *Proxy) needsGuard(header http.Header) bool {
	return p.config.Guard != "" || header["Rebound-Timeout"] != nil || header["Rebound-Patience"] != nil ||
		header["Rebound-Priority"] != nil || header["X-Envoy-Expected-Rq-Timeout-Ms"] != nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	p.active.Add(1)
	defer p.active.Add(-1)
	v := newVisit(w, req, p.config.ClientTimeout)
	if p.accessLog != nil {
		defer p.logVisit(v, time.Now())
	}
	returned := false
	defer func() { v.end(returned) }()
	p.serve(v)
	returned = true
}

func (p *Proxy) serve(v *visit) {
	if code, problem := p.upstreams.objection(v.req); code != 0 {
		v.failure = "bad_request"
		http.Error(v, "rebound: "+problem, code)
		return
	}
	v.policy = p.policies.match(v.req)
	if p.needsGuard(v.req.Header) {
		p.guarded.ServeHTTP(v, v.request(v))
		return
	}
	v.hop.Context = v
	p.reverse.ServeHTTP(v, v.request(&v.hop))
}

const bufferSize = 32 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

type buffers struct{}

func (buffers) Get() []byte  { return bufferPool.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(b []byte) { bufferPool.Put((*[bufferSize]byte)(b)) }
