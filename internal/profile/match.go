package profile

import (
	"strings"

	"github.com/rebound-go/rebound/internal/route"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// maxPatterns is the most in one file. Each is compared with all the others.
const maxPatterns = 5000

// A claim is a pattern, and the profile that has it.
type claim struct {
	*route.Pattern
	profile string
	at      *yamlfile.Node
}

// patterns reads the items of a profile's key match, which must not conflict with any before them in the file.
func (r *reader) patterns(profile string, items []*yamlfile.Node) (patterns []*route.Pattern, _ error) {
	for _, item := range items {
		if !yamlfile.IsScalar(item) || yamlfile.IsNull(item) {
			return nil, r.Errorf(item, "match must list patterns, such as GET /orders/")
		}
		if len(items) == 1 && strings.EqualFold(item.Value, "none") {
			break
		}
		if len(r.claims) == maxPatterns {
			return nil, r.Errorf(item, "a file may have at most %d patterns", maxPatterns)
		}
		pattern, err := route.Parse(item.Value)
		if err != nil {
			return nil, r.Errorf(item, "the pattern %s %v", spec.Quote(item.Value), err)
		}
		for _, earlier := range r.claims {
			if why := route.Conflict(earlier.Pattern, pattern); why != "" {
				return nil, r.Errorf(item, "the pattern %s of %s conflicts with %s of %s, on line %d: %s",
					spec.Quote(pattern.Text), spec.Quote(profile), spec.Quote(earlier.Text), spec.Quote(earlier.profile), r.Place(earlier.at).Line, why)
			}
		}
		patterns, r.claims = append(patterns, pattern), append(r.claims, claim{pattern, profile, item})
	}
	return patterns, nil
}
