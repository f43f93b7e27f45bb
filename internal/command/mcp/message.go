package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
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
	for start := [][]byte(nil); ; { // of a line that has filled the buffer
		part, err := reader.ReadSlice('\n')
		if len(start)*reader.Size()+len(part) > maxLine {
			return errTooLong
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			start = append(start, bytes.Clone(part))
			continue
		}
		if line := bytes.TrimSpace(bytes.Join(append(start, part), nil)); len(line) > 0 {
			visit(line)
		}
		start = nil
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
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
