# shellcheck shell=sh
# The firewall chains and tables of Kubernetes' networking, told from the user's by name.

# firewall_objects prints "TOOL TABLE CHAIN" for iptables and "nft FAMILY TABLE" for nftables.
firewall_objects() {
	for tool in iptables ip6tables iptables-legacy ip6tables-legacy iptables-nft ip6tables-nft; do
		command -v "$tool-save" >/dev/null || continue
		"$tool-save" 2>/dev/null | awk -v tool="$tool" '
			/^\*/ { table = substr($1, 2) }
			/^:(KUBE|FLANNEL|CNI|YURTFLEET)-/ { print tool, table, substr($1, 2) }'
	done
	if command -v nft >/dev/null; then
		nft list tables | awk '$3 ~ /^(kube-proxy|flannel-ipv[46]|cni_hostport|cni_plugins_masquerade)$/ { print "nft", $2, $3 }'
	fi
}

new_firewall_objects() { firewall_objects | awk -v prior="$1" 'BEGIN { while ((getline line < prior) > 0) old[line] } !($0 in old)'; }

# undo_firewall PRIOR deletes the objects that PRIOR does not list, and the jumps to them.
# It never flushes or rewrites a chain of anyone else's.
undo_firewall() {
	new_firewall_objects "$1" >"$RUN/firewall"
	awk '{ print $1 }' "$RUN/firewall" | uniq | while read -r tool; do
		if [ "$tool" = nft ]; then
			awk '$1 == "nft" { print "delete table", $2, $3 }' "$RUN/firewall" | nft -f -
		else
			"$tool-save" | chain_removals "$tool" | "$tool-restore" --noflush
		fi
	done
}

# chain_removals TOOL turns the tool's saved rules into the commands that remove the listed chains.
chain_removals() {
	awk -v tool="$1" -v list="$RUN/firewall" '
		BEGIN { while ((getline < list) > 0) if ($1 == tool) ours[$2, $3] }
		/^\*/ { table = substr($1, 2); jumps = flushes = deletes = "" }
		/^:/ && (table, substr($1, 2)) in ours {
			flushes = flushes "-F " substr($1, 2) "\n"
			deletes = deletes "-X " substr($1, 2) "\n"
		}
		/^-A / && !((table, $2) in ours) && (table, $NF) in ours { jumps = jumps "-D" substr($0, 3) "\n" }
		/^COMMIT/ && deletes { printf "*%s\n%s%s%sCOMMIT\n", table, jumps, flushes, deletes }'
}
