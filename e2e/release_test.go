package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

// shell runs a script in the workspace, and returns its output.
func (w workspace) shell(script string, env ...string) string {
	w.t.Helper()
	return strings.TrimSpace(string(w.run(nil, append(append([]string{"env"}, env...), "bash", "-eo", "pipefail", "-c", script)...)))
}

// publish returns a git repository outside the checkout that holds the files as they are now.
func publish(t *testing.T) workspace {
	repo := workspace{t, t.TempDir()}
	repo.shell(`
		git init -q -b main && git config user.name Test && git config user.email test@example.com && git config commit.gpgsign false
		if [ "$(git -C "$FROM" rev-parse --is-shallow-repository)" = false ]; then git fetch -q "$FROM" HEAD && git reset -q FETCH_HEAD; fi
		git --work-tree="$FROM" add -A && git commit -q --allow-empty -m "The working tree" && git reset -q --hard
		git remote add origin https://github.com/rebound-go/rebound`, "FROM="+must(filepath.Abs("..")))
	for _, file := range must(filepath.Glob(repo.dir + "/contrib/*/go.mod")) {
		pin := regexp.MustCompile(`rebound v0\.0\.0-\d{14}-([0-9a-f]{12})\n`).FindSubmatch(must(os.ReadFile(file)))
		if pin != nil && repo.shell("git cat-file -t "+string(pin[1])+" || true") != "commit" {
			t.Log("this checkout lacks the commit that contrib requires, so the test pins its own")
			repo.shell("make pin && git commit -qam Pin")
			break
		}
	}
	return repo
}

func TestTheArchivesWork(t *testing.T) {
	t.Parallel()
	if runtime.GOOS+runtime.GOARCH != "linuxamd64" {
		t.Skip("it runs the archive for Linux on amd64")
	}
	if _, err := exec.LookPath(cmp.Or(os.Getenv("GORELEASER"), "goreleaser")); err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs GoReleaser: install it, or set GORELEASER to its path")
	}
	repo, user := publish(t), workspace{t, t.TempDir()}
	repo.shell("git tag v0.9.0 && make dist && cd dist && sha256sum -c checksums.txt", "LINUX_AMD64_ONLY=1")
	files := user.shell(`tar -xzf $DIST/rebound_*_linux_amd64.tar.gz && ./rebound --version && ls completions && tar -tzf $DIST/rebound-studio_*.tar.gz`, "DIST="+repo.dir+"/dist")
	for _, want := range []string{"rebound version 0.9.0", "rebound.bash", "rebound.zsh", "rebound.fish", "rebound.powershell", "\nindex.html", "\nengine.wasm"} {
		if !strings.Contains(files, want) {
			t.Errorf("no %q in:\n%s", want, files)
		}
	}
	runDocumentedCommands(t, user.dir)
	checkOperatingJobs(t, user.dir)
	checkForesight(t, user.dir)
}

// programs are what a user writes. Each prints "ok" if its main job worked.
var programs = map[string][2]string{
	"": {`"net/http"; "github.com/rebound-go/rebound/cache"; "github.com/rebound-go/rebound/reboundhttp"; "github.com/rebound-go/rebound/reboundtest"`, `
		server := reboundtest.NewServer(reboundtest.Statuses(503, 503, 200)...)
		client := reboundhttp.NewClient(rebound.MustParse(thrice))
		pages, _ := cache.New(nil, func(_ context.Context, url string) (*http.Response, error) { return client.Get(url) }, cache.Config{})
		page, err := pages.Get(ctx, server.URL)
		report(err == nil && page.Value.StatusCode == http.StatusOK)`},
	"/contrib/reboundgrpc": {`"net"; "google.golang.org/grpc"; "google.golang.org/grpc/credentials/insecure"; "google.golang.org/grpc/status"`, `
		calls := 0
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		go grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { calls++; return status.Error(14, "") })).Serve(listener)
		conn, _ := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithUnaryInterceptor(reboundgrpc.UnaryClient(rebound.MustParse(thrice))))
		report(conn.Invoke(ctx, "/a.B/C", status.New(0, "").Proto(), nil) != nil && calls == 3)`},
	"/contrib/reboundmcp": {`"github.com/modelcontextprotocol/go-sdk/mcp"`, `
		calls := 0
		call := reboundmcp.Middleware(rebound.MustParse(thrice), reboundmcp.RetryTools("a"))(func(context.Context, string, mcp.Request) (mcp.Result, error) {
			calls++
			return &mcp.CallToolResult{IsError: calls < 3, Content: []mcp.Content{&mcp.TextContent{Text: "503 Service Unavailable"}}}, nil
		})
		result, err := call(ctx, "tools/call", &mcp.CallToolRequest{Params: &mcp.CallToolParamsRaw{Name: "a"}})
		report(err == nil && !result.(*mcp.CallToolResult).IsError)`},
	"/contrib/reboundotel": {`"go.opentelemetry.io/otel/sdk/metric"; "go.opentelemetry.io/otel/sdk/metric/metricdata"`, `
		reader, data := metric.NewManualReader(), metricdata.ResourceMetrics{}
		telemetry, _ := reboundotel.New(metric.NewMeterProvider(metric.WithReader(reader)))
		rebound.MustParse(thrice, telemetry.Option()).Run(ctx, context.Context.Err)
		report(reader.Collect(ctx, &data) == nil && data.ScopeMetrics[0].Metrics[0].Name == "rebound.calls")`},
	"/contrib/reboundredis": {`"os"; "time"; "github.com/redis/go-redis/v9"`, `
		call := func() error {
			store := reboundredis.New(redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS")}), reboundredis.WithTimeout(time.Minute))
			return rebound.MustParse("LIMIT(1/h, shared:x)", rebound.WithStore(store)).Run(ctx, context.Context.Err)
		}
		report(call() == nil && call() != nil)`},
}

// installedOutput is what testdata/installed prints, which uses the root module's other packages.
const installedOutput = `reboundsql: 2 commits, <nil>
driver: "sent" after 3 attempts, <nil>
reboundadmin: 200, a page: true, names the policy: true
adaptive: 2 of 3 admitted`

const rootModule = "github.com/rebound-go/rebound"

func newProgram(t *testing.T, module string) workspace {
	w, own := workspace{t, t.TempDir()}, ""
	if module != "" {
		own = fmt.Sprintf("%q", rootModule+module)
	}
	w.shell("go mod init user")
	w.write("main.go", fmt.Sprintf(`package main
		import ("context"; "fmt"; %q; %s; %s)
		const thrice = "RETRY(3, waitDuration:1ms)"
		var ctx = context.Background()
		func report(worked bool) { fmt.Println(map[bool]string{true: "ok"}[worked]) }
		func main() { %s }`, rootModule, programs[module][0], own, programs[module][1]))
	return w
}

func TestItInstallsFromAGitURL(t *testing.T) {
	t.Parallel()
	repo, home := publish(t), workspace{t, t.TempDir()}
	// Other modules come from this machine's cache, so nothing goes to the network, and the cache gains nothing.
	cache := repo.shell(`for m in . contrib/*; do go -C $m mod download; done; go env GOMODCACHE`)
	env := []string{
		"GIT_CONFIG_GLOBAL=" + home.write("gitconfig", fmt.Sprintf("[url %q]\ninsteadOf = https://%s\n", "file://"+repo.dir, rootModule)), "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + rootModule, "GOSUMDB=off", "GOPROXY=file://" + cache + "/cache/download", "GOMODCACHE=" + home.dir + "/mod", "GOBIN=" + home.dir,
		"GOFLAGS=-modcacherw " + repo.shell("go env GOFLAGS"),
	}
	home.shell("go install "+rootModule+"/cmd/rebound@main", env...)
	checkMainJobs(t, home.dir)
	checkOperatingJobs(t, home.dir)
	checkForesight(t, home.dir)

	// make test has built these programs' dependencies with the race detector already.
	const run = "CGO_ENABLED=1 go run -race -mod=mod ."
	server, err := redistest.Start(false)
	if err == nil {
		defer server.Close()
		env = append(env, "REDIS="+server.Addr)
	}
	for module := range programs {
		if module == "/contrib/reboundredis" && redistest.Skippable(err) {
			continue
		}
		user := newProgram(t, module)
		if out := user.shell("go get "+rootModule+module+"@main && "+run, env...); out != "ok" {
			t.Errorf("%s printed %q", module, out)
		}
		if needs := user.shell("grep -c ' v[0-9]' go.mod"); module == "" && needs != "1" {
			t.Error("the library takes more than one line of go.mod:", user.shell("cat go.mod"))
		}
	}

	user := workspace{t, t.TempDir()}
	user.write("main.go", string(must(os.ReadFile("testdata/installed/main.go"))))
	if out := user.shell("go mod init user && go get "+rootModule+"@main && "+run, env...); out != installedOutput {
		t.Errorf("the other packages printed:\n%s", out)
	}
	if needs := user.shell("grep -c ' v[0-9]' go.mod"); needs != "1" {
		t.Error("they take more than one line of go.mod:", user.shell("cat go.mod"))
	}

	// The README's way, from a clone.
	for i, module := range []string{"", "/contrib/reboundgrpc"} {
		edits := regexp.MustCompile(`(?m)^go mod edit .*`).FindAllString(string(must(os.ReadFile("../README.md"))), i+1)
		if out := newProgram(t, module).shell(strings.ReplaceAll(strings.Join(edits, "\n"), "PATH/TO/CLONE", repo.dir)+"\n"+run, env...); out != "ok" {
			t.Errorf("%s printed %q", edits, out)
		}
	}
}
