package sql_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var (
	// home holds the servers' folders. It is not under TMPDIR, which may be closed to their user, or too long for a socket's name.
	home string
	// owner runs the servers, since PostgreSQL will not run as root. It is nil for any other user.
	owner *syscall.Credential
)

func TestMain(m *testing.M) {
	check(mysql.SetLogger(&mysql.NopLogger{}))
	home = must(os.MkdirTemp("/tmp", "rebound-sql"))
	defer os.RemoveAll(home)
	if os.Geteuid() == 0 {
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		check(os.Chown(home, uid, gid))
	}
	m.Run()
}

// program finds a server. Without it the test is skipped, which in CI is a failure.
func program(t testing.TB, variable, name, pattern string) string {
	onPath, _ := exec.LookPath(name)
	installed, _ := filepath.Glob(pattern)
	slices.Reverse(installed)
	path := cmp.Or(append([]string{os.Getenv(variable), onPath}, installed...)...)
	if path != "" {
		return must(filepath.EvalSymlinks(path))
	}
	skip := t.Skipf
	if os.Getenv("CI") != "" {
		skip = t.Fatalf
	}
	skip("run make test as root on Debian, or set %s to the path of %s", variable, name)
	return ""
}

func command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = home, []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	endWithParent(cmd.SysProcAttr)
	return cmd
}

func run(args ...string) string {
	out, err := command(args...).CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", args, err, out))
	}
	return strings.TrimSpace(string(out))
}

// A server listens on a Unix socket alone, so it races with nobody for a port. Drivers reach it through a relay.
type server struct {
	dir, socket string
	args        []string
	ready       string         // in its log, once it takes connections
	quit        syscall.Signal // ends it at once
	cmd         *exec.Cmd
}

func (s *server) start() {
	log, logged, err := os.Pipe()
	check(err)
	cmd := command(s.args...)
	cmd.Stderr = logged
	check(cmd.Start())
	check(logged.Close())
	s.cmd = cmd
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if fmt.Fprintln(&said, lines.Text()); strings.Contains(lines.Text(), s.ready) {
			go func() {
				_, _ = io.Copy(io.Discard, log)
				_ = log.Close()
			}()
			return
		}
	}
	panic(fmt.Sprintf("%s did not start:\n%s", s.args[0], &said))
}

func (s *server) stop(signal syscall.Signal) {
	if s.cmd != nil {
		_, _ = s.cmd.Process.Signal(signal), s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *server) startFor(t testing.TB) *server {
	t.Cleanup(func() {
		s.stop(s.quit)
		os.RemoveAll(s.dir)
	})
	s.start()
	return s
}

var initdb sync.Once

func startPostgres(t testing.TB, settings ...string) *server {
	path, empty := program(t, "POSTGRES", "postgres", "/usr/lib/postgresql/*/bin/postgres"), home+"/empty"
	initdb.Do(func() {
		run(filepath.Dir(path)+"/initdb", "--no-sync", "--wal-segsize=1", "--auth=trust", "--username=test", empty)
	})
	dir := run("mktemp", "-d", home+"/XXXXXX")
	run("cp", "-Rp", empty+"/.", dir)
	s := &server{dir: dir, socket: dir + "/.s.PGSQL.5432", args: []string{path, "-D", dir, "-k", dir}, ready: "ready to accept", quit: syscall.SIGQUIT}
	for _, setting := range append([]string{"listen_addresses=", "fsync=off", "shared_buffers=8MB", "dynamic_shared_memory_type=mmap", "deadlock_timeout=10ms", "autovacuum=off"}, settings...) {
		s.args = append(s.args, "-c", setting)
	}
	return s.startFor(t)
}

func startMariaDB(t testing.TB) *server {
	path := program(t, "MARIADBD", "mariadbd", "/usr/sbin/mariadbd")
	dir := run("mktemp", "-d", home+"/XXXXXX")
	run("mkdir", dir+"/test")
	s := &server{dir: dir, socket: dir + "/socket", ready: "ready for connections", quit: syscall.SIGKILL}
	s.args = []string{
		path, "--no-defaults", "--datadir=" + dir, "--tmpdir=" + dir, "--socket=" + s.socket, "--skip-networking", "--skip-grant-tables",
		"--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--innodb-use-native-aio=0", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync",
	}
	return s.startFor(t)
}
