# shellcheck shell=sh
# Rules in the host's packet filter: with iptables where that works, and else with nft.
# Each set is a chain or a table called YURTFLEET-..., by which name a reset knows it. All go by TABLE HOOK NAME.

# has_rule TABLE HOOK MATCH...
has_rule() (
	table=$1 && shift
	exec iptables -w -t "$table" -C "$@" 2>/dev/null
)

has_table() { nft list table ip "$1" >/dev/null 2>&1; }

# A loop finds its rules one by one only once. From then on, rules_are_intact checks them all in one process.
all_found=false found_rules='' found_tables=''

begin_finding() { all_found=true found_rules='' found_tables=''; }

# find_rule TABLE HOOK MATCH...
find_rule() {
	has_rule "$@" || return
	found_rules="$found_rules*$1
" && shift
	found_rules="$found_rules-C $*
COMMIT
"
}

find_table() { has_table "$1" && found_tables="$found_tables $1"; }

rules_are_intact() {
	$all_found || return
	[ -z "$found_tables" ] || tables=$(exec nft list tables ip 2>/dev/null) || return
	for table in $found_tables; do
		case $tables in *" $table"*) ;; *) return 1 ;; esac
	done
	[ -z "$found_rules" ] || iptables-restore -w --noflush 2>/dev/null <<-RULES
		$found_rules
	RULES
}

# put_rules TABLE HOOK NAME NFT-RULES IPTABLES-RULE...
put_rules() {
	if find_rule "$1" "$2" -j "$3" || find_table "$3"; then return; fi
	all_found=false
	refusal=$(put_chain "$@" 2>&1) || put_table "$@" || {
		echo "neither iptables nor nft took the rules of $3: $refusal" >&2
		return 1
	}
}

put_chain() {
	table=$1 hook=$2 chain=$3
	iptables -w -t "$table" -N "$chain" 2>/dev/null || iptables -w -t "$table" -F "$chain" || return
	shift 4
	for rule; do
		# shellcheck disable=SC2086 # a rule is several words
		iptables -w -t "$table" -A "$chain" $rule || return
	done
	iptables -w -t "$table" -I "$hook" -j "$chain"
}

put_table() {
	case $1 in
	nat) type=nat priority=srcnat ;;
	*) type=filter priority=$1 ;;
	esac
	hook=$(echo "$2" | tr '[:upper:]' '[:lower:]')
	echo "table ip $3 { chain rules { type $type hook $hook priority $priority; $4; }; }" | nft -f -
}

drop_rules() {
	while has_rule "$1" "$2" -j "$3"; do iptables -w -t "$1" -D "$2" -j "$3" || return; done
	if has_table "$3"; then nft delete table ip "$3"; fi
}
