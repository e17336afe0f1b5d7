package plays

import (
	"context"
	"fmt"
	"io"

	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
)

// Proxy connects a stream to the sshd of a host that calls home, until either end hangs up. It does not log in there.
func Proxy(ctx context.Context, options Options, name string, in io.Reader, out io.Writer) error {
	return withCaller(ctx, options, name, func(ctx context.Context, _ *run, h *fleet.Host) error {
		conn, _, err := h.Reverse.Open(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", h, err)
		}
		defer conn.Close()
		ended := make(chan error, 2)
		pass := func(to io.Writer, from io.Reader) {
			_, err := io.Copy(to, from)
			ended <- err
		}
		go pass(conn, in)
		go pass(out, conn)
		select {
		case err := <-ended:
			return err
		case <-ctx.Done(): // ssh ends its ProxyCommand with SIGHUP
			return nil
		}
	})
}
