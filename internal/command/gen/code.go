package gen

import (
	"embed"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/lazy"
	"github.com/rebound-go/rebound/internal/status"
)

// The templates are text/template with two conveniences: a line that holds only a
// control action leaves no blank line, and what stands in «guillemets» is TypeScript.
//
//go:embed templates
var sources embed.FS

var (
	controlLine = lazy.Regexp(`(?m)^[ \t]*(\{\{(?:if|else|end|define|template)\b[^}]*\}\})\n`)
	typeScript  = lazy.Regexp(`«([^»]*)»`)
	exported    = lazy.Regexp(`(?m)^export ((?:async )?(?:const|function) (\w+))`)
	imported    = lazy.Regexp(`(?m)^import (\w+) from (".*");`)
)

var templates = sync.OnceValue(func() *template.Template {
	all := template.New("").Option("missingkey=error").Funcs(template.FuncMap{"when": when, "list": list})
	files, _ := sources.ReadDir("templates")
	for _, file := range files {
		text, _ := sources.ReadFile("templates/" + file.Name())
		template.Must(all.New(strings.TrimSuffix(file.Name(), ".tmpl")).Parse(controlLine().ReplaceAllString(string(text), "$1")))
	}
	return all
})

// when returns the text if the condition holds, and otherwise nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// list joins with commas the items that are not empty.
func list(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ", ")
}

// maxTimer is the longest delay that setTimeout does not take for zero.
const maxTimer = math.MaxInt32 * time.Millisecond

func (p *flat) code(target string, opts Options) string {
	if p.idle != nil && p.idle.Duration > 0 {
		p.lose(named(p.idle), leftOut)
	} else if p.idle != nil {
		p.note("this code's TIMEOUT never limits the body, so it needs no " + named(p.idle))
	}
	spell := goDuration
	if target != "go" {
		spell = func(d time.Duration) string { return number(float64(min(d, maxTimer)) / 1e6) }
		if max(p.deadline, p.timeout, p.Schedule.Max) > maxTimer {
			p.lose("a time over 24 days", "cut to what a JavaScript timer can hold")
		}
	}
	var body strings.Builder
	if err := templates().ExecuteTemplate(&body, target, p.values(target, spell, opts)); err != nil {
		panic(err) // a mistake in a template
	}
	code := body.String()
	if opts.TypeScript {
		code = typeScript().ReplaceAllString(code, "$1")
	} else {
		code = typeScript().ReplaceAllString(code, "")
	}
	if opts.CommonJS {
		code = commonJS(code)
	}
	header := p.header("//", p.writes(target))
	if target == "axios" {
		header = "// npm install axios axios-retry\n" + header
	}
	return header + usage(target, opts) + "\n" + code
}

// values is what the templates read. A setting that the policy lacks is empty.
func (p *flat) values(target string, spell func(time.Duration) string, opts Options) map[string]any {
	schedule, first := p.Schedule, p.FirstWait()
	numbers := func(codes []int) string { return list(each(codes, strconv.Itoa)...) }
	quoted := func(names []string) string { return list(each(names, strconv.Quote)...) }
	headers := func(names []string) string { return strings.ToLower(quoted(names)) }
	jitter := schedule.Jitter
	from := "RETRY.baseDelayMs"
	if target == "js" {
		from = "baseDelayMs"
	}
	return map[string]any{
		"From": from, "AnyCall": target == "js", "Limits": p.deadline > 0 || p.timeout > 0 && target == "js",
		"Package": opts.goPackage(), "Forever": p.Attempts == builtin.Forever, "Attempts": p.Attempts,
		"Base": spell(first), "Max": spell(schedule.Max),
		"Linear": schedule.Growth == backoff.Linear, "Factor": when(schedule.Multiplier > 1 && first > 0, number(schedule.Multiplier)),
		"Jitter":       jitter.Kind != backoff.NoJitter,
		"Fraction":     when(jitter.Fraction > 0, number(jitter.Fraction)),
		"Amount":       when(jitter.Amount > 0, spell(min(jitter.Amount, schedule.Max))),
		"Full":         jitter.Kind == backoff.FullJitter,
		"Equal":        jitter.Kind == backoff.EqualJitter,
		"Decorrelated": jitter.Kind == backoff.DecorrelatedJitter,
		"Grows":        schedule.Growth == backoff.Linear || schedule.Multiplier > 1 && first > 0,
		"Instant":      first == 0 && p.Attempts != builtin.Forever,
		"Budget":       when(p.Budget > 0, number(p.Budget)), "Reserve": p.Reserve,
		"Timeout": when(p.timeout > 0, spell(p.timeout)), "Deadline": when(p.deadline > 0, spell(p.deadline)),
		"Codes": numbers(p.statuses()), "NotActed": numbers(status.NotActed),
		"Methods": quoted(p.methods()), "Reads": quoted(status.ReadOnlyMethods),
		"MillisecondHeaders": headers(status.MillisecondHeaders), "ThrottlesWith400": headers(status.ThrottlesWith400),
		"ShouldRetryHeaders": headers(status.ShouldRetryHeaders), "ProxyDenials": strings.Join(status.ProxyDenials, "|"),
	}
}

func goDuration(d time.Duration) string {
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond} {
		if d > 0 && d%unit == 0 {
			return strconv.FormatInt(int64(d/unit), 10) + " * time." + []string{"Hour", "Minute", "Second", "Millisecond", "Microsecond"}[i]
		}
	}
	return strconv.FormatInt(int64(d), 10) + " * time.Nanosecond"
}

func commonJS(module string) string {
	names := each(exported().FindAllStringSubmatch(module, -1), func(match []string) string { return match[2] })
	module = imported().ReplaceAllString(exported().ReplaceAllString(module, "$1"), "const $1 = require($2).default;")
	return module + "\nmodule.exports = { " + strings.Join(names, ", ") + " };\n"
}
