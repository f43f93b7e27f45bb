package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A Latency is how long a server that is not busy takes to answer.
//
// It is lognormal from each quantile to the next, which is to say a straight line from
// the normal deviate to the logarithm of the time.
type Latency struct {
	points []latencyPoint // in order, and flat past both ends
	mean   time.Duration
}

type latencyPoint struct{ deviate, log float64 }

const (
	// latencyOffset is added before a logarithm is taken, so that a time may be 0.
	latencyOffset = 100 * time.Microsecond
	// extremeDeviate is where min and max lie: at one call in 10,000, unless a quantile comes close to that.
	extremeDeviate = 3.719
	// widestTail is how many times past the outermost quantile a min or a max may be, if it is not given.
	widestTail   = 10
	maxQuantiles = 100
)

// A quantile is the time within which a share of the requests are answered. The shares 0 and 1 are min and max.
type quantile struct {
	share float64
	time  time.Duration
	key   *yamlfile.Node
}

// newLatency takes at least one quantile, in order.
func newLatency(quantiles []quantile) *Latency {
	var points []latencyPoint
	for _, q := range quantiles {
		points = append(points, latencyPoint{normalDeviate(q.share), math.Log(float64(q.time + latencyOffset))})
	}
	if len(points) == 1 {
		points[0].deviate = 0
	}
	least, most := -extremeDeviate, extremeDeviate
	for _, p := range points {
		if !math.IsInf(p.deviate, 0) {
			least, most = min(least, p.deviate-0.5), max(most, p.deviate+0.5)
		}
	}
	for i := range points {
		points[i].deviate = min(max(points[i].deviate, least), most)
	}
	if n := len(points); n > 1 {
		first, last := points[0].extended(points[1], least), points[n-1].extended(points[n-2], most)
		points = slices.Compact(slices.Concat([]latencyPoint{first}, points, []latencyPoint{last}))
	}
	l := &Latency{points: points}
	l.mean = max(time.Duration(math.Round(l.integrate())), 1)
	return l
}

// extended continues the line from an inner point through p, as far as a deviate.
func (p latencyPoint) extended(inner latencyPoint, deviate float64) latencyPoint {
	rise := (deviate - p.deviate) * (p.log - inner.log) / (p.deviate - inner.deviate)
	return latencyPoint{deviate, p.log + min(max(rise, -math.Log(widestTail)), math.Log(widestTail))}
}

// at returns the nanoseconds that go with a normal deviate.
func (l *Latency) at(deviate float64) float64 {
	i := 0
	for i < len(l.points)-1 && l.points[i+1].deviate <= deviate {
		i++
	}
	from := l.points[i]
	if i < len(l.points)-1 && deviate > from.deviate {
		to := l.points[i+1]
		from.log += (to.log - from.log) * (deviate - from.deviate) / (to.deviate - from.deviate)
	}
	return max(math.Round(math.Exp(from.log))-float64(latencyOffset), 0)
}

// integrate returns the mean, in nanoseconds.
func (l *Latency) integrate() float64 {
	const reach, step = 7, 0.002
	var sum, weights float64
	for deviate := float64(-reach); deviate < reach; deviate += step {
		weight := math.Exp(-deviate * deviate / 2)
		sum, weights = sum+weight*l.at(deviate), weights+weight
	}
	return sum / weights
}

// varies reports whether some requests take longer than others.
func (l *Latency) varies() bool { return l != nil && l.points[0].log != l.points[len(l.points)-1].log }

// latency reads one time, or quantiles.
func (r reader) latency(n *yamlfile.Node, s *Server) error {
	entries := []yamlfile.Entry{{Key: &yamlfile.Node{Value: "latency"}, Name: "p50", Value: n}}
	if yamlfile.IsMapping(n) {
		var err error
		if entries, err = r.Entries(n, strings.ToLower); err != nil {
			return err
		}
	}
	if len(entries) == 0 || len(entries) > maxQuantiles || yamlfile.IsList(n) || yamlfile.IsNull(n) {
		return r.Errorf(n, "latency needs a time, or up to %d quantiles, as in {p50: 20ms, p99: 300ms}", maxQuantiles)
	}
	quantiles := make([]quantile, len(entries))
	for i, e := range entries {
		share, err := quantileShare(e.Name)
		if err != nil {
			return r.Errorf(e.Key, "latency has no key %s; %v", spec.Quote(e.Key.Value), err)
		}
		quantiles[i] = quantile{share: share, key: e.Key}
		if err := r.value(duration(e.Name, &quantiles[i].time, spec.Zero), e); err != nil {
			return err
		}
	}
	slices.SortStableFunc(quantiles, func(a, b quantile) int { return cmp.Compare(a.share, b.share) })
	for i, q := range quantiles[1:] {
		switch below := quantiles[i]; {
		case q.share-below.share < 1e-9:
			return r.Errorf(q.key, "%s is the same quantile as %s; remove one", q.key.Value, below.key.Value)
		case q.time < below.time:
			return r.Errorf(q.key, "%s is less than %s; a higher quantile cannot be quicker", q.key.Value, below.key.Value)
		}
	}
	s.Latency = newLatency(quantiles)
	return nil
}

// quantileShare reads a key such as p99.9.
func quantileShare(key string) (float64, error) {
	switch key {
	case "min":
		return 0, nil
	case "max":
		return 1, nil
	}
	digits, found := strings.CutPrefix(key, "p")
	percent, err := strconv.ParseFloat(digits, 64)
	switch {
	case strings.Contains(key, ":"):
		return 0, errors.New(`put a space after the ":"`)
	case !found || err != nil || strings.Trim(digits, "0123456789.") != "":
		return 0, errors.New("its keys are min, max and quantiles such as p50 and p99.9")
	case percent > 100:
		digits = strings.ReplaceAll(digits, ".", "")
		return 0, fmt.Errorf("a quantile is at most p100, so write p%s.%s if that is meant", digits[:2], digits[2:])
	}
	return percent / 100, nil
}

// size settles the capacity and the workers. Either follows from the other and the mean latency.
func (r reader) size(n *yamlfile.Node, s *Server, given map[string]*yamlfile.Node) error {
	switch capacity, workers := given["capacity"] != nil, given["workers"] != nil; {
	case s.Latency == nil && !capacity:
		return r.Errorf(n, `server needs capacity or latency; add, say, "capacity: 200/s"`)
	case s.Latency == nil:
	case given["service"] != nil:
		return r.Errorf(given["service"], "service and latency both say how long a request takes; remove one")
	case !capacity && !workers:
		for _, key := range []string{"queue", "crowding"} {
			if given[key] != nil && (key != "queue" || s.Queue >= 0) {
				return r.Errorf(given[key], `%s does nothing on a server that takes any load; add, say, "capacity: 200/s"`, key)
			}
		}
		s.AnyLoad, s.Workers = true, spec.MaxCount
		s.Capacity = Rate{s.Workers, s.Latency.mean}
	case !capacity:
		s.Capacity = Rate{s.Workers, s.Latency.mean}
	case !workers:
		s.Workers = int(min(max(math.Ceil(s.AtOnce()-1e-6), 1), spec.MaxCount))
	}
	return nil
}

// AtOnce is how many requests the server has in hand when it works at its capacity with no queue.
func (s *Server) AtOnce() float64 {
	if s.Latency == nil {
		return float64(s.Workers)
	}
	return s.Capacity.PerSecond() * s.Latency.mean.Seconds()
}
