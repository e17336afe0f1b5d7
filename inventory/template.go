package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"gopkg.in/yaml.v3"
)

// Values are what a file's template and a hook know about their host.
type Values struct {
	Name, Address, NodeIP  string
	Role, Pool, Site, Arch string
	Labels                 map[string]string
	Groups                 []string
	Cluster, Kubernetes    string
	PodCIDR, ServiceCIDR   string
}

// Values returns the values that the inventory gives. The caller adds those found on the host and in the cluster.
func (h Host) Values(c Cluster) Values {
	c = c.WithDefaults()
	return Values{
		Name: h.Name, Address: h.Address, NodeIP: h.NodeIP, Role: string(h.Role), Pool: h.Pool, Site: h.Site, Arch: h.Arch,
		Labels: h.Labels, Groups: h.Groups,
		Cluster: c.Name, Kubernetes: c.Kubernetes, PodCIDR: c.Network.PodCIDR, ServiceCIDR: c.Network.ServiceCIDR,
	}
}

type fileTemplate struct {
	*template.Template
	at     value
	failed bool // set at the first error, so that it is not reported again for each host
}

func (f *File) parseTemplate(at value) {
	parsed, err := template.New("").Option("missingkey=error").Parse(string(f.Content))
	f.template = &fileTemplate{Template: parsed, at: at}
	if err != nil {
		f.failTemplate("not a valid template", err)
	}
}

// Text is the file's content on the host with these values.
func (f File) Text(values Values) (string, error) {
	text, err := f.render(values)
	if err != nil {
		_, cause := f.splitTemplateError(err)
		return "", fmt.Errorf("the template of %s fails: %s", f.Path, cause)
	}
	return text, nil
}

func (f File) render(values Values) (string, error) {
	if f.template == nil || f.Content == "" {
		return string(f.Content), nil
	}
	var text boundedText
	err := f.template.Execute(&text, values)
	return text.String(), err
}

type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxFileSize {
		return 0, fmt.Errorf("the result is larger than the limit of %d KiB", maxFileSize>>10)
	}
	return b.Builder.Write(p)
}

// checkTemplates renders the host's templates to find errors, with placeholders for values that are not known yet.
func (h Host) checkTemplates(c Cluster) {
	values := h.Values(c)
	values.Name, values.NodeIP = cmp.Or(h.Name, strings.ToLower(h.Address)), cmp.Or(h.NodeIP, "192.0.2.1")
	for _, values.Arch = range union([]string{cmp.Or(h.Arch, "amd64"), cmp.Or(h.Arch, "arm64")}) {
		for _, f := range h.Files {
			if f.template == nil || f.template.failed {
				continue
			}
			if _, err := f.render(values); err != nil {
				f.failTemplate("the template fails for "+h.String(), err)
			}
		}
	}
}

func (f File) failTemplate(what string, err error) {
	f.template.failed = true
	at := f.template.at
	line, cause := f.splitTemplateError(err)
	if at.node.Style&yaml.LiteralStyle != 0 && line > 0 {
		at.line, at.column = at.node.Line+line, 0
	} else if line > 0 {
		what += fmt.Sprintf(", on its line %d", line)
	}
	hint := "the values are .Name .Address .NodeIP .Role .Pool .Site .Arch " +
		".Labels .Groups .Cluster .Kubernetes .PodCIDR .ServiceCIDR; template: false leaves {{ alone"
	if strings.Contains(cause, "map has no entry") {
		hint = `{{index .Labels "key"}} is empty on a host without that label`
	}
	at.fail(hinted(what+": "+cause, "%s", hint))
}

var templateError = regexp.MustCompile(`(?s)^template: :(\d+):(?:\d+:)? (?:executing "" )?(.*?)(?: in type \S+)?$`)

// splitTemplateError returns the line and the cause of a template's error.
// The cause quotes the template, so it is hidden for a secret.
func (f File) splitTemplateError(err error) (line int, cause string) {
	if parts := templateError.FindStringSubmatch(err.Error()); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		err = errors.New(parts[2])
	}
	if f.FromSecret {
		return line, "the details would show the secret"
	}
	return line, err.Error()
}
