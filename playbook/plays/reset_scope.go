package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// lookAround does all that may refuse the reset, and changes nothing.
func (r *reset) lookAround(ctx context.Context) error {
	workers := r.startSurvey(ctx, where(r.hosts, func(h *machine) bool {
		return isWorker(h) && (h.selected || (h.Name == "" && len(r.Nodes) > 0)) // such a host may be one of those Nodes
	}))
	defer workers.stop()
	if err := r.surveyMasters(ctx); err != nil {
		return err
	}
	if r.WipeForeign && !slices.ContainsFunc(r.masters(), func(h *machine) bool { return !h.selected }) && len(r.masters()) > 0 {
		r.cluster.WantedName = "" // whichever cluster the masters run is to go
	}
	if _, err := r.members(); errors.Is(err, errOtherCluster) || (err != nil && !r.All && !errors.Is(err, errMixedClusters)) {
		return err
	}
	if err := workers.wait(); err != nil {
		return err
	}
	if err := r.takeOver(ctx, r.selected()); err != nil {
		return err
	}
	if len(where(r.selected(), isMaster))+len(r.Nodes) > 0 { // no other run may reset a master that this one counts on
		masters := where(r.masters(), answers)
		if err := lockInOrder(ctx, masters); err != nil {
			return err
		}
		if err := r.survey(ctx, masters); err != nil {
			return err
		}
	}
	if err := r.decide(ctx); err != nil {
		return err
	}
	if len(r.staying) > 0 {
		r.peer = peerAt(r.staying[0])
	} else if inEtcd := where(where(r.masters(), isSelected), mayBeInEtcd); !r.teardown && r.cluster.API() != nil && len(inEtcd) > 0 {
		return fmt.Errorf("%s cannot leave etcd while no other master answers", inEtcd[0])
	}
	if err := r.checkUnlisted(); err != nil {
		return err
	}
	return r.confirm(ctx)
}

func mayBeInEtcd(h *machine) bool { return h.Facts.Journal.Marks.EtcdAddress != "" }

// decide finds out whether a cluster stays, and connects to it unless the whole of it is to go.
func (r *reset) decide(ctx context.Context) error {
	members, err := r.members()
	if all := where(r.hosts, isMember); errors.Is(err, errMixedClusters) && r.WipeForeign {
		// The cluster is that of the masters that stay, if they agree.
		if stay := where(all, func(h *machine) bool { return !h.selected }); len(stay) > 0 {
			if err = sameCluster(stay); err != nil {
				return err
			}
			members = all
		}
	}
	leaves := func(h *machine) bool { return h.selected && (h.HasJoined() || h.IsAdopted() || r.WipeForeign) }
	r.staying = where(members, func(h *machine) bool { return !leaves(h) })
	leaving := where(members, leaves)
	unknown := where(r.masters(), func(h *machine) bool { return !h.selected && !answers(h) })
	everyMaster := len(r.masters()) > 0 && len(r.staying)+len(unknown) == 0
	switch {
	case errors.Is(err, errOtherCluster), errors.Is(err, errMixedClusters) && !r.WipeForeign:
		return err
	case r.All && everyMaster: // must work with a broken API, and with masters that do not answer
		r.teardown = true
		if err := r.checkTeardown(members); err != nil {
			return err
		}
		if len(members) > 0 {
			r.cluster.FoundID = members[0].ClusterID()
		}
		if !slices.ContainsFunc(r.selected(), func(h *machine) bool { return answers(h) && r.spares(h.Node) }) {
			return nil
		}
		if err := r.connect(ctx, members); err != nil { // to revert those
			return fmt.Errorf("%w\nhint: --wipe-foreign does without the API, and wipes the nodes that were not adopted too", err)
		}
		return nil
	case err != nil:
		return err
	case len(leaving) > 0 && len(r.staying) == 0 && len(unknown) > 0:
		return fmt.Errorf("%s cannot leave the cluster while no other master answers", leaving[0])
	case len(leaving) > 0 && len(r.staying) == 0:
		r.teardown = true
		if err := r.checkTeardown(leaving); err != nil {
			return err
		}
		if err := r.connect(ctx, leaving); err != nil {
			return fmt.Errorf("%w\nhint: --all takes the cluster apart without asking it", err)
		}
		return r.refuseToStrandNodes(ctx)
	}
	if err := r.connect(ctx, r.staying); !errors.Is(err, errNoCluster) {
		return err
	}
	return r.checkTeardown(nil)
}

func (r *reset) refuseToStrandNodes(ctx context.Context) error {
	if err := r.survey(ctx, where(r.selected(), func(h *machine) bool { return !h.surveyed })); err != nil {
		return err
	}
	going := append(names(where(r.selected(), answers)), r.Nodes...)
	for _, h := range r.selected() {
		if name, err := r.nodeNameOf(h); err == nil && r.ForgetUnreachable {
			going = append(going, name)
		}
	}
	var left []string
	for _, object := range r.cluster.Nodes() {
		if !slices.Contains(going, object.Name) {
			left = append(left, object.Name)
		}
	}
	if left != nil {
		return UsageError{lastMasterError(left)}
	}
	return nil
}

func lastMasterError(left []string) error {
	return fmt.Errorf("resetting the last master would strand %s\nhint: reset them first, or add --all", strings.Join(left, ", "))
}
