package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/report"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// addCompletion adds cobra's command, with examples.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	for _, shell := range completion.Commands() {
		shell.Example = "  yurtfleet completion " + shell.Name() + " > " + map[string]string{
			"bash":       "~/.local/share/bash-completion/completions/yurtfleet",
			"fish":       "~/.config/fish/completions/yurtfleet.fish",
			"powershell": "yurtfleet.ps1",
			"zsh":        `"${fpath[1]}/_yurtfleet"`,
		}[shell.Name()]
	}
	collectExamples(completion)
	_ = root.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// completeSelection makes shells complete the selection flags with the inventory's groups and hosts.
func (a *app) completeSelection(command *cobra.Command) {
	hostNames := func(h inventory.Host) []string { return []string{h.String()} }
	for flag, names := range map[string]func(inventory.Host) []string{
		"group":   inventory.Host.GroupNames,
		"host":    hostNames,
		"exclude": func(h inventory.Host) []string { return append(h.GroupNames(), hostNames(h)...) },
	} {
		_ = command.RegisterFlagCompletionFunc(flag,
			func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) { // the flags exist
				return a.completions(typed, names), cobra.ShellCompDirectiveNoFileComp
			})
	}
}

// completions completes the last item of a comma list.
func (a *app) completions(typed string, names func(inventory.Host) []string) (matches []string) {
	if a.inventoryPath == "-" {
		return nil
	}
	inv, err := a.loadInventory()
	if err != nil { // the command itself will say why
		return nil
	}
	before := typed[:strings.LastIndex(typed, ",")+1]
	for _, h := range inv.Hosts {
		for _, name := range names(h) {
			if strings.HasPrefix(before+name, typed) {
				matches = append(matches, before+report.Printable(name))
			}
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches)
}
