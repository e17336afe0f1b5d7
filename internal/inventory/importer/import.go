// Package importer turns another tool's list of hosts into an inventory: Ansible's, a CSV file, or Terraform's outputs.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
	"github.com/yurtfleet/yurtfleet/internal/textfile"
	"github.com/yurtfleet/yurtfleet/inventory"
)

const (
	maxHosts    = textfile.MaxHosts
	maxProblems = 20
)

var errTooManyHosts = fmt.Errorf("more than the limit of %d hosts", maxHosts)

// A Format is another tool's way to list hosts.
type Format string

// The formats.
const (
	AnsibleINI  Format = "ansible-ini"
	AnsibleYAML Format = "ansible-yaml"
	CSV         Format = "csv"
	Terraform   Format = "terraform"
)

// A Source names a list of hosts, and says how to read it.
type Source struct {
	Name string
	// Format is detected if it is empty.
	Format Format
	// Roles maps the name of a group or an output, or a value of the role column, to a role.
	// It overrides the role that the name itself suggests.
	Roles       map[string]inventory.Role
	DefaultRole inventory.Role
	// HasVariableFiles is true if Ansible's group_vars or host_vars are in the same folder.
	HasVariableFiles bool
}

// A sourceHost is a host that has been read, but has no role yet.
type sourceHost struct {
	writer.Host
	place     string   // a line number, or an output's name
	roleNames []string // the names that may give its role: of its groups, its output, or in its role column
	publicIP  string   // set if it has a public IP that is not its SSH address
}

// A parser collects the hosts of one source.
type parser struct {
	Source
	hosts    []sourceHost
	problems []error
	notes    []string // what was left out or assumed
}

// Import returns an inventory as YAML, and notes on what was left out of it.
func Import(r io.Reader, source Source) (text string, notes []string, err error) {
	content, err := textfile.Read(r, textfile.MaxSize)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	p := &parser{Source: source}
	if err := p.read(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(content))); err != nil {
		return "", nil, err
	}
	file := p.file()
	if err := p.err(); err != nil {
		return "", nil, err
	}
	title := "Imported from " + filepath.Base(source.Name) + ". Check it with: yurtfleet validate --connect"
	text, err = file.Text(append([]string{title}, p.notes...)...)
	return text, p.notes, err
}

// read collects the hosts and their problems. It returns an error only if the text cannot be read at all.
func (p *parser) read(text string) error {
	if strings.ContainsRune(text, 0) {
		return hint.Add(fmt.Errorf("%s is not text", p.Name), "save it as UTF-8, and a workbook as CSV")
	}
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return hint.Add(fmt.Errorf("%s is a block of Markdown", p.Name), "remove the ``` lines")
	}
	switch cmp.Or(p.Format, formatOf(p.Name, text)) {
	case AnsibleINI:
		p.readINI(text)
	case AnsibleYAML:
		p.readAnsibleYAML(text)
	case CSV:
		p.readCSV(text)
	case Terraform:
		p.readTerraform(text)
	default:
		return fmt.Errorf("the format is %q, and must be %s, %s, %s or %s", p.Format, AnsibleINI, AnsibleYAML, CSV, Terraform)
	}
	return nil
}

var (
	terraformOutput = regexp.MustCompile(`(?s)^\s*(//[^\n]*\n\s*)*\{.*"value"\s*:`)
	yamlStart       = regexp.MustCompile(`^(\s*#.*\n)*\s*(---|\{|["']?[\w-]+["']?\s*:\s)`)
	iniLine         = regexp.MustCompile(`(?m)^\s*\[[\w:.-]+\]\s*([#;].*)?$|\sansible_\w+=`)
)

// formatOf detects the format from the file's name and content.
func formatOf(name, text string) Format {
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".csv" || extension == ".tsv":
		return CSV
	case terraformOutput.MatchString(text):
		return Terraform
	case extension == ".yaml" || extension == ".yml" || extension == ".json" || yamlStart.MatchString(text):
		return AnsibleYAML
	case extension != ".ini" && !iniLine.MatchString(text) && findHeader(text) != nil:
		return CSV
	}
	return AnsibleINI
}

// fail records a problem at a line number, or at an output's name.
func (p *parser) fail(place any, err error) {
	if len(p.problems) <= maxProblems {
		p.problems = append(p.problems, fmt.Errorf("%s:%v: %w", p.Name, place, err))
	}
}

func (p *parser) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(p.notes) < maxProblems && !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

func (p *parser) noteLeftOut(what string, names map[string]bool) {
	if len(names) > 0 {
		p.note("these %s were left out: %.400q", what, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
	}
}

func (p *parser) err() error {
	switch {
	case len(p.problems) > maxProblems:
		return errors.Join(append(p.problems[:maxProblems], fmt.Errorf("more problems follow these %d", maxProblems))...)
	case len(p.problems) > 0:
		return errors.Join(p.problems...)
	case len(p.hosts) == 0:
		return hint.Add(fmt.Errorf("%s lists no hosts", p.Name), "see --format and --role")
	case len(p.hosts) > maxHosts:
		return errTooManyHosts
	}
	for _, name := range slices.Sorted(maps.Keys(p.Roles)) {
		if !slices.ContainsFunc(p.hosts, func(h sourceHost) bool { return slices.ContainsFunc(h.roleNames, sameName(name)) }) {
			return fmt.Errorf("--role names %q, and no host of %s is in that", name, p.Name)
		}
	}
	return nil
}

// file gives each host its role, and builds the inventory.
func (p *parser) file() *writer.File {
	var file writer.File
	for _, h := range p.hosts {
		role, err := p.roleOf(h)
		if err != nil {
			p.fail(h.place, fmt.Errorf("%.100q %w", cmp.Or(h.Name, h.Address), err))
			continue
		}
		if role == inventory.Master && h.Pool != "" {
			p.note("a master is in no pool, so theirs were left out")
			h.Pool = ""
		}
		if role == inventory.Master {
			h.PublicAddress = cmp.Or(h.PublicAddress, h.publicIP)
		} else if h.publicIP != "" {
			p.note("the public IPs of workers that have another address were left out")
		}
		h.Pool = strings.ToLower(h.Pool)
		h.Groups = slices.DeleteFunc(h.Groups, func(group string) bool { return roleFromName(group) != "" })
		file.Add(role, h.Host)
	}
	hoistSSH(&file)
	file.FitNetwork(len(p.hosts))
	return &file
}

// hoistSSH moves the SSH settings that all hosts have in common to the top level.
func hoistSSH(f *writer.File) {
	var logins []*writer.SSH
	for _, list := range [][]writer.Host{f.Hosts.Master, f.Hosts.Cloud, f.Hosts.Edge} {
		for i := range list {
			logins = append(logins, &list[i].SSH)
		}
	}
	hoist(&f.SSH, logins, func(s *writer.SSH) *string { return &s.User })
	hoist(&f.SSH, logins, func(s *writer.SSH) *string { return &s.Key })
	hoist(&f.SSH, logins, func(s *writer.SSH) *string { return &s.Jump })
}

func hoist(top *writer.SSH, logins []*writer.SSH, field func(*writer.SSH) *string) {
	if len(logins) < 2 || slices.ContainsFunc(logins, func(s *writer.SSH) bool { return *field(s) != *field(logins[0]) }) {
		return
	}
	*field(top) = *field(logins[0])
	for _, login := range logins {
		*field(login) = ""
	}
}
