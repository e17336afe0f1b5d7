package node

import (
	"context"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/transport"
)

// QueryInto is Query for an answer that is too large to hold for many hosts. It starts again after a lost link.
func (s *Session) QueryInto(ctx context.Context, answer transport.ResettableWriter, lines ...script.Line) error {
	_, err := run(ctx, func(ctx context.Context, command transport.Command) (transport.Result, error) {
		command.Stdout = answer
		return s.conn.Query(ctx, command)
	}, nil, lines)
	return err
}
