// Package resource describes what should be on a host, and plans the script lines that get there from its facts. It does no I/O.
package resource

import (
	"cmp"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Resource is a piece of a host's desired state.
type Resource interface {
	// plan adds what it takes to get from the facts to this resource, which is nothing if they agree.
	plan(*facts.Facts, *Plan)
}

// A Plan is what it takes to give a host a resource.
type Plan struct {
	// Changes describe it to the user. There are none if the host has the resource.
	Changes []string
	Uploads []artifact.File
	Lines   []script.Line
	// Marks are those that the lines set.
	Marks []Mark
	// Edits and Restarts are only shown.
	Edits    []Edit
	Restarts []string
	// Err is set if the plan must not be run.
	Err error
}

// An Edit is a text on the host that a plan would replace.
type Edit struct {
	Name string
	// Old prints the present text. The new one is Text, or what Source prints.
	Old, Source script.Line
	Text        string
	Secret      bool
}

func (p *Plan) add(change string, lines ...script.Line) {
	p.Changes = append(p.Changes, change)
	p.Lines = append(p.Lines, lines...)
}

func (p *Plan) include(other Plan) {
	p.Changes = append(p.Changes, other.Changes...)
	p.Uploads = append(p.Uploads, other.Uploads...)
	p.Lines = append(p.Lines, other.Lines...)
	p.Marks = append(p.Marks, other.Marks...)
	p.Edits = append(p.Edits, other.Edits...)
	p.Restarts = append(p.Restarts, other.Restarts...)
	p.Err = cmp.Or(p.Err, other.Err)
}

// PlanOf compares the resource with the facts. A nil resource needs no change.
func PlanOf(host *facts.Facts, resource Resource) (p Plan) {
	if resource != nil {
		resource.plan(host, &p)
	}
	return p
}

// A Group is several resources, in order.
type Group []Resource

func (g Group) plan(host *facts.Facts, p *Plan) {
	for _, resource := range g {
		p.include(PlanOf(host, resource))
	}
}

// Prepared is a resource that needs a line run before any change to it.
type Prepared struct {
	By script.Line
	Resource
}

func (r Prepared) plan(host *facts.Facts, p *Plan) {
	if inner := PlanOf(host, r.Resource); len(inner.Changes) > 0 {
		p.Lines = append(p.Lines, r.By)
		p.include(inner)
	}
}

// Invalid stands for a resource that cannot be described. It is always a change, and that change fails.
type Invalid struct{ Err error }

func (i Invalid) plan(_ *facts.Facts, p *Plan) {
	p.add("would fail: " + i.Err.Error())
	p.Err = i.Err
}
