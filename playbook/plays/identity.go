package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/transport"
)

var errOtherCluster = errors.New("this is another cluster")

// checkName refuses masters that run a cluster of another name than the inventory's.
func checkName(members []*machine) error {
	for _, h := range members {
		if h.HasOtherClusterName() {
			return otherCluster(h.Cluster.WantedName, h.ClusterName(), h.String())
		}
	}
	return nil
}

func otherCluster(wanted, found, where string) error {
	return UsageError{fmt.Errorf("%w: cluster.name is %s, but %s runs the cluster %s\nhint: correct the masters' addresses, or the name", errOtherCluster, wanted, where, found)}
}

// isJoinedWorker leaves out one that is known to be of a cluster by another name.
func isJoinedWorker(h *machine) bool {
	return isWorker(h) && answers(h) && h.JoinedID() != "" && !h.Facts.Resetting && !h.HasOtherClusterName()
}

// refuseSecondCluster keeps blank masters from starting a cluster while any worker, selected or not, is still a node of the last.
func (f *fleet) refuseSecondCluster(ctx context.Context) error {
	others := f.startSurvey(ctx, where(f.hosts, func(h *machine) bool { return isWorker(h) && !h.selected }))
	defer others.stop()
	if err := others.collect(); err != nil {
		return err
	}
	workers := where(f.hosts, isWorker)
	if !slices.ContainsFunc(workers, answers) && f.Wait == 0 { // then a slow one is all that could tell
		f.connectEach(ctx, where(workers, func(h *machine) bool { return !h.surveyed }), func(h *machine, err error) {
			if err == nil {
				h.survey(ctx)
			}
		})
	}
	joined := where(workers, isJoinedWorker)
	if len(joined) == 0 {
		return f.doubtSilence(workers)
	}
	return UsageError{fmt.Errorf("no master runs a cluster, but these hosts are still nodes of one, and a new one would strand them: %s\n"+
		"hint: bring it back with: yurtfleet restore FILE; or correct the masters' addresses. To give it up, first run: yurtfleet reset --all", some(joined))}
}

// doubtSilence is for workers of which none has answered. A first cluster may well be built before its shops are switched on.
func (f *fleet) doubtSilence(workers []*machine) error {
	if len(workers) == 0 || slices.ContainsFunc(workers, answers) {
		return nil
	}
	for _, h := range workers {
		if errors.Is(h.surveyErr, transport.ErrWorkstation) {
			return fmt.Errorf("no cluster is started while it is unknown whether %s is a node of one: %w", h, h.surveyErr)
		}
	}
	f.warn(f.cluster, "it is new, and no worker has answered: any that is a node of an earlier one cannot join it")
	return nil
}

// checkTeardown compares the CAs of the hosts that are to go, as a teardown does not ask the API.
// A name alone may be that of two clusters, and an inventory need not give one.
func (r *reset) checkTeardown(members []*machine) error {
	if r.WipeForeign {
		return nil
	}
	wanted := r.cluster.WantedName
	if unnamed := where(members, func(h *machine) bool { return h.IsAdopted() && h.ClusterName() == "" }); wanted != "" && len(unnamed) > 0 {
		return UsageError{fmt.Errorf("%s was adopted without a name for its cluster, so nothing shows that it runs %s\n"+
			"hint: if it does, record that with: yurtfleet adopt; or add --wipe-foreign", unnamed[0], wanted)}
	}
	workers := where(r.selected(), isJoinedWorker)
	if len(workers) == 0 {
		return nil
	}
	const hint = "\nhint: correct the addresses; or add --wipe-foreign to reset them all the same"
	hasCA := func(ca string) func(*machine) bool { return func(h *machine) bool { return h.JoinedID() == ca } }
	if len(members) > 0 && !slices.ContainsFunc(workers, hasCA(members[0].ClusterID())) {
		return UsageError{fmt.Errorf("%s runs another cluster than that of %s%s", members[0], some(workers), hint)}
	}
	if alike := where(workers, hasCA(workers[0].JoinedID())); len(members) == 0 && len(alike) < len(workers) {
		return UsageError{fmt.Errorf("%s are not all nodes of one cluster, and no master tells which is the inventory's%s", some(workers), hint)}
	}
	return nil
}

// some names a few of what may be thousands.
func some(hosts []*machine) string {
	const most = 5
	if len(hosts) <= most {
		return strings.Join(names(hosts), ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names(hosts[:most]), ", "), len(hosts)-most)
}
