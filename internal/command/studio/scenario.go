package studio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// plainScenario is what the simulator's form starts from.
const plainScenario = `duration: 100s
load: {rate: 100/s, patience: 10s}
server: {capacity: 150/s}
faults:
  - {kind: down, at: 20s, for: 5s}
`

// A question is a field of the simulator's form, and the key of the file that it stands for.
type question struct {
	name, section, key string
	// unit is added to a number that has none.
	unit string
	// absent is the word that, like an empty field, leaves the key out. Other questions need an answer.
	absent string
}

var questions = []question{
	{"load", "load", "rate", "/s", ""},
	{"patience", "load", "patience", "", "forever"},
	{"capacity", "server", "capacity", "/s", ""},
	{"queue", "server", "queue", "", "unbounded"},
	{"duration", "", "duration", "", ""},
	{"for", "faults", "for", "", ""},
	{"share", "faults", "rate", "%", "100%"},
	{"scale", "faults", "factor", "", ""},
}

// scenario answers for the valid part of the draft, and also returns the problems of the rest.
func (r *request) scenario() (any, error) {
	read, problems := r.read("scenario", plainScenario, layScenario)
	read.Form = answersOf(open(read.Value))
	return read, problems
}

// open takes a valid scenario.
func open(text string) section {
	file, _ := yamlfile.Parse("", []byte(text))
	return section{file, file.Root}
}

// answersOf returns what the form shows for a scenario. Its fault is the first.
func answersOf(root section) map[string]string {
	fault := root.part("faults")
	form := map[string]string{"fault": cmp.Or(strings.ToLower(fault.text("kind")), "none"), "at": fault.text("at")}
	for _, q := range questions {
		form[q.name] = root.part(q.section).text(q.key)
	}
	if hasLatency(root) {
		form["latency"] = "given"
	}
	if faults := root.get("faults"); faults != nil && len(faults.Content) > 1 {
		form["more"] = "The file has " + words.Count(float64(len(faults.Content)-1), "more fault", "more faults") + "."
	}
	return form
}

// hasLatency reports whether the server may go without a capacity.
func hasLatency(root section) bool { return root.part("server").get("latency") != nil }

// layScenario returns the file with the form's changes. Its other keys and its comments stay.
func layScenario(text string, now map[string]string) (string, plot.FieldErrors) {
	s, err := sim.Parse("", []byte(text))
	if err != nil {
		return "", plot.FieldErrors{"scenario": strings.TrimPrefix(strings.Replace(err.Error(), ":", "line ", 1), "line  ")}
	}
	if len(now) == 0 || s.Contention != nil {
		return text, nil
	}
	root := open(text)
	was := answersOf(root)
	kind := cmp.Or(now["fault"], was["fault"])
	changeFault(root, was["fault"], kind, s.Duration)
	for _, q := range questions {
		answer, given := now[q.name]
		if !given || !q.appliesTo(kind) {
			continue
		}
		if err := q.write(root, answer); err != nil {
			return "", plot.FieldErrors{q.name: err.Error()}
		}
	}
	if _, given := now["duration"]; !given && now["for"] != "" && kind != "none" {
		leaveTimeToRecover(root, s.Duration)
	}
	if maps.Equal(was, answersOf(root)) {
		return text, nil
	}
	if text, err = root.dump(); err == nil {
		_, err = sim.Parse("", []byte(text))
	}
	if err != nil {
		return "", plot.FieldErrors{"scenario": withoutKey(err)}
	}
	return text, nil
}

func (q question) appliesTo(fault string) bool {
	switch q.name {
	case "for":
		return fault != "none"
	case "share":
		return fault == "errors" || fault == "throttle"
	case "scale":
		return fault == "slow" || fault == "surge"
	}
	return true
}

func (q question) write(root section, answer string) error {
	answer = strings.TrimSpace(answer)
	if q.name == "capacity" && hasLatency(root) {
		q.absent = "any load"
	}
	if answer == "" && q.absent == "" {
		return errors.New("enter a value")
	}
	if _, err := strconv.ParseFloat(answer, 64); err == nil {
		answer += q.unit
	}
	if strings.EqualFold(answer, q.absent) {
		answer = ""
	}
	root.part(q.section).set(q.key, answer)
	return nil
}

// changeFault makes the first fault one of another kind, with the keys that this kind needs.
func changeFault(root section, from, to string, run time.Duration) {
	switch {
	case from == to:
		return
	case to == "none":
		root.removeFirstFault()
		return
	case from == "none":
		root.addFault()
	}
	fault, usual := root.part("faults"), words.Duration(min(30*time.Second, (run/4).Truncate(100*time.Millisecond)))
	fault.set("kind", to)
	fault.set("at", cmp.Or(fault.text("at"), usual))
	fault.set("for", cmp.Or(fault.text("for"), usual))
	fault.set("rate", "")
	fault.set("retryAfter", "")
	if fault.set("factor", ""); (question{name: "scale"}).appliesTo(to) {
		fault.set("factor", "3")
	}
}

// leaveTimeToRecover lengthens a run that would end soon after its first fault, or before.
func leaveTimeToRecover(root section, run time.Duration) {
	fault := root.part("faults")
	at, _ := spec.ParseDuration(fault.text("at"))
	lasts, _ := spec.ParseDuration(fault.text("for"))
	if wanted := min(at+4*lasts, 24*time.Hour); run < wanted {
		root.set("duration", fmt.Sprintf("%.0fs", wanted.Seconds()))
	}
}

// withoutKey returns a message about a file as one for a field, which has a label and no line.
func withoutKey(err error) string {
	placed, ok := errors.AsType[*yamlfile.Error](err)
	if !ok {
		return err.Error()
	}
	if strings.HasPrefix(placed.Message, "the fault starts after") {
		return "the run would end before the trouble starts; make it longer"
	}
	key, rest, _ := strings.Cut(placed.Message, " ")
	for _, q := range questions {
		if q.key == key {
			return rest
		}
	}
	return placed.Message
}

// builtInScenarios lists each one's name and file. The form's own is the first.
func builtInScenarios() [][2]string {
	list := [][2]string{{"short-outage", plainScenario}}
	for _, name := range sim.Names {
		text, _ := sim.BuiltIn(name)
		list = append(list, [2]string{name, string(text)})
	}
	return list
}
