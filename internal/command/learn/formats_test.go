package learn

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const secret = "dummy-secret"

// sampleCalls has durations of whole milliseconds, which every format can hold, and ends with a success.
func sampleCalls() []logged {
	w := world{length: 40, rate: 8, median: 0.04, sigma: 0.5, troubles: []trouble{{"errors", 8, 8, 0.7}, {"slow", 24, 8, 30}}}
	calls := w.calls(1)
	for i := range calls {
		calls[i].duration = float64(int(calls[i].duration*1000)) / 1000
	}
	return calls
}

func (c logged) ms() int { return int(c.duration*1000 + 0.5) }

func (c logged) end() time.Time { return c.at.Add(time.Duration(c.ms()) * time.Millisecond) }

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func harOf(calls []logged) string {
	entries := render("", calls, func(c logged) string {
		return fmt.Sprintf(`{"startedDateTime":%q,"time":%d,"request":{"url":"https://%s/"},"response":{"status":%d,"headers":[{"name":"Set-Cookie","value":%[3]q}]}},`,
			c.at.Format(stamp), c.ms(), secret, c.status)
	})
	return `{"log":{"version":"1.2","pages":[{"title":"` + secret + `"}],"entries":[` + entries +
		`{"startedDateTime":"2027-03-25T14:05:01.000Z","time":0.1,"_fromCache":"disk","response":{"status":200}}]}}`
}

func TestEveryWayToSaveALogGivesTheSameScenario(t *testing.T) {
	calls := sampleCalls()
	plain := asCSV(calls)
	want, s := learned(t, plain, Options{})
	if len(s.Faults) != 2 {
		t.Fatal(want)
	}
	each := func(top string, row func(c logged) string) string { return render(top, calls, row) }
	dated := func(layout string, zone *time.Location) string {
		return each("start,duration_ms,status\n", func(c logged) string { return fmt.Sprintf("%q,%d,%d", c.at.In(zone).Format(layout), c.ms(), c.status) })
	}
	objects := each("", func(c logged) string {
		return fmt.Sprintf(`{"@timestamp":%d,"http":{"status_code":"%d"},"latency":"%dms"}`, c.at.UnixNano(), c.status, c.ms())
	})
	shuffled := slices.Clone(calls)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(calls), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	india := time.FixedZone("IST", 5*3600+1800)

	for name, c := range map[string]struct {
		log  string
		opts Options
	}{
		"out of order":            {log: asCSV(shuffled)},
		"gzip":                    {log: zipped(plain)},
		"two files joined":        {log: zipped(asCSV(calls[:99])) + zipped("\ufeff"+asCSV(calls[99:]))},
		"gzip cut short":          {log: strings.TrimSuffix(zipped(plain), zipped(plain)[len(zipped(plain))-4:])},
		"a last line cut short":   {log: plain + "2027-03-25T14:05:41.000Z,12.0,2"},
		"UTF-16 with tabs":        {log: wide},
		"a title and a total":     {log: "\ufeffCalls to " + secret + ", March\r\n\r\n" + strings.ReplaceAll(plain, "\n", "\r\n") + ",,\r\nTotal,123,\r\n"},
		"carriage returns":        {log: strings.ReplaceAll(plain, "\n", "\r")},
		"no header":               {plain[strings.Index(plain, "\n")+1:], Options{Time: "1", Duration: "2", Status: "3", Unit: "ms"}},
		"other names":             {strings.Replace(plain, "start,duration_ms,status", "Beginn,Dauer (ms),Antwort", 1), Options{Time: "beginn", Duration: "Dauer (ms)", Status: "3"}},
		"an unreadable row":       {plain + secret + ",1,200\n", Options{SkipUnreadable: true}},
		"an American date":        {log: dated("1/2/2006 3:04:05.000 PM", time.UTC)},
		"a short year":            {dated("02/01/06 15:04:05.000", time.UTC), Options{DateOrder: "dmy"}},
		"a month's name":          {log: dated("Mon, Jan 2, 2006 at 15:04:05.000 GMT-07:00", india)},
		"the common log's date":   {log: dated("[02/Jan/2006:15:04:05.000 -0700]", india)},
		"Go's date":               {log: dated("2006-01-02 15:04:05.999 -0700 MST m=+9.9", india)},
		"PostgreSQL's date":       {log: dated("2006-01-02 15:04:05.999-07", time.FixedZone("", -8*3600))},
		"a list of objects":       {log: "[" + strings.ReplaceAll(strings.TrimSpace(objects), "\n", ",") + "]"},
		"objects as jq prints":    {log: strings.ReplaceAll(objects, "{", "{\n  ")},
		"JSON cut short":          {log: objects + `{"@timestamp":18`},
		"JSON behind a container": {log: "starting\napi-1  | " + strings.ReplaceAll(strings.TrimSpace(objects), "\n", "\napi-1  | ")},
		"HAR":                     {log: harOf(calls)},
		"HAR cut short":           {log: strings.TrimSuffix(harOf(calls), `200}}]}}`)},
		"semicolons and decimal commas": {log: each("sep=;\nDate;Time;Latency [s];Status\n", func(c logged) string {
			return strings.ReplaceAll(fmt.Sprintf("%s;%.3f;%d", c.at.Format("02-01-2006;15:04:05.000"), c.duration, c.status), ".", ",")
		})},
		"thousands": {log: each("ts;durationUs;result\n", func(c logged) string {
			micros := fmt.Sprintf("%d.%03d.000", c.ms()/1000, c.ms()%1000)
			return fmt.Sprintf("%d;%s;%s", c.at.UnixMilli(), strings.TrimLeft(micros, "0."), map[int]string{200: "OK", 500: "Error"}[c.status])
		})},
		"a start and an end": {log: each("end|start|success\n", func(c logged) string {
			return fmt.Sprintf("%s|%s|%t", c.end().Format(stamp), c.at.Format(stamp), c.status == 200)
		})},
		"a spreadsheet's days": {each("time,elapsed,code\n", func(c logged) string {
			return fmt.Sprintf("%.10f,0:00:%06.3f,%d.0", 25569+float64(c.at.UnixMilli())/864e5, c.duration, c.status)
		}), Options{TimeUnit: "d"}},
		"the proxy, whose retries hide the failures": {log: each("http://127.0.0.1:8080\n", func(c logged) string {
			return fmt.Sprintf(`{"time":%q,"duration_ms":%d,"status":200,"upstream":%q,"attempts":2,"first_status":%d,"first_duration_ms":%d}`,
				c.at.Format(stamp), c.ms()+500, secret, c.status, c.ms())
		})},
		"Caddy, with its other logs": {log: each(`{"level":"info","ts":1.8e9,"msg":"serving"}`+"\n", func(c logged) string {
			text := fmt.Sprintf(`{"ts":%.3f,"logger":"http.log.access.log0","request":{"uri":%q},"duration":%.3f,"status":%d}`,
				float64(c.end().UnixMilli())/1000, secret, c.duration, c.status)
			if c.status == 500 {
				text = strings.Replace(text, "access", "error", 1) + "\n" + text
			}
			return strings.Replace(text, `"status":200`, `"status":0`, 1)
		})},
		"Envoy": {log: each("[2027-03-25 14:04:59.000][1][info][main] starting\n", func(c logged) string {
			return fmt.Sprintf(`{"start_time":%q,"duration":%d,"response_code":%d,"response_flags":"-","upstream_host":%q}`, c.at.Format(stamp), c.ms(), c.status, secret)
		})},
		"nginx": {log: each("", func(c logged) string {
			return fmt.Sprintf(`{"msec":"%.3f","request_time":"%.3f","status":"%d","remote_addr":%q}`, float64(c.end().UnixMilli())/1000, c.duration, c.status, secret)
		})},
	} {
		result, err := Read("log", strings.NewReader(c.log), c.opts)
		switch {
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case bare(result.Scenario) != bare(want) || !strings.Contains(result.Scenario, "from 2027-03-25 14:05:00"):
			t.Errorf("%s gives\n%s\nand not\n%s", name, result.Scenario, bare(want))
		case strings.Contains(fmt.Sprint(result), secret):
			t.Errorf("%s: the log's text is in %v", name, result)
		case strings.Contains(name, "cut short") != strings.Contains(fmt.Sprint(result.Notes), "cut short"):
			t.Errorf("%s has the notes %q", name, result.Notes)
		}
	}
}

func TestWhatCannotBeKnownIsAskedForWithoutQuotingTheLog(t *testing.T) {
	const top, good = "time,duration_ms,status\n", "2027-03-25 14:05:00,12,200\n"
	har := func(entry string) string { return `{"log":{"entries":[` + entry + `]}}` }
	for log, want := range map[string]string{
		"":               "log: the log is empty",
		"PK\x03\x04\x00": "neither text nor gzip",
		top + good:       "it has 1 call",

		top + good + good:               "every call has the same time in column 1",
		"time,duration,status\n" + good: "log, line 2: the duration in column 2 has no unit, nor does its name; give --unit",
		top + "0.5,12,200\n":            "line 2: the time in column 1 is a number but no Unix time, and has no unit; give --time-unit",
		top + "01/02/2027 10:00:00,1,200\n01/02/2027 10:00:01,1,200\n":    "give --date-order dmy or --date-order mdy",
		top + "13/02/2027 10:00:00,1,200\n02/13/2027 10:00:01,1,200\n":    "line 3: the time in column 1 has a date that does not exist, or not in the order",
		top + "2027-10-31 02:59 CEST,1,200\n2027-10-31 02:00 CET,1,200\n": "line 3: the time in column 1 names another time zone",
		top + "14:05:00,12,200\n": "line 2: the time in column 1 is not a date with a time of day",
		"ts;took_ms;status\n1800000000;1.234;200\n1800000001;850;200\n":                                 "give --decimal point or --decimal comma",
		top + good + "2027-03-25 14:05:01,12,5,200\n":                                                   "line 3: it has more than the 3 columns",
		top + good + "2027-03-25 14:05:01,12\n":                                                         "line 3: it has only 2 of the 3 columns",
		top + good + "2027-03-25 14:05:01,-3,200\n":                                                     "line 3: the duration in column 2 is negative",
		top + good + "2027-03-25 14:05:01,12,\"SECRET\n" + good + good:                                  "line 3: column 3 opens a quote",
		top + "1800000000,1,0\n1800000001,1,0\n":                                                        "no call succeeded",
		"title\n" + top + good + "SECRET,12,200\n":                                                      "line 4: the time in column 1 is not",
		top + good + "2027-03-25 14:05:01,SECRET1,200\n":                                                "line 3: the duration in column 2 is not",
		top + good + "2027-03-25 14:05:01,12,SECRET\n":                                                  "line 3: the status in column 3 is neither",
		"time,SECRET,status\n" + good:                                                                   "line 1: nothing has a usual name for the duration; give its name with --duration",
		"10.0.0.1 - - [25/Mar/2027:14:05:00 +0000] \"GET /SECRET\" 200 5":                               "it is not JSON, and no line at its top names the columns",
		`{"time":1800000000,"SECRET":1,"status":200}`:                                                   "line 1: nothing has a usual name for the duration",
		`{"time":"SECRET","duration_ms":1,"status":200}`:                                                "line 1: the time in the field time is not",
		`{"time":SECRET}` + "\n":                                                                        "line 1: its JSON is broken at byte 9",
		har(`{"startedDateTime":"2027-03-25T14:05:00Z","time":"SECRET"}`):                               "entry 1: the duration in",
		har(`{"response":"SECRET"}`):                                                                    "entry 1: it is not the record of a call",
		har(`{"time":SECRET}`):                                                                          "entry 1: the JSON is broken after byte",
		`{"ts":1.8e9,"logger":"http.log.access","request":{"uri":"SECRET"},"duration":12,"status":200}`: "give --unit",
	} {
		_, err := Read("log", strings.NewReader(strings.ReplaceAll(log, "SECRET", secret)), Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: got %v, want %q", log, err, want)
		}
	}
}

func TestALaterRowSettlesTheOrderOfDatesAndTheDecimalMark(t *testing.T) {
	text, _ := learned(t, "time;took_ms;status\n12/03/2027 23:59:58;1.200;200\n12/03/2027 23:59:59;1.200;200\n13/03/2027 00:00:00;2,5;200\n", Options{})
	if !strings.Contains(text, "over 3s, from 2027-03-12 23:59:58") || !strings.Contains(text, "p50: 1.2s") {
		t.Error(text)
	}
}

// endless is a line that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
}

func TestAnOversizedLineIsRefusedWithoutReadingOn(t *testing.T) {
	for start, want := range map[string]string{
		"":                              "line 1: it is too long",
		"time,took_ms,status\n":         "line 2: it is longer than the limit of 1 MiB",
		`{"level":"info"}` + "\n{\"a\"": "line 2: it is longer than the limit of 1 MiB",
		`[{"a":"`:                       "entry 1: it is longer than the limit of 1 MiB",
	} {
		rest := &endless{}
		_, err := Read("log", io.MultiReader(strings.NewReader(start), rest), Options{SkipUnreadable: true})
		if err == nil || !strings.Contains(err.Error(), want) || rest.read > 2*maxLine {
			t.Errorf("%q: %v, after %d bytes", start, err, rest.read)
		}
	}
}

func FuzzRead(f *testing.F) {
	calls := sampleCalls()
	f.Add(asCSV(calls[:3]))
	f.Add(asCSV(calls[40:140]))
	f.Add(harOf(calls[:3]))
	f.Add("Date;Time;Latency (s);Status\n25.03.2027;2:05:00 PM;0,5;ok\n25.03.1971;14:05:09 +01:00;1.000,5;429\n")
	f.Add("t_ms,took,status\n0,1h,200\n0.001,0s,504\n")
	f.Add(`{"time":1800000000,"duration_ms":1,"status":200,"attempts":1,"first_status":200,"first_duration_ms":1}` + "\n" + `{"time":1800000009,"duration_ms":1,"status":503,"attempts":0}`)
	f.Fuzz(func(t *testing.T, log string) {
		result, err := Read("log", strings.NewReader(log), Options{})
		if err == nil {
			load(t, result.Scenario)
		}
		if said := fmt.Sprint(result, err); strings.Contains(said, secret[:7]) || strings.Contains(said, "NaN") || strings.Contains(said, "%!") {
			t.Error(said)
		}
	})
}
