package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// Arguments are workers given on the command line. They replace the file's hosts.
type Arguments struct {
	// Destinations are written as [user@]address[:port].
	Destinations []string
	// Role is cloud or edge. Name and Pool may be empty.
	Role, Name, Pool string
}

// hosts converts the arguments to a hosts section, so that the same rules apply to them.
func (a *Arguments) hosts(f *fleet, dir string) (value, error) {
	type entry struct {
		Address string `json:"address"`
		Name    string `json:"name,omitempty"`
		Pool    string `json:"pool"`
	}
	switch {
	case a.Role != string(Cloud) && a.Role != string(Edge):
		return value{}, fmt.Errorf("the node type is %q, and must be edge or cloud", a.Role)
	case a.Name != "" && len(a.Destinations) > 1:
		return value{}, errors.New("several hosts cannot share a node name")
	}
	poolName, err := parsePoolName(cmp.Or(a.Pool, a.Role))
	if err != nil {
		return value{}, err
	}
	if f.pools == nil {
		f.pools = map[string]*pool{}
	}
	f.pools[poolName] = cmp.Or(f.pools[poolName], &pool{})
	var entries []entry
	for _, destination := range a.Destinations {
		entries = append(entries, entry{Address: destination, Name: a.Name, Pool: poolName})
	}
	text, _ := json.Marshal(map[string][]entry{a.Role: entries}) // strings always marshal
	src := &source{name: "the arguments", dir: dir}
	hosts, _ := src.parse(text)
	src.lines = nil // no excerpts in errors: the user did not write this text
	return hosts, src.err()
}
