package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/proxy"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
)

const (
	proxyTokenVariable = "REBOUND_ADMIN_TOKEN"
	// proxyGCPercent suits a heap that is small and almost all garbage. GOGC overrules it.
	proxyGCPercent = 200
)

// proxyFlags are those that are no field of the proxy's Config as they stand.
type proxyFlags struct {
	source                                  *source
	listen                                  *string
	protocol, ca, accessLog, admin, tokenAt string
	clientTimeout, drain                    string
}

func proxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL [--upstream URL]...",
		Short: "Put a policy between any HTTP client and a service",
		Long: `Put a policy between any HTTP client and the replicas of a service. The proxy's URL
is printed first. It forwards to its upstreams alone, and never repeats a write
that may have been carried out.

With -f, each profile that has "match" is a route, and the file reloads when it
changes. TERM lets the requests under way finish, and HUP reopens the access log.`,
		Example: `  rebound proxy --upstream http://127.0.0.1:8001 --upstream http://127.0.0.1:8002
  rebound proxy --upstream https://api.example.com -p 'TIMEOUT(3s) > RETRY(3) > CB(50%)'
  rebound proxy --upstream http://127.0.0.1:8001 -f rebound.yaml --listen :8080 --admin 127.0.0.1:9090`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var config proxy.Config
	var given proxyFlags
	flags := cmd.Flags()
	flags.StringArrayVar(&config.Upstreams, "upstream", nil, "the `URL` of a replica; give one for each")
	flags.BoolVar(&config.Spread, "spread", false, "spread the load over the healthy upstreams, and do not prefer the first")
	given.source, given.listen = addSource(cmd), addListen(cmd)
	flags.StringVar(&config.Guard, "guard", "", "also guard the proxy as a server, with this `LINE`")
	flags.StringVar(&given.admin, "admin", "", "serve /metrics and the status page on this `ADDRESS`")
	flags.StringVar(&given.tokenAt, "token-file", "", "a `FILE` with the admin's token, which allows forcing breakers, in place of $"+proxyTokenVariable)
	flags.StringVar(&given.accessLog, "access-log", "", "add a line of JSON for each request to this `FILE`; - is stdout")
	flags.BoolVar(&config.LogPaths, "log-paths", false, "put each request's path in the access log")
	flags.StringVar(&given.protocol, "protocol", "auto", "the `PROTOCOL` for upstreams: auto, http1, or http2, which is h2c without TLS")
	flags.StringVar(&given.ca, "ca", "", "also trust the certificates in this PEM `FILE`")
	flags.BoolVar(&config.PreserveHost, "preserve-host", false, "send the client's Host header, and not the upstream's")
	flags.IntVar(&config.TrustedProxies, "trust-proxies", 0, "believe the X-Forwarded headers of the `N` proxies in front of this one")
	flags.BoolVar(&config.Propagate, "propagate", false, "believe a client's priority, and tell upstreams that and the time left")
	flags.IntVar(&config.MaxHeaderBytes, "max-header-bytes", 64<<10, "refuse a request whose header has more than about `N` bytes")
	flags.StringVar(&given.clientTimeout, "client-timeout", "1m", "drop a client that holds up a transfer for this `DURATION`")
	flags.StringVar(&given.drain, "drain", "25s", "on TERM, give the requests under way this `DURATION` to finish")
	for _, name := range []string{"upstream", "listen", "guard", "admin", "trust-proxies", "max-header-bytes", "client-timeout", "drain"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
	_ = cmd.RegisterFlagCompletionFunc("protocol", cobra.FixedCompletions([]string{"auto", "http1", "http2"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := given.check(&config); err != nil {
			return err
		}
		if err := given.complete(cmd, &config); err != nil {
			return err
		}
		p, err := proxy.New(config)
		if err != nil {
			return err
		}
		return given.run(cmd, p)
	}
	return cmd
}

// check also reads the durations.
func (f *proxyFlags) check(config *proxy.Config) (err error) {
	if config.ClientTimeout, err = spec.ParseDuration(f.clientTimeout); err != nil {
		return fmt.Errorf("--client-timeout: %w", err)
	}
	if config.Drain, err = spec.ParseDuration(f.drain); err != nil {
		return fmt.Errorf("--drain: %w", err)
	}
	switch {
	case config.TrustedProxies < 0:
		return errors.New("--trust-proxies cannot be negative")
	case config.MaxHeaderBytes < 1:
		return errors.New("--max-header-bytes must be more than 0")
	case config.ClientTimeout <= 0:
		return errors.New("--client-timeout must be more than 0")
	case config.LogPaths && f.accessLog == "":
		return errors.New("--log-paths goes with --access-log")
	case f.tokenAt != "" && f.admin == "":
		return errors.New("--token-file goes with --admin")
	case config.Guard != "":
		if _, err := parseLine(config.Guard); err != nil {
			return fmt.Errorf("--guard: %w", err)
		}
	}
	return f.source.single()
}

// complete fills in the rest of the Config.
func (f *proxyFlags) complete(cmd *cobra.Command, config *proxy.Config) (err error) {
	config.Protocol, config.Admin, config.Messages = proxy.Protocol(f.protocol), f.admin != "", cmd.ErrOrStderr()
	if f.ca != "" {
		if config.CA, err = os.ReadFile(f.ca); err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
	}
	if config.Token, err = f.token(); err != nil {
		return err
	}
	switch f.accessLog {
	case "":
	case "-":
		config.AccessLog = func() (io.WriteCloser, error) { return keptOpen{cmd.OutOrStdout()}, nil }
	default:
		config.AccessLog = func() (io.WriteCloser, error) {
			return os.OpenFile(f.accessLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		}
	}
	if len(f.source.files) > 0 {
		config.File, config.Line = f.source.files[0], builtin.Default().String()
		config.Profile, err = f.source.unrouted()
		return err
	}
	steps, err := f.source.steps()
	config.Line = steps.String()
	return err
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// token is empty if there is none, and nothing can then be forced.
func (f *proxyFlags) token() (string, error) {
	if f.admin == "" || f.tokenAt == "" && strings.TrimSpace(os.Getenv(proxyTokenVariable)) == "" {
		return "", nil
	}
	return forceToken(f.tokenAt)
}

// unrouted returns the name of the profile for the requests that no route matches. It is empty if the file has routes, and no profile for the rest.
func (s *source) unrouted() (string, error) {
	set, err := readProfiles(s.files[0], profile.Parse)
	if err != nil {
		return "", err
	}
	if len(s.profiles) > 0 {
		_, err := set.Find(s.profiles[0])
		return s.profiles[0], err
	}
	if found, err := set.Find("default"); err == nil {
		return found.Name, nil
	}
	if slices.ContainsFunc(set.Profiles, func(p *profile.Profile) bool { return p.Match != nil }) {
		return "", nil
	}
	if _, err := s.steps(); err != nil { // which says how to choose among several
		return "", err
	}
	return set.Profiles[0].Name, nil
}

// run prints the URLs, and serves until a signal. A second one does not wait for the drain.
func (f *proxyFlags) run(cmd *cobra.Command, p *proxy.Proxy) error {
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", *f.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	if err := p.Check(listener); err != nil {
		return err
	}
	urls := listenerURL(listener) + "\n"
	var admin net.Listener
	if f.admin != "" {
		if admin, err = new(net.ListenConfig).Listen(cmd.Context(), "tcp", f.admin); err != nil {
			return fmt.Errorf("--admin: %w", err)
		}
		urls += listenerURL(admin) + "\n"
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(proxyGCPercent)
	}
	running, hurry, release := watchSignals(cmd.Context(), p.Refresh)
	defer release()
	fmt.Fprint(cmd.OutOrStdout(), urls)
	return p.Serve(running, hurry, listener, admin)
}

// watchSignals returns a context that the first INT or TERM ends, and one that the second does.
func watchSignals(ctx context.Context, onHangUp func()) (first, second context.Context, release func()) {
	second, endSecond := context.WithCancel(ctx)
	first, endFirst := context.WithCancel(second)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a log's reader that has gone must not end the proxy
	go func() {
		for got := range signals {
			switch {
			case got == syscall.SIGHUP:
				go onHangUp()
			case first.Err() == nil:
				endFirst()
			default:
				endSecond()
			}
		}
	}()
	return first, second, func() {
		signal.Stop(signals)
		close(signals)
		endFirst()
		endSecond()
	}
}

func listenerURL(listener net.Listener) string {
	at := *listener.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + at.String()
}
