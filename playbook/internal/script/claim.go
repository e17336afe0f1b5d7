// Claims record the state of what another program is about to change: claim.sh and others.

package script

// ClaimFolder makes a folder, and its missing parents.
func ClaimFolder(path string) Line { return call("claim_folder", path) }

// ClaimNew claims a file that another program makes if it is missing.
func ClaimNew(path string) Line { return call("claim_new", path) }

// ClaimOld claims a file that another program may overwrite.
func ClaimOld(path string) Line { return call("claim_old", path) }

// ClaimFiles is ClaimOld for each file in the folder.
func ClaimFiles(folder string) Line { return call("claim_files", folder) }

// ClaimTree claims a folder that another program will fill.
func ClaimTree(folder string) Line { return call("claim_tree", folder) }

// ClaimNewTree is ClaimTree for a folder that may be there for other things too.
func ClaimNewTree(folder string) Line { return call("claim_new_tree", folder) }

// ClaimFresh is ClaimTree, with the present content out of the way until the undo.
func ClaimFresh(folder string) Line { return call("claim_fresh", folder) }

// ClaimLink claims a network link.
func ClaimLink(name string) Line { return call("claim_link", name) }

// ClaimRoute claims a route.
func ClaimRoute(cidr string) Line { return call("claim_route", cidr) }

// ClaimSysctl claims a kernel setting.
func ClaimSysctl(key string) Line { return call("claim_sysctl", key) }

// ClaimAnySysctl claims a kernel setting, if the kernel has it.
func ClaimAnySysctl(key string) Line { return call("claim_any_sysctl", key) }

// ClaimUnit claims a unit, before changes to its files.
func ClaimUnit(unit string) Line { return call("claim_unit", unit) }

// ClaimStart claims a unit's start, before another program starts it.
func ClaimStart(unit string) Line { return call("claim_start", unit) }

// ClaimUpload claims an upload that must not outlast a rollback.
func ClaimUpload(sum string) Line { return call("claim_upload", sum) }

// ClaimFirewall claims the rules that Kubernetes will add.
func ClaimFirewall() Line { return call("claim_firewall") }

// ClaimKeeperRules claims the rules that the keeper will add.
func ClaimKeeperRules() Line { return call("claim_keeper_rules") }

// ClaimForwarding claims the settings that a change of ip_forward overwrites.
func ClaimForwarding() Line { return call("claim_forwarding") }

// ClaimRaven claims what Raven's agent changes on a master.
func ClaimRaven() Line { return call("claim_raven") }

// ClaimPods claims the pods that a kubelet will start.
func ClaimPods(socket string) Line { return call("claim_pods", socket) }

// ClaimShims claims the containers of a runtime that we install.
func ClaimShims(program string) Line { return call("claim_shims", program) }
