//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
)

const policy = "TIMEOUT(3s) > RETRY(3) > CB(50%)"

// A contender gives the command that has it listen on an address, and spread requests over two upstreams.
// Each peer retries, waits 3 s for an answer as the policy does, and has its admin API, TLS and reporting off.
type contender struct {
	name    string
	command func(l *lab, listen, a, b string) []string
}

var (
	rebound = contender{"rebound", func(l *lab, listen, a, b string) []string {
		return []string{l.rebound(), "proxy", "--listen", listen, "--upstream", "http://" + a, "--upstream", "http://" + b, "--spread", "-p", policy, "--admin", "127.0.0.1:0"}
	}}
	bare = contender{"bare", func(_ *lab, listen, a, _ string) []string {
		return []string{must(os.Executable()), "bare", listen, a}
	}}
	// bareTuned has the collector's setting that rebound proxy gives itself.
	bareTuned = contender{"bare, GOGC=200", func(l *lab, listen, a, b string) []string {
		return append([]string{"env", "GOGC=200"}, bare.command(l, listen, a, b)...)
	}}
	caddy = contender{"Caddy", func(l *lab, listen, a, b string) []string {
		_, port, _ := strings.Cut(listen, ":")
		return []string{"caddy", "run", "--config", l.write("Caddyfile", fmt.Sprintf(caddyfile, port, a, b))}
	}}
	nginx = contender{"nginx", func(l *lab, listen, a, b string) []string {
		return nginxCommand(l, "proxy", fmt.Sprintf(nginxProxy, a, b, listen))
	}}
	traefik = contender{"Traefik", func(l *lab, listen, a, b string) []string {
		return []string{
			"traefik", "--entrypoints.web.address=" + listen, "--global.checknewversion=false", "--global.sendanonymoususage=false",
			"--serverstransport.forwardingtimeouts.responseheadertimeout=3s",
			"--providers.file.filename=" + l.write("routes.yaml", fmt.Sprintf(traefikRoutes, a, b)),
		}
	}}
)

// The passive health checks of Caddy and nginx forget a failure after a second, since the faults here are that brief.
const caddyfile = `{
	admin off
	auto_https off
	persist_config off
}
http://:%s {
	bind 127.0.0.1
	reverse_proxy %s %s {
		lb_policy least_conn
		lb_try_duration 8s
		lb_retry_match {
			method GET
		}
		fail_duration 1s
		max_fails 3
		unhealthy_status 503
		transport http {
			response_header_timeout 3s
			keepalive_idle_conns_per_host 128
		}
	}
}
`

const nginxProxy = `upstream replicas {
	least_conn;
	server %s max_fails=3 fail_timeout=1s;
	server %s max_fails=3 fail_timeout=1s;
	keepalive 128;
}
server {
	listen %s;
	location / {
		proxy_pass http://replicas;
		proxy_http_version 1.1;
		proxy_set_header Connection "";
		proxy_connect_timeout 3s;
		proxy_read_timeout 3s;
		proxy_next_upstream error timeout http_502 http_503 http_504;
	}
}
`

func nginxCommand(l *lab, name, servers string) []string {
	text := "daemon off; master_process off; pid " + name + ".pid; events { worker_connections 4096; }\nhttp {\naccess_log off; keepalive_requests 1000000;\n"
	if os.Geteuid() == 0 { // it would look for the group nobody, which Debian lacks
		text = "user root; " + text
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		text += kind + "_temp_path " + name + "_" + kind + ";\n"
	}
	return []string{"nginx", "-p", l.dir, "-e", "stderr", "-c", l.write(name+".conf", text+servers+"}\n")}
}

const traefikRoutes = `http:
  routers:
    all: {rule: 'PathPrefix("/")', service: replicas, middlewares: [retry, breaker]}
  middlewares:
    retry: {retry: {attempts: 3}}
    breaker: {circuitBreaker: {expression: NetworkErrorRatio() > 0.5}}
  services:
    replicas: {loadBalancer: {servers: [{url: "http://%s"}, {url: "http://%s"}]}}
`
