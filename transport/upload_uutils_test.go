package transport

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// cuttingDD stands in for the dd of uutils, which ends by cutting a file on its stdout at the position that it has reached.
const cuttingDD = `"$real" "$@" || exit
case $* in *conv=notrunc*) exit 0 ;; esac
[ -f /proc/$$/fd/1 ] || exit 0
truncate -s "$(sed -n 's/^pos:[[:space:]]*//p' /proc/$$/fdinfo/1)" /proc/$$/fd/1`

func TestASessionThatEndsLateDoesNotCutThePublishedFile(t *testing.T) {
	t.Parallel()
	// A frame is read in whole units, and then its rest.
	for name, size := range map[string]int{"whole units": 1 << 20, "a rest": 50_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := targetOf(sshd.Start(t, withProgram(t, "dd", cuttingDD)))
			u := newUpload(t, size, filepath.Join(t.TempDir(), "file"))
			u.Mode = 0o640 // a program would be moved to a new file
			conn, stall := dial(t, target), filepath.Join(t.TempDir(), "stall")

			// This session gets a part of its frame, and then nothing until the stall is lifted.
			write(t, stall, "")
			frame := fmt.Sprintf(`printf '0\nraw %[1]d %[1]d\n'; head -c %[2]d %[3]s; while [ -e %[4]s ]; do sleep 0.05; done`,
				size, size/2, shell.Quote(u.Source), shell.Quote(stall))
			session := shell.Quote("sh", "-c", uploadScript, "sh", u.Path, "", u.SHA256, strconv.Itoa(size), "640", "1048576", "0")
			contextError := make(chan Result, 1)
			go func() {
				result, _ := conn.Run(t.Context(), Command{Script: "{ " + frame + "; } | " + session})
				contextError <- result
			}()
			eventually(t, func() bool { return partialOf(u) != "" && isOpen(partialOf(u)) })

			require.NoError(t, put(t, conn, u))
			requireUploaded(t, u)
			require.NoError(t, os.Remove(stall))
			require.Contains(t, string((<-contextError).Stderr), "the content ended early")
			requireUploaded(t, u)
		})
	}
}

// Unless it is given -d or -f, the sync of uutils flushes every file system.
func TestAnUploadSyncsOnlyItsOwnFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, want string }{
		"with -d":    {`exec "$real" "$@"`, `^(-d /\S+\n)+$`},
		"without -d": {`[ "$1" != -d ] || { echo "sync: invalid option -- 'd'" >&2; exit 1; }`, `^(-d /\S+\n/\S+\n)+$`},
	} {
		calls := filepath.Join(t.TempDir(), "calls")
		conn := dial(t, targetOf(sshd.Start(t, withProgram(t, "sync", `echo "$*" >>`+shell.Quote(calls)+"\n"+c.script))))
		u := newUpload(t, 10, filepath.Join(t.TempDir(), "file"))
		require.NoError(t, put(t, conn, u))
		requireUploaded(t, u)
		require.Regexp(t, c.want, read(t, calls), name)
	}
}
