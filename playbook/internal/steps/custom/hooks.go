package custom

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Before lists the hooks for a host that is about to be initialised or joined.
func Before(h *inventory.Host) []node.Step {
	before, after := moments(h)
	steps := hookSteps(h, before, isNew, onceMark)
	if len(h.Hooks[after]) > 0 {
		steps = append(steps, markStep("owe-hooks", "note that the "+nameOf(after)+" hooks are due", resource.Owed(facts.MarkAfterHooks), func(n *node.Node) bool {
			return isNew(n) && !owesAfterHooks(n)
		}))
	}
	return steps
}

// After lists the hooks for a node that is Ready for the first time. A master is past its
// commit point by then, so each of its hooks is one too, and those that remain are left to the next run.
func After(h *inventory.Host) []node.Step {
	_, after := moments(h)
	due := func(n *node.Node) bool { return owesAfterHooks(n) || isNew(n) && len(h.Hooks[after]) > 0 } // a plan sees it still new
	return append(committedOnMaster(h, hookSteps(h, after, due, onceMark)),
		markStep("settle-hooks", "note that the "+nameOf(after)+" hooks have run", resource.Done(facts.MarkAfterHooks), due))
}

func committedOnMaster(h *inventory.Host, steps []node.Step) []node.Step {
	for i := range steps {
		steps[i].Commit = h.Role == inventory.Master
	}
	return steps
}

// BeforeUpgrade lists the hooks for a node that is about to get new versions.
func BeforeUpgrade(h *inventory.Host) []node.Step {
	return append(hookSteps(h, inventory.BeforeUpgrade, (*node.Node).IsBehind, versionsMark),
		markStep("owe-upgrade-hooks", "note that the after-upgrade hooks are due", resource.Owed(facts.MarkUpgradeHooks), func(n *node.Node) bool {
			return n.IsBehind() && len(h.Hooks[inventory.AfterUpgrade]) > 0 && !n.Facts.Journal.Marks.OwesUpgradeHooks
		}))
}

// AfterUpgrade lists the hooks for a node that is Ready with its new versions.
func AfterUpgrade(h *inventory.Host) []node.Step {
	due := func(n *node.Node) bool {
		return n.Facts.Journal.Marks.OwesUpgradeHooks || n.IsBehind() && len(h.Hooks[inventory.AfterUpgrade]) > 0
	}
	return append(committedOnMaster(h, hookSteps(h, inventory.AfterUpgrade, due, versionsMark)),
		markStep("settle-upgrade-hooks", "note that the after-upgrade hooks have run", resource.Done(facts.MarkUpgradeHooks), due))
}

// onceMark returns the mark of a hook that runs once in a node's life.
func onceMark(_ *node.Node, key facts.MarkKey) resource.Mark { return resource.Done(key) }

// versionsMark returns the mark of a hook that runs once for each set of versions.
func versionsMark(n *node.Node, key facts.MarkKey) resource.Mark {
	versions := []string{n.VersionMark(facts.MarkKubelet).Value, n.VersionMark(facts.MarkContainerd).Value, n.VersionMark(facts.MarkHub).Value}
	return resource.Mark{Key: key, Value: strings.Join(versions, ",")}
}

// BeforeReset lists the hooks that run while the host is still a node, so not when a reset is resumed.
func BeforeReset(h *inventory.Host) []node.Step {
	return resetHookSteps(h, inventory.BeforeReset, func(n *node.Node) bool { return n.NeedsReset() && !n.Facts.Resetting })
}

// AfterReset lists the hooks that run once the host is restored. They write nothing to the journal, which is gone.
// Every apply passes them too, so only a reset that has begun makes them due.
func AfterReset(h *inventory.Host) []node.Step {
	return resetHookSteps(h, inventory.AfterReset, func(n *node.Node) bool { return n.Facts.Resetting })
}

func moments(h *inventory.Host) (before, after inventory.Moment) {
	if h.Role == inventory.Master {
		return inventory.BeforeInit, inventory.AfterInit
	}
	return inventory.BeforeJoin, inventory.AfterJoin
}

func isNew(n *node.Node) bool { return !n.HasJoined() }

func owesAfterHooks(n *node.Node) bool { return n.Facts.Journal.Marks.OwesAfterHooks }

func markStep(name, summary string, mark resource.Mark, due func(*node.Node) bool) node.Step {
	return node.Step{
		Name:  name,
		Check: func(n *node.Node) playbook.Change { return playbook.ChangeIf(due(n), "%s", summary) },
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Converge(ctx, mark)
		},
	}
}

// hookSteps returns a step for each hook. It sets the hook's mark in the same script, so that no later run repeats one that was committed.
func hookSteps(h *inventory.Host, m inventory.Moment, due func(*node.Node) bool, ran func(*node.Node, facts.MarkKey) resource.Mark) []node.Step {
	var steps []node.Step
	for i, key := range markKeys(m, h.Hooks[m]) {
		pending := func(n *node.Node) bool { return due(n) && !ran(n, key).IsSet(&n.Facts) }
		step := hookStep(m, i, h.Hooks[m][i], pending, func(ctx context.Context, n *node.Node, run script.Line) error {
			n.BeginCustom()
			return n.Change(ctx, run, ran(n, key).Line())
		})
		step.Reobserve = true // it may have changed anything, such as which runtime the host has
		steps = append(steps, step)
	}
	return steps
}

// markKeys returns each hook's mark. One without a name is keyed by its text, since its number shifts when the list is edited.
func markKeys(m inventory.Moment, hooks []inventory.Hook) []facts.MarkKey {
	var keys []facts.MarkKey
	seen := map[string]int{}
	for _, hook := range hooks {
		id := hook.Name
		if id == "" {
			seen[hook.Run]++
			id = fmt.Sprintf("%.8x/%d", sha256.Sum256([]byte(hook.Run)), seen[hook.Run])
		}
		keys = append(keys, facts.MarkKey("hook "+nameOf(m)+":"+id))
	}
	return keys
}

func resetHookSteps(h *inventory.Host, m inventory.Moment, due func(*node.Node) bool) []node.Step {
	var steps []node.Step
	for i, hook := range h.Hooks[m] {
		steps = append(steps, hookStep(m, i, hook, due, func(ctx context.Context, n *node.Node, run script.Line) error {
			return n.ChangeWithoutUndo(ctx, run)
		}))
	}
	return steps
}

func hookStep(m inventory.Moment, index int, hook inventory.Hook, pending func(*node.Node) bool, send func(context.Context, *node.Node, script.Line) error) node.Step {
	step := node.Step{
		Name:  nameOf(m) + ":" + cmp.Or(hook.Name, strconv.Itoa(index+1)),
		Check: func(n *node.Node) playbook.Change { return playbook.ChangeIf(pending(n), "%s", summary(hook)) },
		Apply: func(ctx context.Context, n *node.Node) error {
			return send(ctx, n, script.RunHook(script.Hook{Timeout: hook.Timeout, Check: hook.Check, Run: hook.Run, Undo: hook.Undo, Variables: variables(valuesOf(n))}))
		},
	}
	if hook.Retries > 0 {
		step.Retry = playbook.Policy{
			Attempts: hook.Retries + 1, Delay: 2 * time.Second, MaxDelay: 30 * time.Second,
			Transient: func(err error) bool { return !node.IsUnreachable(err) },
		}
	}
	return step
}

func summary(hook inventory.Hook) string {
	text, _, more := strings.Cut(hook.Run, "\n")
	if more {
		text += " ..."
	}
	if hook.Check != "" {
		text += " (unless its check passes)"
	}
	return text
}

// nameOf spells a moment as steps are spelt: before-join.
func nameOf(m inventory.Moment) string {
	return strings.NewReplacer("before", "before-", "after", "after-").Replace(strings.ToLower(string(m)))
}
