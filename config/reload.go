package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

const (
	defaultInterval = 10 * time.Second
	// settleTime lies between the two reads that must agree, so that a file caught
	// in the middle of a save is not applied.
	settleTime = 100 * time.Millisecond
)

// Reload reads the file now and applies it. If the file is missing, empty or
// invalid, or lacks a profile that is in use, it changes nothing and says why.
func (p *Profiles) Reload() error { return p.apply(p.read) }

// Watch reloads the file whenever its content changes, until ctx ends. A change
// applies within one interval, which is 10 seconds if it is not positive. The
// file is reopened by its path, so renames and swapped links are followed. Errors
// go to [OnError], and watching goes on.
func (p *Profiles) Watch(ctx context.Context, interval time.Duration) {
	if interval <= 0 {
		interval = defaultInterval
	}
	var world seam.World
	settle := min(settleTime, interval/4)
	var last, reported reading
	for pause := time.Duration(0); world.Wait(ctx, pause, nil) == nil; {
		now := p.read()
		steady := now.equal(last)
		last, pause = now, interval-settle
		switch {
		case p.isApplied(now):
			reported = reading{}
		case now.equal(reported):
		case !steady:
			pause = settle
		default:
			// Read once more under the lock, so as not to undo a Reload of something newer.
			if err := p.apply(func() reading { return p.readIf(now) }); err != nil {
				reported = now
				p.report(ctx, err)
			}
		}
	}
}

// A reading is what one look at the file gave. The zero value equals no other.
type reading struct {
	content []byte
	err     error
	made    bool
}

func (r reading) equal(other reading) bool {
	return r.made && other.made && bytes.Equal(r.content, other.content) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

func (p *Profiles) read() reading {
	file, err := p.open()
	if err != nil {
		return reading{err: err, made: true}
	}
	defer file.Close()
	content, err := yamlfile.ReadAll(file)
	return reading{content, err, true}
}

// readIf returns the zero reading unless the file is still as expected.
func (p *Profiles) readIf(expected reading) reading {
	if now := p.read(); now.equal(expected) {
		return now
	}
	return reading{}
}

func (p *Profiles) isApplied(r reading) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return r.err == nil && bytes.Equal(r.content, p.content)
}

// apply swaps in what read gives, and then tells the policies' hooks, which may
// use the Profiles.
func (p *Profiles) apply(read func() reading) error {
	announcements, err := p.swap(read)
	for _, announce := range announcements {
		announce()
	}
	return exported(err)
}

func (p *Profiles) swap(read func() reading) (announcements []func(), err error) {
	p.reloading.Lock()
	defer p.reloading.Unlock()
	r := read()
	if r.err != nil || !r.made || p.set != nil && p.isApplied(r) {
		return nil, r.err
	}
	custom, err := builtin.Custom(nil, p.steps)
	if err != nil {
		return nil, err
	}
	set, err := profile.Parse(p.name, r.content, custom...)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	live, err := p.survivors(set)
	if err != nil {
		return nil, err
	}
	tables := make([]*routeTable, len(p.routes))
	for i, routes := range p.routes {
		if tables[i], err = routes.prepare(set, live); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		found, _ := set.Find(name)
		announce, refused := (*engine.Policy)(live[name]).Define(found.Steps)
		announcements, err = append(announcements, announce), errors.Join(err, refused)
	}
	for i, routes := range p.routes {
		routes.table.Store(tables[i])
	}
	p.content, p.set, p.live = r.content, set, live
	return announcements, err
}

// survivors returns the live policies that a new file still has a use for, once it is sure that they can take their new steps.
func (p *Profiles) survivors(set *profile.Set) (policies, error) {
	live := policies{}
	for _, name := range slices.Sorted(maps.Keys(p.live)) {
		found, err := set.Find(name)
		switch {
		case err != nil && p.asked[name]:
			return nil, &Error{File: p.name, Message: fmt.Sprintf("profile %q is in use but no longer in the file; put it back", p.live[name].Name())}
		case err != nil || found.Match == nil && !p.asked[name]:
			continue
		}
		if err := (*engine.Policy)(p.live[name]).Accepts(found.Steps); err != nil {
			return nil, refusal(found, err)
		}
		live[name] = p.live[name]
	}
	return live, nil
}

func (p *Profiles) report(ctx context.Context, err error) {
	if p.onError == nil {
		slog.ErrorContext(ctx, "rebound: the profiles were not reloaded, and stay as they were", "error", err)
	}
	for _, hook := range p.onError {
		hook(err)
	}
}
