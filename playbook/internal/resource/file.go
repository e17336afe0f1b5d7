package resource

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A File is a text file of mode 0644, unless it is Private or Executable.
type File struct {
	Path, Content       string
	Private, Executable bool
	// Secret keeps the content out of plans.
	Secret bool
}

func (f File) state() facts.FileState {
	state := facts.FileState{Mode: 0o644, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(f.Content)))}
	if f.Private {
		state.Mode = 0o600
	} else if f.Executable {
		state.Mode = 0o755
	}
	return state
}

// IsOn reports whether the host has the file as it is to be.
func (f File) IsOn(host *facts.Facts) bool { return host.Files[f.Path] == f.state() }

func (f File) plan(host *facts.Facts, p *Plan) {
	if !f.IsOn(host) {
		f.write(p)
	}
}

func (f File) write(p *Plan) {
	p.add(f.Path, script.PutFile(f.Path, f.state().Mode, f.Content, ""))
	p.Edits = append(p.Edits, Edit{Name: f.Path, Old: script.ReadFile(f.Path), Text: f.Content, Secret: f.Secret})
}

// A Binary is an executable that is uploaded from the workstation.
type Binary struct {
	Path string
	File artifact.File
}

func (b Binary) plan(host *facts.Facts, p *Plan) {
	if host.Files[b.Path] != (facts.FileState{Mode: 0o755, SHA256: b.File.SHA256}) {
		p.Uploads = append(p.Uploads, b.File)
		p.add(b.Path, script.PutArtifact(b.Path, b.File.SHA256, 0o755, ""))
	}
}

// A HostsBlock is our lines in /etc/hosts. Those that are there keep their order, which prefer_live_master may have changed.
type HostsBlock []string

func (b HostsBlock) plan(host *facts.Facts, p *Plan) {
	if !slices.Equal(slices.Sorted(slices.Values(host.HostsBlock)), slices.Sorted(slices.Values(b))) {
		place := func(line string) uint { return uint(slices.Index(host.HostsBlock, line)) } // a new one's is the last
		b = slices.SortedStableFunc(slices.Values(b), func(x, y string) int { return cmp.Compare(place(x), place(y)) })
		p.add("/etc/hosts", script.PutBlock("/etc/hosts", b))
		p.Edits = append(p.Edits, Edit{Name: "/etc/hosts (our block)", Old: script.ReadBlock("/etc/hosts"), Text: strings.Join(b, "\n") + "\n"})
	}
}
