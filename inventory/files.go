package inventory

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// A File is one of the user's own files on a host. Text gives its content, unless it has a Source.
type File struct {
	Path   string
	Mode   uint32 // as chmod takes it
	Owner  string // user or user:group, by name or number; empty means root
	Source *Source
	// Content may be a template. FromSecret is true if it came from {env} or {file}.
	Content    Secret
	FromSecret bool

	template *fileTemplate
}

// IsSecret reports whether the content must not be shown.
func (f File) IsSecret() bool { return f.FromSecret || f.Mode&0o004 == 0 }

// A Source is a file on the workstation that is binary, or too large to keep in memory.
type Source struct {
	Path string
	Size int64

	once   sync.Once
	digest string
	err    error
}

// SHA256 returns the file's digest in hex. It reads the file only once.
func (s *Source) SHA256() (string, error) {
	s.once.Do(func() {
		var file *os.File
		if file, s.err = os.Open(s.Path); s.err != nil {
			return
		}
		defer file.Close()
		hash := sha256.New()
		_, s.err = io.Copy(hash, file)
		s.digest = fmt.Sprintf("%x", hash.Sum(nil))
	})
	return s.digest, s.err
}

func (f File) samePath(other File) bool { return f.Path == other.Path }

// fileEntry is one item under files.
type fileEntry struct {
	File
	content, source value
	mode            *uint32
	isTemplate      *bool
}

func (f *fileEntry) keys() keys {
	return keys{
		{"path", into(&f.Path, parseHostPath), "Its absolute path on the host."},
		{"content", deferred(&f.content, secretShape), "Its text."},
		{"source", deferred(&f.source, schema.Text), "A file on the workstation, in place of content."},
		{"mode", into(&f.mode, pointerTo(parseMode)), "In octal. Default: 644, or 600 for a secret."},
		{"owner", into(&f.Owner, parseOwner), "user or user:group. Default: root."},
		{"template", into(&f.isTemplate, pointerTo(parseBool)),
			"Whether it is a Go template. Default: only content that is written inline."},
	}
}

func filesShape() schema.Shape {
	return schema.ListOf(new(fileEntry).keys().requiring("path").Named("file"))
}

func (s *customSteps) readFiles(v value) {
	for _, item := range v.items() {
		file, ok := readFile(item)
		switch {
		case !ok:
		case slices.ContainsFunc(s.files, file.samePath):
			item.fail(fmt.Errorf("the path %s is repeated", file.Path))
		case item.withinLimit(len(s.files)):
			s.files = append(s.files, file)
		}
	}
}

func readFile(v value) (file File, ok bool) {
	var f fileEntry
	before := len(v.src.problems)
	v.readKeys(f.keys())
	content := f.content
	hasContent := content.node != nil && (content.node.Tag != nullTag || content.node.Value != "")
	isTemplate := hasContent && content.is(yaml.ScalarNode)
	if f.isTemplate != nil {
		isTemplate = *f.isTemplate
	}
	switch {
	case len(v.src.problems) > before:
	case f.Path == "":
		v.fail(hinted("this file has no path", "add path: with its absolute path on the host"))
	case hasContent != f.source.omitted():
		v.fail(hinted("give exactly one of content and source", `an empty file has content: ""`))
	case hasContent:
		f.readContent(content)
	default:
		content = f.source
		f.readSource(f.source, isTemplate)
	}
	switch {
	case f.mode != nil:
		f.Mode = *f.mode
	case f.FromSecret:
		f.Mode = 0o600
	default:
		f.Mode = 0o644
	}
	if isTemplate && len(v.src.problems) == before {
		f.parseTemplate(content)
	}
	return f.File, f.Path != "" && len(v.src.problems) == before
}

func (f *File) readContent(v value) {
	var text string
	switch {
	case !v.is(yaml.MappingNode):
		if v.expect(yaml.ScalarNode) {
			text = v.node.Value
		}
	default:
		text, _ = v.secretText()
		text, f.FromSecret = strings.ReplaceAll(text, "\r\n", "\n"), true
	}
	if strings.ContainsRune(text, 0) {
		v.fail(hinted("the content holds a NUL character", "give a binary file as source"))
	}
	f.Content = Secret(text)
}

// readSource reads the source key. A small text file becomes Content, so that a plan can show its diff.
func (f *File) readSource(v value, isTemplate bool) {
	local := v.localPath()
	if local == "" {
		return
	}
	info, err := os.Stat(local)
	if !v.ok(err) {
		return
	}
	if !info.Mode().IsRegular() {
		v.fail(hinted(local+" is not a regular file", "list a folder's files one by one"))
		return
	}
	if info.Size() <= maxSourceText || isTemplate && info.Size() <= maxTemplateSize {
		text, err := os.ReadFile(local)
		if !v.ok(err) {
			return
		}
		if utf8.Valid(text) && !slices.Contains(text, 0) {
			f.Content = Secret(text)
			return
		}
	}
	if isTemplate {
		v.fail(fmt.Errorf("%s cannot be a template: it is not UTF-8 text of up to %d KiB", local, maxTemplateSize>>10))
	}
	f.Source = &Source{Path: local, Size: info.Size()}
}

// managedPaths matches the paths that yurtfleet or kubeadm changes, and special file systems.
var managedPaths = regexp.MustCompile(`^(` + strings.Join([]string{
	`/(proc|sys|dev|run/yurtfleet|usr/local/lib/yurtfleet|etc/kubernetes/cache)(/.*)?`,
	`/var/lib/(yurtfleet|yurthub|openyurt|etcd|containerd)(/.*)?`,
	`/var/lib/kubelet/(config\.yaml|instance-config\.yaml|kubeadm-flags\.env|(pki|pods)(/.*)?)`,
	`/etc/(hosts|fstab|containerd/(config\.toml|proxy\.env))`,
	`/etc/kubernetes/(admin|super-admin|kubelet|bootstrap-kubelet|controller-manager|scheduler)\.conf`,
	`/etc/kubernetes/manifests/(etcd|kube-apiserver|kube-controller-manager|kube-scheduler)\.yaml`,
	`/etc/kubernetes/pki/((ca|sa|apiserver(-etcd-client|-kubelet-client)?|front-proxy-(ca|client))\.(crt|key|pub)|etcd/.*)`,
	`/etc/systemd/system/((containerd|kubelet|yurthub|yurtfleet-\w+)\.service|kubelet\.service\.d/10-kubeadm\.conf)`,
	`/etc/.*\.d/(\d+-)?yurtfleet(-\w+)?\.conf(list)?`,
	`/usr/local/bin/(kubeadm|kubelet|kubectl|crictl|containerd|containerd-shim-runc-v2|ctr|runc|yurthub)`,
	`/opt/cni/bin/(bridge|host-local|loopback|portmap)`,
	`.*\.yurtfleet-new`,
}, "|") + `)$`)

func parseHostPath(text string) (string, error) {
	const maxPath = 1024
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("a path cannot hold line breaks or other control characters")
	case !path.IsAbs(text) || strings.HasSuffix(text, "/") || len(text) > maxPath:
		return "", invalid(text, "the absolute path of a file",
			"start with /, end with the file's name, and use up to %d characters", maxPath)
	case path.Clean(text) != text:
		return "", invalid(text, "a clean path", "did you mean %s?", path.Clean(text))
	case managedPaths.MatchString(text):
		return "", hinted(text+" is managed by yurtfleet or by the system",
			"use the component's settings, a drop-in file of your own, or a hook")
	}
	return text, nil
}

func parseMode(text string) (uint32, error) {
	const modeBits = 12
	digits := strings.TrimPrefix(text, "0o")
	mode, err := strconv.ParseUint(digits, 8, modeBits)
	if err != nil || len(digits) < len("644") {
		return 0, invalid(text, "a mode", "write three or four octal digits, as in 644 or 0600")
	}
	return uint32(mode), nil
}

var ownerSyntax = regexp.MustCompile(`^\w[\w.@-]{0,63}(:\w[\w.@-]{0,63})?$`)

func parseOwner(text string) (string, error) {
	return matchSyntax(ownerSyntax, text, "an owner", "write user or user:group, by name or number")
}
