package execute

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// A site is hosts that pass artifacts to each other. One that has some for its neighbours
// may be locked while any of them is at work, and stays connected until all have ended.
type site struct {
	node.Site
	hosts  fleet.Hosts
	mutex  sync.Mutex
	atWork int
}

// FormSites gives each pending host its site, unless it is alone there.
func (e *Executor) FormSites(context.Context) error {
	byName := map[string]fleet.Hosts{}
	for _, h := range e.Hosts.Pending() {
		byName[h.Host.Site] = append(byName[h.Host.Site], h)
	}
	e.sites = map[*fleet.Host]*site{}
	for name, hosts := range byName {
		if name == "" || len(hosts) == 1 {
			continue
		}
		s := &site{hosts: hosts}
		for _, h := range hosts {
			e.sites[h] = s
			h.JoinSite(&s.Site)
		}
	}
	return nil
}

// atSite runs work on a host, and then releases whichever hosts are needed no more.
func (e *Executor) atSite(h *fleet.Host, work func()) {
	s := e.sites[h]
	if s == nil {
		work()
		e.release(h, h.Ended)
		return
	}
	s.mutex.Lock()
	s.atWork++
	s.mutex.Unlock()

	work()
	if !h.SuppliesSite() {
		e.release(h, h.Ended)
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.atWork--
	if s.atWork == 0 {
		var all sync.WaitGroup // as each may have lost its link
		for _, supplier := range s.hosts.Where((*fleet.Host).SuppliesSite) {
			all.Go(func() { e.release(supplier, len(s.hosts.Pending()) == 0) })
		}
		all.Wait()
	}
}

// release unlocks a worker, and hangs up if that is for good. A master is kept until
// the run ends: its connection carries the API's, and its lock stands for the cluster's.
func (e *Executor) release(h *fleet.Host, forGood bool) {
	switch {
	case h.IsMaster():
	case !forGood:
		h.Unlock(context.Background())
	default:
		h.UnlockForGood(context.Background(), h.Succeeded())
		if e.Cluster.Token() == nil { // else the API is reached through workers
			h.Close()
		}
	}
}

// Close releases every host that is still locked.
func (e *Executor) Close(concurrency int) {
	var all errgroup.Group
	all.SetLimit(concurrency)
	for _, h := range e.Hosts {
		all.Go(func() error {
			h.UnlockForGood(context.Background(), h.Succeeded())
			return nil
		})
	}
	_ = all.Wait() // none fails
}
