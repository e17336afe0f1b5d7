package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/report"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// execute runs one command line, and returns its exit status.
func execute(ctx context.Context, args []string, stdin *os.File, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, args: args, outputs: outputs{record: report.NewRecord()}}
	root := rootCommand(a)
	root.SetArgs(args)
	// Commands leave their status in a, so an error here is about the command line.
	if command, err := root.ExecuteContextC(ctx); err != nil {
		a.command, a.junitPath = command, cmp.Or(a.junitPath, junitIn(args))
		a.finish(ctx, plays.Summary{}, plays.UsageError{Err: errors.Join(fmt.Errorf("%w\nhint: see %s --help", err, command.CommandPath()), a.clearJUnit())})
	}
	return a.status
}

func rootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "yurtfleet",
		Short: "Build OpenYurt clusters over SSH, and take them apart",
		Example: "  yurtfleet inventory new --master 10.0.0.10 --edge 192.168.1.21 > inventory.yaml\n" +
			"  yurtfleet validate --connect\n  yurtfleet apply",
		SilenceUsage:      true,
		SilenceErrors:     true,
		DisableAutoGenTag: true,
		PersistentPreRun:  func(command *cobra.Command, _ []string) { a.command = command },
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addCommonFlags(root.PersistentFlags())
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	section("Prepare", inventoryCommand(a), validateCommand(a), bundleCommand(a), planCommand(a))
	section("Build and take apart", applyCommand(a), initCommand(a), joinCommand(a), resetCommand(a))
	section("Use and look after", statusCommand(a), verifyCommand(a), kubeconfigCommand(a), tunnelCommand(a),
		backupCommand(a), restoreCommand(a), certsCommand(a), diagnoseCommand(a))
	section("Clusters that something else built", convertCommand(a), revertCommand(a), adoptCommand(a), operatorCommand(a))
	section("Any hosts", execCommand(a), copyCommand(a))
	root.AddCommand(versionCommand(a), manCommand())
	addCompletion(root)
	return root
}

// family is a command that only holds others.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	command.AddCommand(members...)
	borrowExamples(command)
	return command
}

func borrowExamples(command *cobra.Command) {
	var examples []string
	for _, member := range command.Commands() {
		first, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, first)
	}
	command.Example = strings.Join(examples, "\n")
}

// A play is the work of one command.
type play func(context.Context, plays.Options) (plays.Summary, error)

// runs makes a cobra action of a play.
func (a *app) runs(p play) func(*cobra.Command, []string) error {
	return a.does(func(ctx context.Context) (plays.Summary, error) {
		if err := a.openLog(); err != nil {
			return plays.Summary{}, plays.UsageError{Err: err}
		}
		options, err := a.options(ctx)
		if err != nil {
			return plays.Summary{}, plays.UsageError{Err: err}
		}
		return p(ctx, options)
	})
}

// does makes one of work that may need no inventory.
func (a *app) does(work func(context.Context) (plays.Summary, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		if err := errors.Join(a.checkFlags(), a.clearJUnit()); err != nil {
			return err
		}
		ctx := command.Context()
		a.reporter() // is chosen before any goroutine asks for it
		defer context.AfterFunc(ctx, func() {
			if isTerminal(a.stderr) {
				a.say("%s", stopping(command))
			}
		})()
		if a.timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, a.timeout, fmt.Errorf("the --timeout of %s ran out", a.timeout))
			defer cancel()
		}
		summary, err := work(ctx)
		a.finish(ctx, summary, err)
		return nil
	}
}

func stopping(command *cobra.Command) string {
	if command.Flags().Lookup("no-rollback") != nil && !command.Flags().Changed("no-rollback") {
		return "stopping: hosts are being rolled back; interrupt again to leave that to the next run"
	}
	return "stopping; interrupt again to end at once"
}

func (a *app) finish(ctx context.Context, summary plays.Summary, err error) {
	if err == nil || errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	if errors.As(err, new(plays.UsageError)) {
		summary = plays.Summary{} // no host has a result worth a row
	}
	if child, is := errors.AsType[childStatus](err); is {
		if a.status = int(child); child == 0 {
			err = nil
		}
		a.closeOutputs(summary, err)
		return
	}
	a.reporter().Summary(summary, err)
	a.status = a.exitStatus(summary, err)
	if errors.Is(context.Cause(ctx), errInterrupted) {
		a.status = exitInterrupted
	}
	a.closeOutputs(summary, err)
	a.sayClosing(summary)
}
