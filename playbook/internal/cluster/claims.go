package cluster

import (
	"fmt"
	"sync"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Claims finds hosts of a run that share what must be unique, such as a name. It is safe for concurrent use.
type Claims struct {
	mutex     sync.Mutex
	claimants map[string][]Claimant
}

// A Claimant is a host, and whether it is a node already.
type Claimant struct {
	Host   *inventory.Host
	Joined bool
}

// String names the host with its address, as either alone may be ambiguous.
func (c Claimant) String() string {
	unnamed := *c.Host
	unnamed.Name = ""
	if c.Host.Name == "" {
		return "the host at " + unnamed.String()
	}
	return fmt.Sprintf("%s at %s", c.Host.Name, unnamed)
}

// Add records a claim, in place of that host's earlier one.
func (c *Claims) Add(what string, claimant Claimant) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.claimants == nil {
		c.claimants = map[string][]Claimant{}
	}
	c.claimants[what] = append(without(c.claimants[what], claimant.Host), claimant)
}

// Rivals lists the other claimants, or is nil.
func (c *Claims) Rivals(what string, of *inventory.Host) []Claimant {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return without(c.claimants[what], of)
}

func without(claimants []Claimant, host *inventory.Host) (others []Claimant) {
	for _, c := range claimants {
		if c.Host != host {
			others = append(others, c)
		}
	}
	return others
}
