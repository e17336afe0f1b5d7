package node

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Resource is a piece of a host's desired state.
type Resource interface {
	// plan adds what it takes to get from the facts to this resource, which is nothing if they agree.
	plan(*Facts, *plan)
}

type plan struct {
	changes []string
	uploads []artifact.File
	lines   []script.Line
	marks   []Mark
	// edits and restarts are only shown.
	edits    []edit
	restarts []string
}

func (p *plan) add(change string, lines ...script.Line) {
	p.changes = append(p.changes, change)
	p.lines = append(p.lines, lines...)
}

func (p *plan) include(other plan) {
	p.changes = append(p.changes, other.changes...)
	p.uploads = append(p.uploads, other.uploads...)
	p.lines = append(p.lines, other.lines...)
	p.marks = append(p.marks, other.marks...)
	p.edits = append(p.edits, other.edits...)
	p.restarts = append(p.restarts, other.restarts...)
}

func planOf(facts *Facts, resource Resource) (p plan) {
	if resource != nil {
		resource.plan(facts, &p)
	}
	return p
}

// Ensure makes a step of a description of what should be on the host; nil means nothing.
func Ensure(name string, want func(*Node) Resource) Step {
	return Step{
		Name:  name,
		Check: func(n *Node) playbook.Change { return n.ChangeFor(want(n)) },
		Apply: func(ctx context.Context, n *Node) error { return n.Converge(ctx, want(n)) },
	}
}

// Stage makes a step that only uploads what a later Ensure will install, while the host has time to spare.
func Stage(name string, want func(*Node) Resource) Step {
	return Step{
		Name: name,
		Check: func(n *Node) playbook.Change {
			return playbook.ChangeIf(n.BytesToUpload(planOf(&n.Facts, want(n)).uploads...) > 0, "upload ahead of time")
		},
		Apply: func(ctx context.Context, n *Node) error { return n.Upload(ctx, planOf(&n.Facts, want(n)).uploads...) },
	}
}

// Converge changes what differs from the resource, in one script.
func (n *Node) Converge(ctx context.Context, resource Resource) error {
	p := planOf(&n.Facts, resource)
	if err := n.Upload(ctx, p.uploads...); err != nil {
		return err
	}
	if err := n.Change(ctx, p.lines...); err != nil {
		return err
	}
	// The host now has these marks, and they are not worth gathering all facts again.
	marks := map[MarkKey]string{}
	maps.Copy(marks, n.Facts.Journal.Marks.all)
	for _, mark := range p.marks {
		marks[mark.Key] = mark.Value
	}
	n.Facts.Journal.Marks = ParseMarks(marks)
	return nil
}

// A Group is several resources, in order.
type Group []Resource

func (g Group) plan(facts *Facts, p *plan) {
	for _, resource := range g {
		p.include(planOf(facts, resource))
	}
}

// Prepared is a resource that needs a line run before any change to it.
type Prepared struct {
	By script.Line
	Resource
}

func (r Prepared) plan(facts *Facts, p *plan) {
	if inner := planOf(facts, r.Resource); len(inner.changes) > 0 {
		p.lines = append(p.lines, r.By)
		p.include(inner)
	}
}

// A File is a text file of mode 0644, unless it is Private or Executable.
type File struct {
	Path, Content       string
	Private, Executable bool
	// Secret keeps the content out of plans.
	Secret bool
}

func (f File) state() FileState {
	state := FileState{Mode: 0o644, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(f.Content)))}
	if f.Private {
		state.Mode = 0o600
	} else if f.Executable {
		state.Mode = 0o755
	}
	return state
}

func (f File) plan(facts *Facts, p *plan) {
	if facts.Files[f.Path] != f.state() {
		f.write(p)
	}
}

func (f File) write(p *plan) {
	p.add(f.Path, script.PutFile(f.Path, f.state().Mode, f.Content, ""))
	p.edits = append(p.edits, edit{name: f.Path, old: script.ReadFile(f.Path), text: f.Content, secret: f.Secret})
}

type binary struct {
	path string
	file artifact.File
}

func (b binary) plan(facts *Facts, p *plan) {
	if facts.Files[b.path] != (FileState{Mode: 0o755, SHA256: b.file.SHA256}) {
		p.uploads = append(p.uploads, b.file)
		p.add(b.path, script.PutArtifact(b.path, b.file.SHA256, 0o755, ""))
	}
}

// A HostsBlock is our lines in /etc/hosts. Those that are there keep their order, which prefer_live_master may have changed.
type HostsBlock []string

func (b HostsBlock) plan(facts *Facts, p *plan) {
	if !slices.Equal(slices.Sorted(slices.Values(facts.HostsBlock)), slices.Sorted(slices.Values(b))) {
		place := func(line string) uint { return uint(slices.Index(facts.HostsBlock, line)) } // a new one's is the last
		b = slices.SortedStableFunc(slices.Values(b), func(x, y string) int { return cmp.Compare(place(x), place(y)) })
		p.add("/etc/hosts", script.PutBlock("/etc/hosts", b))
		p.edits = append(p.edits, edit{name: "/etc/hosts (our block)", old: script.ReadBlock("/etc/hosts"), text: strings.Join(b, "\n") + "\n"})
	}
}

// A Sysctl is a kernel setting, with slashes in its key. It lasts until a reboot.
type Sysctl struct{ Key, Value string }

func (s Sysctl) plan(facts *Facts, p *plan) {
	if facts.Sysctls[s.Key] != s.Value {
		p.add(s.Key, script.SetSysctl(s.Key, s.Value))
	}
}

// A Mark is a value in the journal.
type Mark struct {
	Key   MarkKey
	Value string
}

func (m Mark) plan(facts *Facts, p *plan) {
	if !facts.Journal.Marks.Has(m) && m.Value != "" {
		p.marks = append(p.marks, m)
		p.add(string(m.Key)+" "+m.Value, script.Mark(string(m.Key), m.Value))
	}
}

// A Service is a systemd unit that runs now and at every boot. It restarts only when one of its Parts changes.
type Service struct {
	Unit  string
	Parts Group
	// Claims run before our first start of the unit, for what it will create by itself.
	Claims []script.Line
	// Dormant installs the parts, and leaves the first start to another program.
	Dormant bool
	// Verify, if set, runs after each start. It may fail if the unit does not work.
	Verify script.Line
}

func (s Service) plan(facts *Facts, p *plan) {
	parts := planOf(facts, s.Parts)
	action := script.StartIfStopped
	if len(parts.changes) > 0 {
		action = script.Restart
		p.lines = append(p.lines, script.ClaimUnit(s.Unit))
		p.include(parts)
	} else if state := facts.Units[s.Unit]; state.Active && state.Enabled {
		return
	}
	if s.Dormant {
		return
	}
	if !facts.Journal.claims[claim{"start", s.Unit}] {
		p.lines = append(p.lines, s.Claims...)
	}
	if action == script.Restart && facts.Units[s.Unit].Active {
		p.restarts = append(p.restarts, s.Unit)
	}
	p.add(string(action)+" "+s.Unit, script.StartUnit(s.Unit, action))
	if !s.Verify.IsZero() {
		p.lines = append(p.lines, s.Verify)
	}
}

// Together has claims share one write of the journal.
func Together(claims ...[]script.Line) []script.Line {
	return slices.Concat([]script.Line{script.HoldEntries()}, slices.Concat(claims...), []script.Line{script.WriteEntries()})
}
