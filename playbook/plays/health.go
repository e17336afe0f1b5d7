package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Health is what a host says of itself, also while the API is down.
type Health struct {
	// These are the versions that yurtfleet has installed, if any.
	Kubelet, Containerd, YurtHub string
	// Hub is "ready", "down" or empty.
	Hub string
	// Drift names the steps that apply would run, or without the API, the files that differ from their reference copies.
	Drift []string
	// CertificateDays is for the first to expire. It is nil on a host without any.
	CertificateDays *int
}

// examine fills in the host's Health, and returns what is wrong with it.
func (r *run) examine(ctx context.Context, h *fleet.Host, drift func(*fleet.Host) []string) error {
	marks := h.Facts.Journal.Marks
	health := &Health{Kubelet: marks.Kubelet, Containerd: marks.Containerd, YurtHub: marks.Hub}
	r.details[h].Health = health
	if h.ClusterID() == "" || h.Facts.Resetting {
		return nil
	}
	certificates, err := certificatesOf(ctx, h)
	if certificates != nil {
		health.CertificateDays = new(slices.MinFunc(certificates, func(a, b Certificate) int { return cmp.Compare(a.DaysLeft, b.DaysLeft) }).DaysLeft)
	}
	problems := []error{err}
	if h.Facts.Unknown.Units {
		problems = append(problems, errors.New("its systemd does not answer"))
	} else if !h.Facts.Units[node.KubeletUnit].Active {
		problems = append(problems, errors.New("its kubelet is not running"))
	}
	if h.ImagesUnknown() {
		problems = append(problems, errors.New("its container runtime does not answer"))
	}
	if h.HasOurHub() || h.Facts.HasHubUnit {
		health.Hub, err = hubHealth(ctx, h)
		problems = append(problems, err)
	}
	health.Drift = drift(h)
	return errors.Join(problems...)
}

// hubHealth gives no state for a hub that could not be asked.
func hubHealth(ctx context.Context, h *fleet.Host) (string, error) {
	answer, err := h.Query(ctx, script.HubState())
	if err != nil {
		return "", fmt.Errorf("ask its yurthub: %w", err)
	}
	if strings.TrimSpace(string(answer)) != "ready" {
		return "down", errors.New("its yurthub does not serve")
	}
	return "ready", nil
}

// driftFinder downloads nothing, so it compares only the programs that are at hand.
func (r *run) driftFinder(ctx context.Context) func(*fleet.Host) []string {
	c := r.convergence(decide.Apply)
	_ = r.openArtifacts() // then none is at hand
	r.Cluster.Artifacts = atHand{r.Cluster.Artifacts}
	if err := cmp.Or(Check(r.Inventory), c.setWanted(ctx), c.prepareRelays(ctx)); err != nil {
		r.Cluster.Warn("drift is looked for in files only, as apply would refuse: %s", err)
		return driftInFiles
	}
	drift := c.request.Drift(r.state())
	return func(h *fleet.Host) []string {
		isOurs := h.IsNode() && h.ClusterID() == r.Cluster.Found.ID
		if !isOurs || h.Facts.Unknown.Units || h.Runtime().Socket == "" || h.FetchArtifacts(ctx) != nil {
			return driftInFiles(h)
		}
		return drift(h)
	}
}

func driftInFiles(h *fleet.Host) []string {
	return slices.DeleteFunc(h.Facts.ReferencePaths(), func(path string) bool { return !h.Facts.HasDrifted(path) })
}

// atHand gives an artifact without files in place of one that would have to be downloaded.
type atHand struct{ artifact.Source }

func (s atHand) Get(ctx context.Context, ref artifact.Ref) (artifact.Artifact, error) {
	if ref.Kind != artifact.Binary || !s.Has(ref) {
		return artifact.Artifact{Ref: ref}, nil
	}
	return s.Source.Get(ctx, ref)
}
