package reboundhttp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rebound-go/rebound/driver"
)

// A remainder is what a download still lacks, and the version that this must be of.
type remainder struct {
	next int64 // the position of the next byte in the content
	end  int64 // the position after the last byte that is wanted, or -1 if that is not known
	size int64 // of the whole content, or -1

	validator, value string // a header's name, and its value
	encoding         string
	decompressed     bool  // by net/http, so that a position here is none at the server
	from             *stop // where the latest piece came from, unless that was the first endpoint
}

// remainderKey finds the remainder that a request of this sender's asks for.
type remainderKey struct{ sender *sender }

// remainderOf returns all of a response's body as a remainder, if another request could safely go on with it.
func remainderOf(resp *http.Response) (r remainder, ok bool) {
	r.next, r.end, r.size, ok = extentOf(resp)
	r.validator, r.value = strongValidator(resp.Header)
	r.encoding, r.decompressed = resp.Header.Get("Content-Encoding"), resp.Uncompressed
	return r, ok && r.validator != ""
}

// strongValidator follows RFC 9110, sections 8.8.2.2 and 13.1.5. A date is strong only if the content was
// already old when it was sent, since it could otherwise change again within the same second.
func strongValidator(h http.Header) (name, value string) {
	if tag := h.Get("ETag"); tag != "" {
		if len(tag) < 2 || tag[0] != '"' || tag[len(tag)-1] != '"' {
			return "", ""
		}
		return "ETag", tag
	}
	modified, err := http.ParseTime(h.Get("Last-Modified"))
	sent, _ := http.ParseTime(h.Get("Date"))
	if err != nil || sent.Sub(modified) < time.Minute {
		return "", ""
	}
	return "Last-Modified", h.Get("Last-Modified")
}

// extentOf returns which part of the content a response holds, and the size of the whole. What is not known is -1.
func extentOf(resp *http.Response) (start, end, size int64, ok bool) {
	if resp.StatusCode != http.StatusPartialContent {
		return 0, resp.ContentLength, resp.ContentLength, resp.StatusCode == http.StatusOK
	}
	part, whole, _ := strings.Cut(strings.ToLower(resp.Header.Get("Content-Range")), "/")
	var last int64
	if _, err := fmt.Sscanf(part+"/", "bytes %d-%d/", &start, &last); err != nil {
		return 0, 0, 0, false
	}
	end, size = last+1, -1
	if _, err := fmt.Sscanf(whole+"/", "%d/", &size); whole != "*" && (err != nil || size < end) {
		return 0, 0, 0, false
	}
	return start, end, size, 0 <= start && start < end && (resp.ContentLength < 0 || resp.ContentLength == end-start)
}

// request asks for the remainder. What net/http has decompressed can only be fetched again from its start.
func (r remainder) request(s *sender, original *http.Request) *http.Request {
	req := original.Clone(context.WithValue(original.Context(), remainderKey{s}, r))
	if req.Header == nil {
		req.Header = http.Header{}
	}
	req.Header.Del("If-None-Match")
	req.Header.Del("If-Modified-Since")
	if r.decompressed {
		return req
	}
	wanted := fmt.Sprintf("bytes=%d-", r.next)
	if r.end != r.size {
		wanted += fmt.Sprint(r.end - 1)
	}
	req.Header.Set("Range", wanted)
	req.Header.Set("If-Range", r.value)
	return req
}

// isEmpty reports whether a response says that a body of unknown length broke after its last byte.
func (r remainder) isEmpty(resp *http.Response) bool {
	value := resp.Header.Get(r.validator)
	return r.end < 0 && resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && (value == "" || value == r.value) &&
		resp.Header.Get("Content-Range") == fmt.Sprint("bytes */", r.next)
}

// locate returns the part of the content that a response holds, or why the remainder does not begin there.
func (r remainder) locate(resp *http.Response) (start, end int64, err error) {
	start, end, size, ok := extentOf(resp)
	partial := resp.StatusCode == http.StatusPartialContent
	switch {
	case !partial && resp.StatusCode != http.StatusOK:
		err = &StatusError{resp.StatusCode}
	case resp.Header.Get(r.validator) != r.value, ok && size >= 0 && r.size >= 0 && size != r.size,
		resp.Header.Get("Content-Encoding") != r.encoding, resp.Uncompressed != r.decompressed:
		err = ErrChanged
	case !ok, start > r.next, partial && end <= r.next:
		err = errors.New("the server sent another range than it was asked for")
	}
	return start, end, err
}

// checkPiece finishes an attempt that asked for a remainder. It succeeds only if it brings the next byte, and the
// response's body then begins there. Otherwise the response is closed.
func checkPiece(ctx context.Context, a attempt, resp *http.Response) *driver.Outcome {
	r, asked := a.req.Context().Value(remainderKey{a.sender}).(remainder)
	if !asked {
		return nil
	}
	start, end, err := r.locate(resp)
	if err != nil {
		closeBody(resp.Body)
		return &driver.Outcome{Err: err, Effect: driver.Repeatable, Trouble: driver.Nobody, Local: true}
	}
	var source io.Reader = resp.Body
	for _, last := range [...]int64{end, r.end} {
		if last >= 0 {
			source = io.LimitReader(source, last-start)
		}
	}
	rest := bufio.NewReader(source)
	if _, err = io.CopyN(io.Discard, rest, r.next-start); err == nil { // a server may ignore Range
		_, err = rest.Peek(1)
		if errors.Is(err, io.EOF) && r.end < 0 && resp.StatusCode == http.StatusOK { // there was no more to come
			err = nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return a.brokeEarly(ctx, resp, err, false)
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{rest, resp.Body}
	return nil
}
