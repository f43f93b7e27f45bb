package gauntlet

import "io"

type report struct {
	situations []situation
	policies   []*policy
	results    map[cell]result
}

func (r report) print(io.Writer) {}
