package kubeadm

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Snapshot names an etcd snapshot in a master's state folder.
type Snapshot string

// There is at most one of each.
const (
	forBackup     Snapshot = "backup"
	BeforeUpgrade Snapshot = "before-upgrade"
)

// ErrNoSnapshot means that the master does not have it.
var ErrNoSnapshot = errors.New("it has no such snapshot")

// SnapshotBeforeUpgrade takes an etcd snapshot, unless the run resumes the masters' upgrade.
func SnapshotBeforeUpgrade() node.Step {
	return node.Step{
		Name: "snapshot-etcd",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.HasJoined() && len(n.Cluster.NewVersions()) > 0 && !n.Cluster.MastersLag(), "before %s", n.Cluster.Upgrades())
		},
		Apply: BeforeUpgrade.Take,
	}
}

// Take saves the snapshot on the master, whose lock the caller must hold.
func (s Snapshot) Take(ctx context.Context, n *node.Node) error {
	record, err := n.Cluster.RawRecord(ctx)
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(archive.NewManifest(n.Cluster.ID(), record))
	if err != nil {
		return err
	}
	return n.ChangeWithoutUndo(ctx, script.SaveSnapshot(criSocket(n), string(s), string(manifest)))
}

// BackUp writes a backup of a new snapshot, and leaves none on the master.
func BackUp(ctx context.Context, n *node.Node, to archive.Destination) error {
	if err := n.Lock(ctx); err != nil {
		return err
	}
	if err := forBackup.Take(ctx, n); err != nil {
		return err
	}
	defer n.ChangeWithoutUndo(context.WithoutCancel(ctx), script.DropSnapshot(string(forBackup))) //nolint:errcheck // the next backup replaces it
	return forBackup.Download(ctx, n, to)
}

// Describe returns the snapshot's manifest and size. It needs no API.
func (s Snapshot) Describe(ctx context.Context, n *node.Node) (manifest archive.Manifest, size int64, err error) {
	output, err := n.Query(ctx, script.DescribeSnapshot(string(s)))
	if err != nil {
		return manifest, 0, err
	}
	if len(output) == 0 {
		return manifest, 0, ErrNoSnapshot
	}
	first, rest, _ := bytes.Cut(output, []byte("\n"))
	size, err = strconv.ParseInt(string(bytes.TrimSpace(first)), 10, 64)
	if err := errors.Join(err, json.Unmarshal(rest, &manifest)); err != nil {
		return manifest, 0, fmt.Errorf("its snapshot's manifest is damaged: %w", err)
	}
	return manifest, size, nil
}

// Download writes a backup of the snapshot, with the keys that masters share. A lost link costs only the piece in transit.
func (s Snapshot) Download(ctx context.Context, n *node.Node, backup archive.Destination) error {
	const mebibytesAtATime = 4
	manifest, size, err := s.Describe(ctx, n)
	if err != nil {
		return err
	}
	found, err := cluster.FoundIn(manifest.Record)
	if err != nil {
		return err
	}
	if settings, _ := found.ControlPlane(); cluster.HasOwnEncryption(settings.APIServer) { // a restore reports any damage
		n.Warn("the backup lacks the key of your own encryption-provider-config: keep a copy, as no Secret can be restored without it")
	}
	output, err := n.Query(ctx, printSharedKeys(found.Spec))
	if err != nil {
		return fmt.Errorf("read the cluster's keys: %w", err)
	}
	keys := map[string][]byte{}
	for line := range strings.Lines(string(output)) {
		file, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		keys[strings.TrimPrefix(file, cluster.KeyFolder)], _ = base64.StdEncoding.DecodeString(encoded) // the backup's own check finds one that is missing
	}
	return archive.CreateBackup(backup, manifest, keys, size, func(to io.Writer) error {
		for first := int64(0); first<<20 < size; first += mebibytesAtATime {
			piece, err := n.Query(ctx, script.ReadSnapshot(string(s), first, mebibytesAtATime))
			if err == nil {
				_, err = to.Write(piece)
			}
			if err != nil {
				return fmt.Errorf("download the snapshot: %w", err)
			}
		}
		return nil
	})
}
