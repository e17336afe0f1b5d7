package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func snapshot() []byte {
	data := bytes.Repeat([]byte("etcd"), 1000)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func backUp(path string, manifest Manifest, content []byte, failure error) error {
	keys := map[string][]byte{}
	for _, name := range SharedKeys() {
		keys[name] = []byte("the key " + name)
	}
	return CreateBackup(Destination{Path: path}, manifest, keys, int64(len(content)), func(to io.Writer) error {
		_, err := to.Write(content)
		return errors.Join(err, failure)
	})
}

// The file is one that format 1 was written as, and must open in every later release.
func TestABackupOfFormat1Opens(t *testing.T) {
	b, err := OpenBackup("testdata/format-1.tar")
	require.NoError(t, err)
	assert.Equal(t, "sha256:00", b.Cluster)
	assert.Equal(t, map[string]string{"cluster.json": "{}"}, b.Record)
	assert.Equal(t, "the key etcd/ca.key", string(b.Keys["etcd/ca.key"]))
	whole, err := os.ReadFile(b.Snapshot.Path)
	require.NoError(t, err)
	assert.Equal(t, snapshot(), whole[b.Snapshot.Offset:][:b.Snapshot.Size])
}

func TestABackupIsWholeOrAbsent(t *testing.T) {
	folder := t.TempDir()
	path, manifest := filepath.Join(folder, "b.tar"), NewManifest("sha256:00", nil)
	require.ErrorContains(t, backUp(path, manifest, snapshot(), errors.New("the link is lost")), "the link is lost")
	require.ErrorContains(t, backUp(path, manifest, snapshot()[1:], nil), "its own digest")
	left, _ := os.ReadDir(folder)
	assert.Empty(t, left)

	require.NoError(t, backUp(path, manifest, snapshot(), nil))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.ErrorContains(t, backUp(path, manifest, snapshot(), nil), "never overwritten")
}

func TestTheRelaysStateIsVerifiedToo(t *testing.T) {
	keys, path := map[string][]byte{}, filepath.Join(t.TempDir(), "b.tar")
	for _, name := range SharedKeys() {
		keys[name] = []byte(name)
	}
	require.NoError(t, CreateBackup(Destination{Path: path, Relays: []byte("all boxes")}, NewManifest("sha256:00", nil), keys, int64(len(snapshot())), func(to io.Writer) error {
		_, err := to.Write(snapshot())
		return err
	}))
	b, err := OpenBackup(path)
	require.NoError(t, err)
	assert.Equal(t, "all boxes", string(b.Relays))

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.Replace(whole, []byte("all boxes"), []byte("all foxes"), 1), 0o600))
	_, err = OpenBackup(path)
	assert.ErrorContains(t, err, "relays.json is damaged")
}

func TestDamageIsNamed(t *testing.T) {
	whole, err := os.ReadFile("testdata/format-1.tar")
	require.NoError(t, err)
	edited := func(from, to string) []byte { return bytes.Replace(whole, []byte(from), []byte(to), 1) }
	for want, content := range map[string][]byte{
		"etcd.db is cut short or damaged": edited("etcdetcd", "etcdETCD"),
		"pki/sa.key is damaged":           edited("the key sa.key", "the KEY sa.key"),
		"use a newer yurtfleet":           edited(`"format": 1`, `"format": 3`),
		"pki/encryption.yaml is missing":  edited(`"format": 1`, `"format": 2`),
		"cut short":                       whole[:len(whole)/2],
		"it has no backup.json":           nil,
		"not a tar file":                  bytes.Repeat([]byte("text"), 1000),
	} {
		path := filepath.Join(t.TempDir(), "b.tar")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		_, err := OpenBackup(path)
		assert.ErrorContains(t, err, want)
	}
}
