package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/internal/inventory/importer"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func importCommand(a *app) *cobra.Command {
	source := importer.Source{Roles: map[string]inventory.Role{}}
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Print an inventory from Ansible's, a CSV file or Terraform's outputs; - is standard input",
		Example: "  yurtfleet inventory import hosts.ini --role kube_node=edge > inventory.yaml\n" +
			"  yurtfleet inventory import shops.csv --default-role edge > inventory.yaml\n" +
			"  terraform output -json | yurtfleet inventory import - > inventory.yaml",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			source.Name = args[0]
			return a.runAction(func(context.Context) (plays.Summary, error) {
				return plays.Summary{}, a.importInventory(source)
			})(command, args)
		},
	}
	flags := command.Flags()
	flags.StringVar((*string)(&source.Format), "format", "", "ansible-ini, ansible-yaml, csv or terraform (default: found out)")
	flags.Func("role", "give the hosts of a group, an output or a value of the role column a role, as `NAME=ROLE`; repeatable", func(text string) (err error) {
		name, role, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want NAME=ROLE, as in workers=edge")
		}
		source.Roles[name], err = parseRole(role)
		return err
	})
	flags.Func("default-role", "the `ROLE` of hosts that have none", func(text string) (err error) {
		source.DefaultRole, err = parseRole(text)
		return err
	})
	return command
}

func parseRole(text string) (inventory.Role, error) {
	role := inventory.Role(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]inventory.Role{inventory.Master, inventory.Cloud, inventory.Edge}, role) {
		return "", errors.New("a role is master, cloud or edge")
	}
	return role, nil
}

func (a *app) importInventory(source importer.Source) error {
	from := io.Reader(a.stdin)
	if source.Name == "-" {
		source.Name = "stdin"
	} else {
		file, err := os.Open(source.Name)
		if err != nil {
			return plays.UsageError{Err: err}
		}
		defer file.Close()
		from, source.HasVariableFiles = file, hasVariableFiles(source.Name)
	}
	text, notes, err := importer.Import(from, source)
	if err != nil {
		return plays.UsageError{Err: err}
	}
	for _, note := range notes {
		a.handleEvent(playbook.Event{Kind: playbook.Warning, Target: "import", Message: note})
	}
	if err := a.printInventory(text); err != nil {
		return err
	}
	if err := checkDraft(text); err != nil {
		return plays.UsageError{Err: fmt.Errorf("the new inventory is printed, but needs mending, there or in %s\n%w",
			source.Name, err)}
	}
	return nil
}

func hasVariableFiles(path string) bool {
	return !isMissing(filepath.Join(filepath.Dir(path), "group_vars")) || !isMissing(filepath.Join(filepath.Dir(path), "host_vars"))
}
