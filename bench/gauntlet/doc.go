// Package gauntlet asks whether a policy leaves its user better off than none. Its tests run ordinary
// situations under each recommended policy, through each adapter. See docs/gauntlet.md.
package gauntlet
