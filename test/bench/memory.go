package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// PeakMB watches a process to its end. Its rusage would include the memory that we had when we started it.
func PeakMB(pid int) float64 {
	for kiB := 0.0; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it is gone at the end
		_, rest, running := strings.Cut(string(status), "VmHWM:")
		if !running {
			return kiB * 1024 / 1e6
		}
		kiB, _ = strconv.ParseFloat(strings.Fields(rest)[0], 64)
	}
}
