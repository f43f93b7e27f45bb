package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rebound-go/rebound/toolcall"
)

// maxLine is the longest message, in bytes.
const maxLine = 64 << 20

var errTooLong = errors.New("a message is longer than the limit of 64 MiB")

// eachLine visits the lines that are not blank. It returns nil at the end of the input. A
// bufio.Scanner would search a long line from its start again after each read of the pipe.
func eachLine(r io.Reader, visit func(line []byte)) error {
	reader := bufio.NewReaderSize(r, 64<<10)
	for line := []byte(nil); ; {
		part, err := reader.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxLine {
			return errTooLong
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			visit(line)
		}
		if line = nil; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// An object is a JSON object whose members are left as they were written. Unlike a
// struct, it matches names exactly, as the server will.
type object map[string]json.RawMessage

// objectOf returns nil for what is not an object.
func objectOf(text []byte) (o object) {
	if json.Unmarshal(text, &o) != nil {
		return nil
	}
	return o
}

func (o object) child(name string) object { return objectOf(o[name]) }

func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text)
	return text
}

func (o object) is(name string) bool { return string(o[name]) == "true" }

func (o object) list(name string) (items []object) {
	_ = json.Unmarshal(o[name], &items)
	return items
}

// key returns an id or a token in a form that is the same however it was spelt. It
// is empty if there is none.
func (o object) key(name string) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(o[name]))
	if decoder.UseNumber(); decoder.Decode(&value) != nil || value == nil {
		return ""
	}
	return fmt.Sprintf("%T %[1]v", value)
}

// with returns the object's text with one member replaced.
func (o object) with(name string, value any) json.RawMessage {
	changed := map[string]any{}
	for n, v := range o {
		changed[n] = v
	}
	changed[name] = value
	return encode(changed)
}

type members = map[string]any

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it is made of JSON that has been parsed
	return bytes.TrimSpace(text.Bytes())
}

func message(m members) []byte {
	m["jsonrpc"] = "2.0"
	return encode(m)
}

// isProtocol reports whether a line, which is m if it is an object, is a message or a batch of them.
func isProtocol(m object, line []byte) bool {
	if m != nil {
		return m["jsonrpc"] != nil
	}
	batch := object{"items": line}.list("items")
	return len(batch) > 0 && batch[0]["jsonrpc"] != nil
}

func cancellation(id any, reason string) []byte {
	return message(members{"method": "notifications/cancelled", "params": members{"requestId": id, "reason": reason}})
}

// replyOf sorts the response to a tools/call.
func replyOf(response object) *toolcall.Reply {
	reply := &toolcall.Reply{Value: response}
	if failure := response.child("error"); failure != nil {
		reply.Kind, reply.Text = toolcall.RPCError, failure.text("message")
		_ = json.Unmarshal(failure["code"], &reply.Code)
	} else if result := response.child("result"); result.is("isError") {
		var text bytes.Buffer
		for _, item := range result.list("content") {
			text.WriteString(item.text("text") + "\n")
		}
		reply.Kind, reply.Text = toolcall.ToolError, string(bytes.TrimSpace(text.Bytes()))
	}
	return reply
}
