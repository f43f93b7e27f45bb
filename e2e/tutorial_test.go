package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const tutorial = "../docs/tutorial.md"

// A reader follows the tutorial in a module of their own.
type reader struct {
	workspace
	env      []string
	commands string // the latest block of them that ended
	printed  string // by those commands
	log      string // the file that running programs print to, once there are any
}

func TestTheTutorialCanBeFollowed(t *testing.T) {
	t.Parallel()
	bin, clone := t.TempDir(), must(filepath.Abs(".."))
	r := reader{workspace: workspace{t, t.TempDir()}, env: []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GOBIN=" + bin, "GOPROXY=off", "GOSUMDB=off"}}
	addresses := freeAddresses(2)
	page := strings.NewReplacer("PATH/TO/CLONE", clone, "go install", "go -C "+clone+" install",
		"127.0.0.1:8401", addresses[0], "127.0.0.1:8402", addresses[1]).Replace(string(must(os.ReadFile(tutorial))))

	// The sentence before a file's block ends with the file's name, and the one before a service's says to leave it running.
	blocks := regexp.MustCompile("(?s)(?:`([\\w.]+)`:\n\n|(leave it running):\n\n)?```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1)
	for _, block := range blocks {
		switch file, service, language, text := block[1], block[2] != "", block[3], block[4]; {
		case service:
			r.start(text)
		case language == "sh":
			r.commands, r.printed = text, r.shell(text, r.env...)
		case language == "text":
			r.expect(text)
		case file != "":
			r.write(file, text)
		default:
			t.Fatalf("the reader is not told what to do with:\n%s", text)
		}
	}
	if r.log == "" {
		t.Error("the tutorial started no service")
	}
}

func freeAddresses(n int) (addresses []string) {
	for range n {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// start runs a block of commands, of which the last runs until the test ends.
func (r *reader) start(commands string) {
	r.commands, r.printed = "", ""
	if r.log == "" {
		r.log = filepath.Join(r.t.TempDir(), "log")
	}
	log := must(os.OpenFile(r.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer func() { _ = log.Close() }()
	cmd := exec.Command("bash", "-ec", commands)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, append(os.Environ(), r.env...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // go run has a child
	must(0, cmd.Start())
	r.t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
}

// expect checks that each line of want is printed. Once services run, figures vary, and a line may take a while to come.
func (r *reader) expect(want string) {
	if r.log == "" {
		if line := firstMissing(r.printed, want); line != "" {
			r.t.Fatalf("no %q in:\n%s", line, r.printed)
		}
		return
	}
	figure := regexp.MustCompile(`key=\w+|\d[\d.]*(%|m?s|/s|/min)?`)
	for giveUp := time.Now().Add(5 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		got := string(must(os.ReadFile(r.log))) + r.shell(r.commands, r.env...)
		line := firstMissing(figure.ReplaceAllString(got, "N"), figure.ReplaceAllString(want, "N"))
		if line == "" {
			return
		}
		if time.Now().After(giveUp) {
			r.t.Fatalf("no %q in what ends with:\n%s", line, got[max(0, len(got)-4000):])
		}
	}
}

// firstMissing returns the first line of want that got lacks, whatever the spacing.
func firstMissing(got, want string) string {
	got = strings.Join(strings.Fields(got), " ")
	for line := range strings.Lines(want) {
		if line = strings.Join(strings.Fields(line), " "); !strings.Contains(got, line) {
			return line
		}
	}
	return ""
}
