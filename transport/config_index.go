package transport

import (
	"slices"
	"strings"
)

// A configIndex knows which lines of an ssh_config file cannot apply to a host. A fleet's may have a block for each of thousands.
type configIndex struct {
	// Each line is in byName, if its block is for plain names only, or else in general.
	byName  map[string][]int
	general []int
}

func newConfigIndex(lines []directive) *configIndex {
	x := &configIndex{byName: map[string][]int{}}
	var names []string // of the block, or nil
	for i, line := range lines {
		if line.keyword == "host" && !strings.ContainsAny(strings.Join(line.args, ""), "*?!") {
			names = line.args
		} else if line.keyword == "host" || line.keyword == "match" {
			names = nil
		}
		if names == nil {
			x.general = append(x.general, i)
		}
		for _, name := range names {
			x.byName[name] = append(x.byName[name], i)
		}
	}
	return x
}

// linesFor returns the places of a file's lines, less the blocks that only name other hosts.
func (d *Dialer) linesFor(lines []directive, host string) []int {
	if len(lines) == 0 {
		return nil
	}
	x, _ := d.configIndexes.get(&lines[0], func() (*configIndex, error) { return newConfigIndex(lines), nil })
	places := slices.Concat(x.general, x.byName[host])
	slices.Sort(places)
	return slices.Compact(places)
}
