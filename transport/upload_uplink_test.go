package transport

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// halfNoise shrinks to about 60%.
func halfNoise(size int) []byte {
	data, random := make([]byte, size), rand.New(rand.NewPCG(1, 2))
	for i := range data {
		data[i] = byte(random.IntN(16))
	}
	return data
}

func TestUploadCompressesWhenThatPays(t *testing.T) {
	t.Parallel()
	const size = 1 << 20 // all of it leaves before the link's speed is known
	text := bytes.Repeat([]byte("a line of a log\n"), size/16)
	noGzip := t.TempDir()
	for _, name := range []string{"cat", "chmod", "cut", "dd", "df", "find", "id", "mktemp", "mv", "rm", "sed", "sh", "sha256sum", "stat", "sync"} {
		program, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(program, filepath.Join(noGzip, name)))
	}
	for name, c := range map[string]struct {
		data      []byte
		bandwidth int64
		option    sshd.Option
		share     float64
	}{
		"much to gain":            {text, 0, sshd.Config(), 0.02},
		"no gzip":                 {text, 0, sshd.Config("SetEnv HOME=" + noGzip + " PATH=" + noGzip), 1},
		"less, on a fast link":    {halfNoise(size), 0, sshd.Config(), 1},
		"less, under a cap":       {halfNoise(size), 1 << 30, sshd.Config(), 0.6},
		"a frame that is noise":   {append([]byte(read(t, newUpload(t, size/2, "").Source)), text[:size/2]...), 1 << 30, sshd.Config(), 0.52},
		"nothing, even so capped": {[]byte(read(t, newUpload(t, size, "").Source)), 1 << 30, sshd.Config(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, relay := relayed(t, sshd.Start(t, c.option))
			conn, err := newDialer(t, Options{Bandwidth: c.bandwidth}).Dial(t.Context(), target)
			require.NoError(t, err)
			conn.limits.far = time.Hour // a busy machine answers late
			sent := wireBytes(t, conn, relay, uploadOf(t, c.data, filepath.Join(t.TempDir(), "file")))
			require.InDelta(t, c.share, float64(sent)/size, 0.06)
		})
	}
}

func TestUploadCompressesOnASlowLink(t *testing.T) {
	t.Parallel()
	const size = 3 << 20
	target, relay := relayed(t, sshd.Start(t))
	conn := dial(t, target)
	u := uploadOf(t, halfNoise(size), filepath.Join(t.TempDir(), "file"))
	require.NoError(t, (&transfer{Upload: u, conn: conn, speed: &speedMeter{elapsed: time.Minute, bytes: 1 << 20}}).run(t.Context()))
	requireUploaded(t, u)
	require.Less(t, relay.Sent(), int64(size*2/3))
}

func TestUploadCompressesForAHostFarAway(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	target, relay := relayed(t, sshd.Start(t))
	relay.Delay(30 * time.Millisecond)
	sent := wireBytes(t, dial(t, target), relay, uploadOf(t, halfNoise(size), filepath.Join(t.TempDir(), "file")))
	require.Less(t, sent, int64(size*2/3))
}

func TestSpeedometer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m speedMeter
		m.start()
		require.False(t, m.isSlow(), "not known yet")
		time.Sleep(time.Second)
		m.add(10 << 20)
		time.Sleep(time.Hour)
		m.start()
		m.add(0)
		require.False(t, m.isSlow(), "the time without a link does not count")
		time.Sleep(10 * time.Second)
		m.add(1 << 20)
		require.True(t, m.isSlow())
	})
}

func TestAPieceIsCompressedOnceForAllHosts(t *testing.T) {
	t.Parallel()
	file, size, err := openRegular(tempFile(t, string(halfNoise(frameUnit))))
	require.NoError(t, err)
	p, s := newUplink(t.Context(), 0).gzipped, source{file, file.Name(), size, "sum"}
	compressed := func() []byte {
		piece, err := io.ReadAll(p.get(s, 0, size))
		require.NoError(t, err)
		return piece
	}
	first := compressed()
	require.NotEmpty(t, first)
	require.NoError(t, file.Close())
	require.Equal(t, first, compressed())
}

func TestBandwidthCapsAllUploadsTogether(t *testing.T) {
	for _, bytesPerSecond := range []int64{10, 50_000, 1_000_000} {
		synctest.Test(t, func(t *testing.T) {
			const uploads, secondsEach = 8, 3
			d := newDialer(t, Options{Bandwidth: bytesPerSecond})
			start := time.Now()
			require.NoError(t, together(uploads, func(int) error {
				s := &sender{uplink: d.uplink, resetStallTimer: func() {}}
				size := secondsEach * bytesPerSecond
				return s.frame(t.Context(), io.Discard, "raw", bytes.NewReader(make([]byte, size)), size, size)
			}))
			require.InDelta(t, uploads*secondsEach, time.Since(start).Seconds(), 0.11)
		})
	}
}
