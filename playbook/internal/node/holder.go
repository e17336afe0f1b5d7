package node

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

// unknownPlace stands for an unknown PID namespace, in which case no other run can check that the process lives.
const unknownPlace = "-"

// ThisRun describes the process for the leases that it takes.
func ThisRun() string {
	name := "someone"
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	machine, _ := os.Hostname() // only for people to read
	who := fmt.Sprintf("%s@%s, process %d, since %s", name, cmp.Or(machine, "somewhere"), os.Getpid(), time.Now().UTC().Format(time.DateTime+" MST"))
	return strings.Join(strings.Fields(fmt.Sprintln(thisPlace(), os.Getpid(), who)), " ")
}

// thisPlace identifies this machine's boot and PID namespace.
func thisPlace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return unknownPlace
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(append(boot, namespace...)))
}

// isGone reports whether the lease's process is certain to have ended, which saves waiting for the lease to lapse.
func isGone(lease facts.Lease) bool {
	if lease.Place == unknownPlace || lease.Place != thisPlace() || lease.PID <= 0 {
		return false
	}
	process, err := os.FindProcess(lease.PID)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // only a handle
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
