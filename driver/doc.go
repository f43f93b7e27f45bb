// Package driver is for those who extend Rebound. Programs that only use it need not import this.
//
// There are three things to write:
//
//   - An [Adapter] runs one kind of call, such as an HTTP request, under a policy. It has no
//     loop of its own: it makes one attempt when asked, and says what that meant in an [Outcome].
//   - A [Step] admits or refuses calls, through a [Gate], as CB, LIMIT and BULKHEAD do.
//   - A [Store] keeps the state of shared steps for many processes.
//
// Each has a small required interface. The engine finds the optional ones by assertion. Nothing
// is registered globally: an adapter is given to Policy.Engine, and a step or a store to a policy's options.
package driver
