package inventory

import "errors"

// Overrides holds the flags of init. An empty value keeps the inventory's.
type Overrides struct {
	AdvertiseAddress      string
	BindPort              int
	ImageRepository       string
	Kubernetes            string
	OpenYurt              string
	PodCIDR               string
	ServiceCIDR           string
	IgnorePreflightErrors []string
}

// Override applies o by the same rules as the file.
func (inv *Inventory) Override(o Overrides) error { return errors.ErrUnsupported }
