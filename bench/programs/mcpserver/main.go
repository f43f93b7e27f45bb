// Mcpserver is a stdio MCP server whose one tool, echo, returns its text. It reads each request
// once and uses no SDK, so that it hides as little as it can of what stands before it.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
)

func main() {
	for in := bufio.NewReaderSize(os.Stdin, 64<<10); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Arguments struct{ Text json.RawMessage }
			}
		}
		if err := json.Unmarshal(line, &request); err != nil {
			log.Fatal(err)
		}
		const answer = `{"jsonrpc":"2.0","id":%s,"result":`
		if request.Method == "tools/list" {
			fmt.Printf(answer+`{"tools":[{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}}`+"\n", request.ID)
		} else {
			fmt.Printf(answer+`{"content":[{"type":"text","text":%s}]}}`+"\n", request.ID, request.Params.Arguments.Text)
		}
	}
}
