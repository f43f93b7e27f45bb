//go:build unix

package e2e

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

var proxyBytes = flag.Int64("proxy.bytes", 128<<20, "how much passes each way through the proxy")

func TestTheProxy(t *testing.T) {
	binary := buildCommand(t)
	for name, test := range map[string]func(proxyUser){
		"loses no GET and doubles no POST as replicas die": proxyUser.killReplicas,
		"carries a huge body each way in constant memory":  proxyUser.carryHugeBodies,
		"ignores the environment's proxies":                proxyUser.ignoreEnvironment,
		"carries gRPC":                                     proxyUser.carryGRPC,
		"obeys signals, with a WebSocket open":             proxyUser.obeySignals,
	} {
		t.Run(name, func(t *testing.T) { test(proxyUser{t, binary, t.TempDir()}) })
	}
}

type proxyUser struct {
	*testing.T
	binary, dir string
}

// A daemon is a process that prints its URL first.
type daemon struct {
	*exec.Cmd
	url    string
	output *bufio.Reader
}

func (u proxyUser) launch(args ...string) *daemon {
	d := &daemon{Cmd: exec.Command(args[0], args[1:]...)}
	d.Dir, d.Stderr = u.dir, u.Output()
	d.output = bufio.NewReader(must(d.StdoutPipe()))
	must(0, d.Start())
	u.Cleanup(d.kill)
	d.url = d.nextLine()
	return d
}

func (d *daemon) nextLine() string { return strings.TrimSpace(must(d.output.ReadString('\n'))) }

func (d *daemon) kill() { _, _ = d.Process.Kill(), d.Wait() }

func (u proxyUser) proxy(args ...string) *daemon {
	return u.launch(append([]string{u.binary, "proxy"}, args...)...)
}

func (u proxyUser) upstream(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	u.Cleanup(server.Close)
	return server.URL
}

func (u proxyUser) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(u.dir, name))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (u proxyUser) await(what string, holds func() bool) {
	u.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatal("never:", what)
		}
	}
}

func (u proxyUser) get(url string) (code int, body string) {
	resp, err := http.Get(url)
	must(0, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

// A replica notes each POST, and answers a little later. Once it is told to, it is killed between the two.
const proxyReplica = `
const fs = require("node:fs");
let doomed = false;
process.on("SIGUSR2", () => { doomed = true; });
const server = require("node:http").createServer(async (req, res) => {
  let body = "";
  for await (const chunk of req) body += chunk;
  if (req.method === "POST") fs.appendFileSync("ledger", body + "\n");
  if (req.method === "POST" && doomed) process.kill(process.pid, "SIGKILL");
  setTimeout(() => res.end("ok"), 20);
}).listen(process.argv[1], "127.0.0.1", () => console.log("http://127.0.0.1:" + server.address().port));`

// Each client makes a GET and a POST in turn until there is a file named stop, and prints their statuses.
var proxyClients = map[string][]string{
	"curl": {"sh", "-c", `n=0; while [ ! -e stop ]; do n=$((n+1))
  curl -s --noproxy '*' -o /dev/null -w 'GET - %{http_code}\n' "$0" --next -s --noproxy '*' -o /dev/null -w "POST curl$n %{http_code}\n" -d "curl$n" "$0"
done`},
	"urllib": {"python3", "-u", "-c", `
import itertools, os, sys, urllib.error, urllib.request
def status(data):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], data) as response:
            response.read()
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
for n in itertools.takewhile(lambda _: not os.path.exists("stop"), itertools.count()):
    print(f"GET - {status(None)}")
    print(f"POST urllib{n} {status(f'urllib{n}'.encode())}")`},
	"fetch": {"node", "--input-type=module", "-e", `
import { existsSync } from "node:fs";
const status = async (init) => { const response = await fetch(process.argv[1], init); await response.text(); return response.status; };
for (let n = 0; !existsSync("stop"); n++) {
  console.log("GET - " + await status());
  console.log("POST fetch" + n + " " + await status({ method: "POST", body: "fetch" + n }));
}`},
}

// quietPort returns a free port below those that the system hands out, so that nothing takes it while its replica is down.
func quietPort() string {
	for {
		port := strconv.Itoa(20000 + rand.IntN(10000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(0, listener.Close())
			return port
		}
	}
}

func (u proxyUser) killReplicas() {
	replicas := []*daemon{u.launch("node", "-e", proxyReplica, quietPort()), u.launch("node", "-e", proxyReplica, quietPort())}
	proxy := u.proxy("--upstream", replicas[0].url, "--upstream", replicas[1].url, "--spread", "--access-log", "log")
	clients := map[string]*exec.Cmd{}
	for name, args := range proxyClients {
		if _, err := exec.LookPath(args[0]); err != nil {
			u.Log("SKIPPING", name, "for want of", args[0])
			continue
		}
		cmd, output := exec.CommandContext(u.Context(), args[0], append(args[1:], proxy.url)...), must(os.Create(filepath.Join(u.dir, name)))
		cmd.Dir, cmd.Stdout, cmd.Stderr, clients[name] = u.dir, output, os.Stderr, cmd
		must(0, cmd.Start())
		must(0, output.Close())
	}
	letCallsPass := func() {
		for name := range clients {
			want := len(u.lines(name)) + 4
			u.await("calls by "+name, func() bool { return len(u.lines(name)) >= want })
		}
	}
	const deaths = 4
	for turn := range deaths {
		letCallsPass()
		victim := replicas[turn%2]
		must(0, victim.Process.Signal(syscall.SIGUSR2))
		timer := time.AfterFunc(time.Minute, func() { _ = victim.Process.Kill() })
		if _ = victim.Wait(); !timer.Stop() {
			u.Fatal("a replica that was back got no POST")
		}
		letCallsPass()
		replicas[turn%2] = u.launch("node", "-e", proxyReplica, victim.url[strings.LastIndex(victim.url, ":")+1:])
	}
	must(0, os.WriteFile(filepath.Join(u.dir, "stop"), nil, 0o600))
	for name, cmd := range clients {
		if err := cmd.Wait(); err != nil {
			u.Error(name, err)
		}
	}

	done, inDoubt, calls := map[string]int{}, 0, 0
	for _, id := range u.lines("ledger") {
		done[id]++
	}
	for name := range clients {
		for _, line := range u.lines(name) {
			calls++
			switch call := strings.Fields(line); {
			case call[0] == "POST" && call[2] == "502" && done[call[1]] <= 1:
				inDoubt++
			case call[2] != "200" || call[0] == "POST" && done[call[1]] != 1:
				u.Errorf("%s: %s, done %d times", name, line, done[call[1]])
			}
		}
	}
	u.await("a line for each call", func() bool { return len(u.lines("log")) == calls })
	if said := strings.Count(strings.Join(u.lines("log"), "\n"), "outcome_unknown"); inDoubt < deaths || said != inDoubt {
		u.Errorf("%d POSTs failed, and %d were said to be in doubt", inDoubt, said)
	}
	u.Logf("%d calls, of which %d POSTs were in doubt", calls, inDoubt)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func (u proxyUser) carryHugeBodies() {
	size := *proxyBytes
	proxy := u.proxy("-p", "TIMEOUT(1m) > RETRY(3) > CB(50%)", "--admin", "127.0.0.1:0", "--upstream", u.upstream(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Got", fmt.Sprint(must(io.Copy(io.Discard, req.Body))))
		_, _ = io.CopyN(w, zeros{}, size)
	}))
	resp, err := http.Post(proxy.url, "", io.LimitReader(zeros{}, size))
	must(0, err)
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); n != size || err != nil || resp.Header.Get("Got") != fmt.Sprint(size) {
		u.Errorf("%s went up, and %d came down: %v", resp.Header.Get("Got"), n, err)
	}
	state, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", proxy.Process.Pid))
	if err != nil {
		u.Skip("only Linux tells the peak")
	}
	peakKB := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(state)[1])))
	if u.Logf("%d bytes each way in %d KiB", size, peakKB); peakKB > 50<<10 {
		u.Error("that is too much")
	}
}

func (u proxyUser) ignoreEnvironment() {
	other := u.upstream(func(http.ResponseWriter, *http.Request) { u.Error("the environment's proxy was used") })
	upstream := u.upstream(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	// net/http would pass over a proxy for a loopback address, and for this name only in lower case.
	proxy := u.launch("env", "HTTP_PROXY="+other, "http_proxy="+other, "NO_PROXY=", "no_proxy=", u.binary, "proxy", "--upstream", strings.Replace(upstream, "127.0.0.1", "LOCALHOST", 1))
	if code, body := u.get(proxy.url); body != "ok" {
		u.Error(code, body)
	}
}

func (u proxyUser) carryGRPC() {
	listener, service := must(net.Listen("tcp", "127.0.0.1:0")), health.NewServer()
	var stalled atomic.Int32
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		stalled.Add(1)
		<-stream.Context().Done()
		return nil
	}))
	healthpb.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	must(0, os.WriteFile(filepath.Join(u.dir, "routes.yaml"), []byte(`
slow: {match: /shop.Orders/, pipeline: 'TIMEOUT(500ms) > RETRY(3)'}
shut: {match: /shop.Shut/, pipeline: 'CB(force:open)'}`), 0o600))
	proxy := u.proxy("--upstream", "http://"+listener.Addr().String(), "-f", "routes.yaml")
	conn := must(grpc.NewClient(strings.TrimPrefix(proxy.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer func() { _ = conn.Close() }()

	for method, want := range map[string]codes.Code{"/grpc.health.v1.Health/Check": codes.OK, "/shop.Orders/Pay": codes.DeadlineExceeded, "/shop.Shut/Pay": codes.Unavailable} {
		if err := conn.Invoke(u.Context(), method, &healthpb.HealthCheckRequest{}, &healthpb.HealthCheckResponse{}); status.Code(err) != want {
			u.Error(method, err)
		}
	}
	client := healthpb.NewHealthClient(conn)
	if _, err := client.Check(u.Context(), &healthpb.HealthCheckRequest{Service: "none"}); status.Code(err) != codes.NotFound || stalled.Load() > 1 {
		u.Error(err, stalled.Load())
	}
	watch := must(client.Watch(u.Context(), &healthpb.HealthCheckRequest{}))
	first := must(watch.Recv()).GetStatus()
	service.Shutdown()
	if second := must(watch.Recv()).GetStatus(); first != healthpb.HealthCheckResponse_SERVING || second != healthpb.HealthCheckResponse_NOT_SERVING {
		u.Error(first, second)
	}
}

func (u proxyUser) obeySignals() {
	proxy := u.proxy("--access-log", "log", "--drain", "10m", "--upstream", u.upstream(func(w http.ResponseWriter, req *http.Request) {
		if socket, err := websocket.Accept(w, req, nil); err == nil {
			conn := websocket.NetConn(req.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}))
	socket, _, err := websocket.Dial(u.Context(), proxy.url, nil) //nolint:bodyclose // the socket has it
	must(0, err)
	defer func() { _ = socket.CloseNow() }()

	must(0, os.Rename(filepath.Join(u.dir, "log"), filepath.Join(u.dir, "log.1")))
	must(0, proxy.Process.Signal(syscall.SIGHUP))
	u.await("a new log", func() bool {
		u.get(proxy.url)
		return len(u.lines("log")) > 0
	})

	must(0, proxy.Process.Signal(syscall.SIGTERM))
	u.await("the end of listening", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(proxy.url, "http://"))
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
	must(0, socket.Write(u.Context(), websocket.MessageText, []byte("still here")))
	if _, echo, err := socket.Read(u.Context()); string(echo) != "still here" {
		u.Errorf("%q, %v", echo, err)
	}
	must(0, proxy.Process.Signal(syscall.SIGTERM))
	must(0, proxy.Wait())
	var last struct{ Status int }
	if log := u.lines("log"); json.Unmarshal([]byte(log[len(log)-1]), &last) != nil || last.Status != http.StatusSwitchingProtocols {
		u.Error(log)
	}
}
