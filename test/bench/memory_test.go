//go:build linux

package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// A loudRun is an exec whose hosts print much.
type loudRun struct {
	name, flags, script string
	hosts               int
	// atLeast is how many bytes of output each host must bring about.
	atLeast int64
	// pause is how long nobody reads the output. With terminal, stderr is one, so that the live view is drawn.
	pause    time.Duration
	terminal bool
}

// BenchmarkMemoryOfExec has 1.6 GB printed in each case, with a limit of 128 open files.
func BenchmarkMemoryOfExec(b *testing.B) {
	const size, password = 16_000_000, "correct-horse-battery"
	config := write(b, sshd.Start(b).SSHConfig("host-*"))
	lines := fmt.Sprintf("yes 'a line of a log, which holds the password %s' | head -c %d", password, size)
	oneLine := fmt.Sprintf(`echo $$; head -c %d /dev/zero | tr '\0' x`, size)
	binary := "cat " + write(b, string(noise(size)))
	for _, run := range []loudRun{
		{name: "text with a secret in each line", script: lines, hosts: 100, atLeast: size * 3 / 4},
		{name: "JSON", flags: "-o json", script: lines, hosts: 100, atLeast: size * 2 / 3},
		{name: "binary on stderr for a slow reader", script: binary + " >&2", hosts: 100, atLeast: size, pause: 20 * time.Second},
		{name: "binary as JSON", flags: "-o json", script: binary, hosts: 100, atLeast: size},
		{name: "folded long lines in the live view", flags: "--fold", script: oneLine, hosts: 100, atLeast: size, terminal: true},
		{name: "1000 hosts as JSON", flags: "-o json", script: fmt.Sprintf("yes | head -c %d", size/10), hosts: 1000, atLeast: size / 10},
	} {
		inventory := write(b, fmt.Sprintf("ssh: {config: %q, sudoPassword: %s}\ncluster: {network: {podCIDR: 10.128.0.0/9}}\nhosts: {edge: ['host-[1:%d]']}\n",
			config, password, run.hosts))
		b.Run(run.name, func(b *testing.B) { AtMost("peak memory in MB", run.measure(b, inventory), 300) })
	}
}

func (r loudRun) measure(b *testing.B, inventory string) (peakMB float64) {
	dir := b.TempDir()
	args := []string{"-c", `ulimit -n 128 && exec "$@"`, "sh", yurtfleet, "exec", "-i", inventory, "--log", filepath.Join(dir, "log"), "--junit", filepath.Join(dir, "junit")}
	cmd := exec.CommandContext(b.Context(), "sh", append(append(args, strings.Fields(r.flags)...), "--", r.script)...)
	output := &slowReader{from: time.Now().Add(r.pause)}
	cmd.Stdout, cmd.Stderr, cmd.Env = output, output, append(os.Environ(), "TERM=xterm", "CI=")
	if r.terminal {
		cmd.Stderr = terminal(b)
	}
	require.NoError(b, cmd.Start())
	peak := make(chan float64, 1)
	go func() { peak <- PeakMB(cmd.Process.Pid) }()
	require.NoError(b, cmd.Wait(), "%s: %s", r.name, output.last)
	require.GreaterOrEqual(b, output.bytes, int64(r.hosts)*r.atLeast, r.name)
	b.ReportMetric(0, "ns/op")
	fmt.Printf("  %d hosts: %d MB written, with %.1f s of the processors' time\n", r.hosts, output.bytes/1e6, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	return <-peak
}

// A slowReader counts what it gets, but takes nothing before its time.
type slowReader struct {
	from  time.Time
	bytes int64
	last  []byte
}

func (s *slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Until(s.from))
	s.bytes, s.last = s.bytes+int64(len(p)), append(s.last[:0], p[max(len(p)-1000, 0):]...)
	return len(p), nil
}

// terminal returns one whose screen nobody looks at.
func terminal(b *testing.B) *os.File {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(b, err)
	require.NoError(b, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(b, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(b, err)
	b.Cleanup(func() { _ = device.Close() })
	go func() {
		defer screen.Close()
		_, _ = io.Copy(io.Discard, screen) // until the device is closed
	}()
	return device
}
