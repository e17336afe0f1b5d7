package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

var (
	errNoCluster     = errors.New("no master runs a cluster\nhint: build one with: yurtfleet apply")
	errMixedClusters = errors.New("the masters belong to different clusters")
)

// stragglerGrace is how long other masters may take to connect once one has answered for the cluster.
const stragglerGrace = 2 * time.Second

// survey gathers the facts of hosts ahead of any step.
func (f *fleet) survey(ctx context.Context, hosts []*machine) error {
	f.connectEach(ctx, hosts, func(h *machine, _ error) { h.survey(ctx) })
	return context.Cause(ctx)
}

// surveyMasters does not wait for masters that are switched off, once it knows
// the cluster. They stay unknown, and go on connecting for their own tracks.
func (f *fleet) surveyMasters(ctx context.Context) error {
	waiting, enough := context.WithCancel(ctx)
	defer enough()
	var surveys sync.WaitGroup
	for _, h := range f.masters() {
		connected := make(chan struct{})
		go func() {
			defer close(connected)
			_ = h.Connect(ctx) // the survey reports it
		}()
		surveys.Go(func() {
			select {
			case <-connected:
				if h.survey(ctx); isMember(h) {
					time.AfterFunc(stragglerGrace, enough)
				}
			case <-waiting.Done():
			}
		})
	}
	surveys.Wait()
	return context.Cause(ctx)
}

func (h *machine) survey(ctx context.Context) {
	h.surveyed, h.surveyErr = true, h.Observe(ctx)
	if h.surveyErr != nil && ctx.Err() == nil {
		h.fail(playbook.ObserveStep, h.surveyErr)
	}
}

func answers(h *machine) bool { return h.surveyed && h.surveyErr == nil }

// isMember tells whether the host is a master of a cluster.
func isMember(h *machine) bool {
	return h.IsMaster() && answers(h) && h.APIServer() != "" && h.ClusterID() != "" && !h.Facts.Resetting
}

// members returns the surveyed masters that run the cluster. With none, it
// fails unless it is certain that there is no cluster: a master that does not
// answer is unknown, never empty.
func (f *fleet) members() ([]*machine, error) {
	members := where(f.hosts, isMember)
	if err := cmp.Or(sameCluster(members), checkName(members)); err != nil {
		return nil, err
	}
	if len(members) > 0 || f.Inventory.Cluster.Kubeconfig != "" {
		return members, nil
	}
	if len(f.masters()) == 0 {
		return nil, UsageError{errors.New("the inventory has no master\nhint: list one under hosts.master, or set cluster.kubeconfig")}
	}
	var doubts []error
	for _, h := range f.masters() {
		switch _, isForeign := h.ForeignInstall(); {
		case h.surveyErr != nil:
			doubts = append(doubts, fmt.Errorf("%s: %w", h, h.surveyErr))
		case h.Facts.HasKubeletConf && (!h.Facts.Journal.Exists || (isForeign && !h.Facts.Resetting)):
			doubts = append(doubts, fmt.Errorf("%s: something else has made it a node, and it runs no API server", h))
		}
	}
	if doubts != nil {
		return nil, fmt.Errorf("no master answers for the cluster\n%w", errors.Join(doubts...))
	}
	return nil, nil
}

func sameCluster(members []*machine) error {
	for _, h := range members {
		if h.ClusterID() != members[0].ClusterID() {
			return fmt.Errorf("%w: %s and %s\nhint: an inventory describes one cluster; reset the odd one with --wipe-foreign", errMixedClusters, members[0], h)
		}
	}
	return nil
}

// findCluster connects to the cluster that the surveyed masters run, or returns errNoCluster.
func (f *fleet) findCluster(ctx context.Context) error {
	members, err := f.members()
	if err != nil {
		return err
	}
	return f.connect(ctx, members)
}

// connect reaches the cluster's API, and makes sure that it is the inventory's.
func (f *fleet) connect(ctx context.Context, through []*machine) error {
	if err := f.reachAPI(ctx, through); err != nil {
		return err
	}
	if wanted, found := f.cluster.WantedName, f.cluster.Spec.Name; wanted != "" && wanted != found {
		return otherCluster(wanted, found, "the API")
	}
	return nil
}

// reachAPI goes by the inventory's kubeconfig, or else through the given masters.
func (f *fleet) reachAPI(ctx context.Context, through []*machine) error {
	f.cluster.LockMasters = func(ctx context.Context) error { return lockInOrder(ctx, through) }
	if path := f.Inventory.Cluster.Kubeconfig; path != "" {
		kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
		if err != nil {
			return UsageError{fmt.Errorf("cluster.kubeconfig: %w", err)}
		}
		if err := f.cluster.Find(ctx, kubeconfig, nil); err != nil {
			return err
		}
		if len(through) > 0 && through[0].ClusterID() != f.cluster.FoundID {
			return UsageError{fmt.Errorf("cluster.kubeconfig is for another cluster than the one that %s runs", through[0])}
		}
		return nil
	}
	if len(through) == 0 {
		return errNoCluster
	}
	valid := where(through, func(h *machine) bool { return !node.HasExpired(h.Facts.APICertificate) })
	if len(valid) == 0 {
		return errors.New("the API's certificate has expired\nhint: yurtfleet certs renew")
	}
	kubeconfig, err := valid[0].AdminKubeconfig()
	if err != nil {
		return err
	}
	var servers []node.APIServer
	for _, h := range valid {
		servers = append(servers, node.APIServer{Master: h.Node, Address: h.APIServer()})
	}
	f.dialAPI = node.DialAny(servers...)
	return f.cluster.Find(ctx, kubeconfig, f.dialAPI)
}

// listMasters tells the cluster the API servers that it will have after this
// run: those that its Nodes show, and the selected ones.
func (f *fleet) listMasters(ctx context.Context) error {
	masters := map[string]cluster.Master{}
	for _, object := range f.cluster.Nodes() {
		if master := cluster.MasterOf(object); kube.IsMaster(object) && master.Address != "" {
			masters[master.Name] = master
		}
	}
	for _, h := range where(f.masters(), answers) {
		if _, err := h.Address(); isMember(h) || (h.selected && err == nil) { // with an error, its preflight says why
			masters[h.Name] = h.AsMaster()
		}
	}
	f.cluster.Masters = nil
	for name, master := range masters {
		if master.PublicAddress != "" {
			ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", master.PublicAddress)
			if err != nil {
				return fmt.Errorf("find an IPv4 address for the publicAddress of %s: %w", name, err)
			}
			master.PublicIP = slices.MinFunc(ips, netip.Addr.Compare).Unmap().String()
		}
		f.cluster.Masters = append(f.cluster.Masters, master)
	}
	slices.SortFunc(f.cluster.Masters, func(a, b cluster.Master) int { return strings.Compare(a.Name, b.Name) })
	return nil
}
