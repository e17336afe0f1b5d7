package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

//go:embed scripts/job_folder.sh
var jobFolderScript string

// tidyTimeout is how long closing a connection waits for its job folders to be removed.
const tidyTimeout = 5 * time.Second

// A jobFolder is where a host keeps the jobs of one Conn and one user. It is made before any of them is sent, and never
// again. So a job whose folder is there has run only if its claim is, and one whose folder is gone cannot start.
type jobFolder struct {
	path string
	boot string // the host's boot id
	root bool

	jobs   atomic.Int64
	resent atomic.Bool // a request may still be on its way, over a link that was lost
	gone   atomic.Bool

	mu        sync.Mutex
	collected []string // the numbers of jobs whose files may go
}

// jobFolder returns the folder for a new job, and makes one if there is none.
func (c *Conn) jobFolder(ctx context.Context, root bool) (*jobFolder, error) {
	c.mu.Lock()
	for _, f := range c.jobFolders {
		if f.root == root && !f.gone.Load() {
			c.mu.Unlock()
			return f, nil
		}
	}
	c.mu.Unlock()

	var out output
	t := task{script: withoutComments(jobFolderScript), args: []string{rand.Text()}, root: root, stdout: &out.stdout, stderr: &out.stderr}
	code, err := c.execute(ctx, t)
	if err != nil {
		return nil, err
	}
	path, boot, _ := strings.Cut(strings.TrimSpace(string(out.stdout.bytes())), " ")
	if code != 0 || !strings.HasSuffix(path, t.args[0]) {
		return nil, fmt.Errorf("run a detached command: %s", bytes.TrimSpace(out.stderr.bytes()))
	}
	f := &jobFolder{path: path, boot: boot, root: root}
	c.redialer.dialer.untidy.Store(c, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobFolders = append(c.jobFolders, f)
	return f, nil
}

// removeJobFolders does not try for long. A folder that stays goes with the next boot or reset.
func (c *Conn) removeJobFolders() {
	c.mu.Lock() // to the end, so that a second caller waits for the first
	defer c.mu.Unlock()
	defer c.redialer.dialer.untidy.Delete(c)
	ctx, cancel := context.WithTimeout(c.redialer.ctx, tidyTimeout)
	defer cancel()
	for _, f := range c.jobFolders {
		_, _ = c.Query(ctx, Command{Script: f.removal(), Root: f.root})
	}
	c.jobFolders = nil
}

func (f *jobFolder) removal() string {
	if f.resent.Load() { // rm takes the claims first, and that request could make one anew
		return fmt.Sprintf("mv %s %[2]s; exec rm -rf %[2]s", shell.Quote(f.path), shell.Quote(f.path+"-old"))
	}
	return "exec rm -rf " + shell.Quote(f.path)
}

func (f *jobFolder) noteCollected(number string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.collected = append(f.collected, number)
}

func (f *jobFolder) takeCollected() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	numbers := strings.Join(f.collected, " ")
	f.collected = nil
	return numbers
}
