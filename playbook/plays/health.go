package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/containerd"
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
func (f *fleet) examine(ctx context.Context, h *machine, drift func(*machine) []string) error {
	marks := h.Facts.Journal.Marks
	health := &Health{Kubelet: marks.Kubelet, Containerd: marks.Containerd, YurtHub: marks.Hub}
	if h.summary.Health = health; h.ClusterID() == "" || h.Facts.Resetting {
		return nil
	}
	certificates, err := f.certificatesOf(ctx, h)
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
func hubHealth(ctx context.Context, h *machine) (string, error) {
	answer, err := h.Query(ctx, script.HubState())
	if err != nil {
		return "", fmt.Errorf("ask its yurthub: %w", err)
	}
	if strings.TrimSpace(string(answer)) != "ready" {
		return "down", errors.New("its yurthub does not serve")
	}
	return "ready", nil
}

// driftFinder is given the error of looking for the cluster. It downloads nothing, so it compares only the programs that are at hand.
func (f *fleet) driftFinder(ctx context.Context, findErr error) func(*machine) []string {
	inFiles := func(h *machine) []string {
		return slices.DeleteFunc(h.Facts.KeptPaths(), func(path string) bool { return !h.Facts.HasDrifted(path) })
	}
	if findErr != nil {
		return inFiles
	}
	c := convergence{fleet: f, onlyLook: true}
	f.cluster.Applies = true
	_ = f.openArtifacts() // then none is at hand
	f.cluster.Artifacts = atHand{f.cluster.Artifacts}
	if err := cmp.Or(Check(f.Inventory), c.chooseFirstMaster(nil), f.listMasters(ctx)); err != nil {
		f.warn(f.cluster, "drift is looked for in files only, as apply would refuse: %s", err)
		return inFiles
	}
	return func(h *machine) (steps []string) {
		isOurs := h.IsNode() && h.ClusterID() == f.cluster.FoundID
		if !isOurs || h.Facts.Unknown.Units || h.Runtime().Socket == "" || h.FetchArtifacts(ctx) != nil {
			return inFiles(h)
		}
		for _, planned := range playbook.Plan(h.Node, slices.Concat(c.recoverySteps(h), c.stepsFor(h))) {
			onlyLooksAgain := planned.Step == containerd.ImportStep && h.ImagesUnknown()
			if !planned.Passive && !onlyLooksAgain {
				steps = append(steps, planned.Step)
			}
		}
		return steps
	}
}

// atHand gives an artifact without files in place of one that would have to be downloaded.
type atHand struct{ artifact.Source }

func (s atHand) Get(ctx context.Context, ref artifact.Ref) (artifact.Artifact, error) {
	if ref.Kind != artifact.Binary || !s.Has(ref) {
		return artifact.Artifact{Ref: ref}, nil
	}
	return s.Source.Get(ctx, ref)
}
