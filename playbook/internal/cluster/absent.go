package cluster

import "context"

// An Absent is a node whose host cannot be reached, as a target: only the cluster's side of it can be changed.
type Absent struct {
	*Cluster
	Node string
}

func (a Absent) String() string { return a.Node }

// Lock has nothing to lock.
func (Absent) Lock(context.Context) error { return nil }

// Observe has nothing to gather: the view of the Nodes is live.
func (Absent) Observe(context.Context) error { return nil }
