package gen

import "strings"

const exampleURL = `"https://example.com/"`

// usage returns the comment that says how to save the code and make a first call. The example is the lines that start with a tab.
func usage(target string, opts Options) string {
	var intro, example string
	if target == "go" {
		intro, example = goUsage(opts.goPackage())
	} else {
		intro, example = scriptUsage(target, opts)
	}
	return "//\n// " + intro + "\n//\n//\t" + strings.ReplaceAll(example, "\n", "\n//\t") + "\n"
}

func goUsage(pkg string) (intro, example string) {
	if pkg != "main" {
		return "Save this as retry.go in the folder of package " + pkg + ", and make a client:",
			"client := &http.Client{Transport: " + pkg + ".RetryTransport{}}"
	}
	return `Save this as retry.go, beside a main.go such as the one below, and try it with "go run main.go retry.go".`, `package main
import ("fmt"; "log"; "net/http")
func main() {
	client := &http.Client{Transport: RetryTransport{}}
	resp, err := client.Get(` + exampleURL + `)
	if err != nil { log.Fatal(err) }
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode)
}`
}

func scriptUsage(target string, opts Options) (intro, example string) {
	name, call := "withRetry", "withRetry(({ signal }) => fetch("+exampleURL+", { signal }))"
	switch target {
	case "fetch":
		name, call = "fetchWithRetry", "fetchWithRetry("+exampleURL+")"
	case "axios":
		name, call = "client", "client.get("+exampleURL+")"
	}
	extension, load := ".mjs", "import { "+name+` } from "./retry.mjs";`
	switch {
	case opts.TypeScript:
		extension = ".mts"
	case opts.CommonJS:
		extension, load = ".cjs", "const { "+name+` } = require("./retry.cjs");`
	}
	return "Save this as retry" + extension + ", and call it from another file, such as main" + extension + ":",
		load + "\n" + call + ".then((response) => console.log(response.status));"
}
