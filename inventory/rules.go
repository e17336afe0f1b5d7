package inventory

// The rules in this file and in address.go turn text into a checked, canonical value.
// Their results reach shell, YAML, TOML and unit files, so each lists what it allows.

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	registryPattern = `[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?(:[0-9]{1,5})?`
	segmentPattern  = `[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*`
	tagPattern      = `\w[\w.-]{0,127}`
)

var (
	versionSyntax    = regexp.MustCompile(`^(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3}))?$`)
	repositorySyntax = regexp.MustCompile(`^` + registryPattern + `(/` + segmentPattern + `)*$`)
	tagSyntax        = regexp.MustCompile(`^` + tagPattern + `$`)
	imageSyntax      = regexp.MustCompile(`^(` + registryPattern + `/)?` + segmentPattern + `(/` + segmentPattern + `)*(:` + tagPattern + `)?$`)
	wordSyntax       = regexp.MustCompile(`^\w[\w.-]{0,62}$`)
	interfaceSyntax  = regexp.MustCompile(`^\w[\w.-]{0,14}$`)
	preflightSyntax  = regexp.MustCompile(`^\w[\w.-]{0,254}$`)
	socketSyntax     = regexp.MustCompile(`^(/[\w.-]+)+$`)
	daysSyntax       = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)
)

func matchSyntax(syntax *regexp.Regexp, text, wanted, hint string) (string, error) {
	if !syntax.MatchString(text) {
		return "", invalid(text, wanted, "%s", hint)
	}
	return text, nil
}

// oneOf returns a parser that accepts the choices in any letter case.
func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("%.100q is not one of: %s", text, joinTruncated(toStrings(choices)))
	}
}

func toStrings[T ~string](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}

// pointerTo makes a parser return a pointer, so that a zero value differs from "not set".
func pointerTo[T any](rule func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		parsed, err := rule(text)
		return &parsed, err
	}
}

func parseBool(text string) (bool, error) {
	word, err := oneOf("true", "false", "yes", "no", "on", "off")(text)
	return word == "true" || word == "yes" || word == "on", err
}

func parseNumber(text, wanted string, low, high int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("%.100q is not %s from %d to %d", text, wanted, low, high)
	}
	return n, nil
}

func parsePort(text string) (int, error) { return parseNumber(text, "a port", 1, math.MaxUint16) }

func parseMaskSize(text string) (int, error) {
	return parseNumber(strings.TrimPrefix(text, "/"), "a mask size", 8, 30)
}

func parseKubernetes(text string) (string, error) { return parseVersion(text, "1.32", "1.33", "1.34") }

func parseContainerd(text string) (string, error) {
	return parseVersion(text, "1.7", "2.0", "2.1", "2.2", "2.3")
}

func parseVersion(text string, supported ...string) (string, error) {
	version := strings.TrimPrefix(strings.ToLower(text), "v")
	parts := versionSyntax.FindStringSubmatch(version)
	switch {
	case parts == nil:
		return "", invalid(text, "a version", "write a release as X.Y.Z")
	case !slices.Contains(supported, parts[1]+"."+parts[2]):
		return "", hinted(fmt.Sprintf("%q is an unsupported version", text), "use a release of %s", strings.Join(supported, ", "))
	case parts[3] == "":
		return "", hinted(fmt.Sprintf("%q has no patch version", text), "name the exact release, such as %s.0", version)
	}
	return version, nil
}

func parseOpenYurt(text string) (string, error) {
	if slices.Contains([]string{None, "off", "false", "no"}, strings.ToLower(text)) {
		return None, nil
	}
	return parseVersion(text, "1.7")
}

func parseRepository(text string) (string, error) {
	return matchSyntax(repositorySyntax, strings.TrimSuffix(text, "/"), "an image repository",
		"write host[:port][/path], with a lower-case path, and without https:// or a tag")
}

func parseTag(text string) (string, error) {
	return matchSyntax(tagSyntax, text, "an image tag", "use up to 128 letters, digits, dots, dashes and underscores")
}

func parseImage(text string) (string, error) {
	return matchSyntax(imageSyntax, text, "an image reference", "write [host/]path[:tag], with a lower-case path and no digest")
}

// parseWord checks a simple name, such as that of a group or a site, which must be usable in a selection.
func parseWord(text string) (string, error) {
	return matchSyntax(wordSyntax, text, "a valid name", "use up to 63 letters, digits, dots, dashes and underscores")
}

func parseGroup(text string) (string, error) {
	if slices.Contains(roles(), Role(strings.ToLower(text))) {
		return "", hinted(fmt.Sprintf("%q is a role", text), "--group %s selects by role, so give the group another name", text)
	}
	return parseWord(text)
}

func parseInterface(text string) (string, error) {
	return matchSyntax(interfaceSyntax, text, "an interface name", "use up to 15 letters, digits, dots, dashes and underscores, as in eth0")
}

func parsePreflightCheck(text string) (string, error) {
	return matchSyntax(preflightSyntax, text, "the name of a preflight check", "use the name that kubeadm prints, such as NumCPU, or all")
}

// mergePreflightChecks joins the lists. If "all" is among them it returns only that,
// because kubeadm refuses it beside other names.
func mergePreflightChecks(lists ...[]string) []string {
	checks := union(lists...)
	if slices.ContainsFunc(checks, func(check string) bool { return strings.EqualFold(check, "all") }) {
		return []string{"all"}
	}
	return checks
}

func parseSocket(text string) (string, error) {
	const maxSocketPath = 107 // sun_path
	socket := path.Clean(strings.TrimPrefix(text, "unix://"))
	if !socketSyntax.MatchString(socket) || len(socket) > maxSocketPath {
		return "", invalid(text, "a socket",
			"give a plain absolute path of up to %d characters, such as unix:///run/containerd/containerd.sock", maxSocketPath)
	}
	return "unix://" + socket, nil
}

func parseArch(text string) (string, error) {
	switch strings.ToLower(text) {
	case "x86_64":
		return "amd64", nil
	case "aarch64":
		return "arm64", nil
	}
	return oneOf("amd64", "arm64")(text)
}

func parseDNSLabel(text, wanted string, maxLength int) (string, error) {
	name := strings.ToLower(text)
	if len(name) > maxLength || len(validation.IsDNS1123Label(name)) > 0 {
		return "", invalid(text, wanted, "use up to %d letters, digits and inner dashes", maxLength)
	}
	return name, nil
}

func parseClusterName(text string) (string, error) {
	return parseDNSLabel(text, "a cluster name", validation.DNS1123LabelMaxLength)
}

func parsePoolName(text string) (string, error) {
	const maxPoolName = 52
	return parseDNSLabel(text, "a pool name", maxPoolName)
}

// parseNodeName checks a node's name. It must also fit a label's value, as it becomes kubernetes.io/hostname.
func parseNodeName(text string) (string, error) {
	name := strings.ToLower(text)
	if len(name) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", invalid(text, "a node name", "use up to 63 letters, digits, and inner dashes and dots")
	}
	return name, nil
}

// parseAutonomy reads forever, off or a duration. It returns a pointer so that "off" differs from "not set".
func parseAutonomy(text string) (*Autonomy, error) {
	rest := strings.ToLower(text)
	switch rest {
	case "forever", "on", "true", "yes":
		return &Autonomy{Enabled: true}, nil
	case "off", "false", "no":
		return &Autonomy{}, nil
	}
	if parts := daysSyntax.FindStringSubmatch(rest); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		rest = fmt.Sprintf("%dh%s", days*24, parts[2])
	}
	duration, err := time.ParseDuration(rest)
	if err != nil || duration < time.Second {
		return nil, invalid(text, "forever, off or a duration", "a duration is at least a second and has a unit, as in 90m, 12h or 7d")
	}
	return &Autonomy{Enabled: true, Duration: duration}, nil
}
