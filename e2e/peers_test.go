package e2e

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A peer is the other side of a call, on loopback.
type peer struct {
	name   string
	beyond string // the clients that cannot reach it
	// start returns a call to the peer, and the way to count the requests that it has had.
	start func(t *testing.T) (call, func() int)
}

func (p peer) but(clients string) peer {
	p.beyond = clients
	return p
}

// byHTTP2 is the same peer, for a client that tries HTTP/2.
func (p peer) byHTTP2() peer {
	return peer{name: p.name + ", by HTTP/2", beyond: "node-fetch2 node-fetch3", start: func(t *testing.T) (call, func() int) {
		c, requests := p.start(t)
		return call{URL: strings.Replace(c.URL, "http:", "https:", 1), HTTP2: true}, requests
	}}
}

// answers is a server that gives a status, and headers one to a line, exactly as they are written.
func answers(status int, headers string) peer {
	lines := strings.ReplaceAll(strings.TrimSuffix("Content-Length: 0\nConnection: close\n"+headers, "\n"), "\n", "\r\n")
	p := says(fmt.Sprintf("HTTP/1.1 %d Scripted\r\n%s\r\n\r\n", status, lines))
	p.name = fmt.Sprint(status, " ", headers)
	return p
}

// says is a server that reads a request, writes the text and closes the connection.
func says(text string) peer {
	return peer{name: text, start: func(t *testing.T) (call, func() int) {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			requests.Add(1)
			if req.Method != http.MethodConnect {
				_, _ = io.Copy(io.Discard, req.Body)
			}
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}))
		t.Cleanup(server.Close)
		return call{URL: server.URL}, func() int { return int(requests.Load()) }
	}}
}

// proxySays is a proxy that turns down every CONNECT.
func proxySays(status string) peer {
	return peer{name: "CONNECT: " + status, beyond: "fetch node-fetch2 node-fetch3", start: func(t *testing.T) (call, func() int) {
		proxy, requests := says("HTTP/1.1 " + status + "\r\nContent-Length: 0\r\n\r\n").start(t)
		return call{URL: "https://127.0.0.1:1/", Proxy: proxy.URL}, requests
	}}
}

var closedPort = peer{name: "a closed port", start: func(t *testing.T) (call, func() int) {
	server, requests := says("").start(t)
	return call{URL: refusing(t, server.URL)}, requests
}}

// untrusted has a certificate that is not for the name that is called.
var untrusted = peer{name: "a bad certificate", start: func(t *testing.T) (call, func() int) {
	server := quietServer(t)
	server.StartTLS()
	return call{URL: strings.Replace(server.URL, "127.0.0.1", "localhost", 1)}, func() int { return 0 }
}}

func quietServer(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server
}

// testCA returns the certificate that every httptest server has.
func testCA() string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// The frames, flags and error codes of RFC 9113.
const (
	dataFrame, headersFrame, resetFrame, settingsFrame, goAwayFrame         = 0, 1, 3, 4, 7
	endStream, endHeaders                                                   = 1, 4
	protocolError, internalError, refusedStream, cancelled, enhanceYourCalm = 1, 2, 7, 8, 11
)

// overHTTP2 is a server that ends its first request with a frame that has an error code, and answers the others with 200.
func overHTTP2(ending, code byte) peer {
	name := fmt.Sprintf("HTTP/2 frame %d with code %d", ending, code)
	return peer{name: name, beyond: "node-fetch2 node-fetch3", start: func(t *testing.T) (call, func() int) {
		var requests atomic.Int32
		speak := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			write := func(kind, flags, stream byte, payload ...byte) {
				_, _ = conn.Write(append([]byte{0, 0, byte(len(payload)), kind, flags, 0, 0, 0, stream}, payload...))
			}
			_, _ = io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
			write(settingsFrame, 0, 0)
			for head := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, head); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint16(head[1:])))
				switch kind, flags, stream := head[3], head[4], head[8]; {
				case kind != dataFrame && kind != headersFrame || flags&endStream == 0:
				case requests.Add(1) > 1:
					write(headersFrame, endStream|endHeaders, stream, 0x88) // :status 200
				case ending == resetFrame:
					write(resetFrame, 0, stream, 0, 0, 0, code)
				default:
					write(goAwayFrame, 0, 0, 0, 0, 0, stream, 0, 0, 0, code)
					return
				}
			}
		}
		server := quietServer(t)
		server.EnableHTTP2 = true
		server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": speak}
		server.StartTLS()
		return call{URL: server.URL, HTTP2: true}, func() int { return int(requests.Load()) }
	}}
}
