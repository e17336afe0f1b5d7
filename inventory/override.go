package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Overrides holds the flags of init and convert. An empty value keeps the inventory's.
type Overrides struct {
	AdvertiseAddress      string // needs exactly one master
	BindPort              int
	ImageRepository       string
	Kubernetes            string
	OpenYurt              string
	PodCIDR               string
	ServiceCIDR           string
	RestartContainers     string
	IgnorePreflightErrors []string // added to every host's
}

// Override applies o by the same rules as the file. After an error, the inventory is unchanged.
func (inv *Inventory) Override(o Overrides) error {
	next := Inventory{Cluster: inv.Cluster, Hosts: slices.Clone(inv.Hosts)}
	c := &next.Cluster
	errs := []error{
		next.setAdvertiseAddress(o.AdvertiseAddress),
		override("image repository", o.ImageRepository, &c.ImageRepository, parseRepository),
		override("kubernetes version", o.Kubernetes, &c.Kubernetes, parseKubernetes),
		override("containers to restart", o.RestartContainers, &c.RestartContainers, oneOf(restartChoices()...)),
		override("openyurt version", o.OpenYurt, &c.OpenYurt, parseOpenYurt),
	}
	if o.BindPort != 0 {
		errs = append(errs, override("bind port", strconv.Itoa(o.BindPort), &c.BindPort, parsePort))
	}

	checks := splitList(strings.Join(o.IgnorePreflightErrors, ","))
	for i, check := range checks {
		errs = append(errs, override("preflight errors to ignore", check, &checks[i], parsePreflightCheck))
	}
	for i, h := range next.Hosts {
		next.Hosts[i].IgnorePreflightErrors = mergePreflightChecks(h.IgnorePreflightErrors, checks)
	}

	rangeErr := errors.Join(
		override("pod range", o.PodCIDR, &c.Network.PodCIDR, parsePodCIDR),
		override("service range", o.ServiceCIDR, &c.Network.ServiceCIDR, parseServiceCIDR),
	)
	if rangeErr == nil {
		rangeErr = errors.Join(next.checkRanges()...)
	}
	if err := errors.Join(append(errs, rangeErr)...); err != nil {
		return err
	}
	*inv = next
	return nil
}

func override[T any](what, text string, dst *T, rule func(string) (T, error)) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	parsed, err := rule(text)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	*dst = parsed
	return nil
}

// setAdvertiseAddress sets the advertise address of the only master.
func (inv *Inventory) setAdvertiseAddress(address string) error {
	if address == "" {
		return nil
	}
	var masters []*Host
	for i, h := range inv.Hosts {
		if h.Role == Master {
			masters = append(masters, &inv.Hosts[i])
		}
	}
	if len(masters) != 1 {
		cause := fmt.Sprintf("an advertise address needs exactly one master, and the inventory has %d", len(masters))
		return hinted(cause, "set advertiseAddress on each master in the inventory")
	}
	return override("advertise address", address, &masters[0].AdvertiseAddress, parseNodeIP)
}
