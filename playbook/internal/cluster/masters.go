package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// A Master is one API server, as other hosts reach it.
type Master struct {
	Name    string
	Address string
	// PublicAddress, if set, is the way from edge sites; PublicIP is what it resolves to.
	PublicAddress, PublicIP string
}

// A master's Node keeps its addresses, for runs in which the master itself does not answer or is not listed.
const (
	addressAnnotation = "yurtfleet.io/api-address"
	publicAnnotation  = "yurtfleet.io/public-address"
)

// MasterOf reads the addresses that Annotate has written on a master's Node.
func MasterOf(object *corev1.Node) Master {
	return Master{
		Name:          object.Name,
		Address:       cmp.Or(object.Annotations[addressAnnotation], kube.InternalIP(object)),
		PublicAddress: object.Annotations[publicAnnotation],
	}
}

// Annotate writes the master's addresses on its Node.
func (m Master) Annotate(object *corev1.Node) {
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, addressAnnotation, m.Address)
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, publicAnnotation, m.PublicAddress)
}

// MasterIPs lists the masters as a host reaches them, in an order that is the
// same in every run. A master comes first in its own list.
func (c *Cluster) MasterIPs(name string, role inventory.Role) []string {
	var ips []string
	for _, master := range c.Masters {
		switch {
		case master.Name == name:
			ips = slices.Insert(ips, 0, master.Address)
		case role == inventory.Edge:
			ips = append(ips, cmp.Or(master.PublicIP, master.Address))
		default:
			ips = append(ips, master.Address)
		}
	}
	return ips
}

// ServerURLs lists the API servers for a client that can take several.
func (c *Cluster) ServerURLs(role inventory.Role) []string {
	if c.Spec.Endpoint != "" {
		return []string{"https://" + c.Spec.Endpoint}
	}
	var urls []string
	for _, master := range c.Masters {
		address := master.Address
		if role == inventory.Edge {
			address = cmp.Or(master.PublicAddress, address)
		}
		urls = append(urls, "https://"+c.Spec.AtPort(address))
	}
	return urls
}

// CertSANs lists every address under which an API server may be dialled.
func (c *Cluster) CertSANs(more ...Master) []string {
	sans := []string{c.Spec.APIName()}
	for _, master := range slices.Concat(c.Masters, more) {
		sans = append(sans, master.Address, cmp.Or(master.PublicAddress, master.Address))
	}
	slices.Sort(sans)
	return slices.Compact(sans)
}

// WithMasterLock runs change while no other master changes, in this run or in another.
func (c *Cluster) WithMasterLock(ctx context.Context, change func() error) error {
	if err := c.Lock(ctx); err != nil {
		return err
	}
	select {
	case c.masterLock <- struct{}{}:
		defer func() { <-c.masterLock }()
		return change()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// RollOut runs change for one master at a time, and refuses once it has failed on another master.
func (c *Cluster) RollOut(ctx context.Context, master string, change func() error) error {
	return c.WithMasterLock(ctx, func() error {
		if c.failedOn != "" && c.failedOn != master {
			return fmt.Errorf("this master is left as it is, since the change failed on %s", c.failedOn)
		}
		err := change()
		c.failedOn = ""
		if err != nil {
			c.failedOn = master
		}
		return err
	})
}
