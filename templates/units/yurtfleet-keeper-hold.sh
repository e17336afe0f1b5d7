# shellcheck shell=sh disable=SC2154 # $run and $text are the keeper's
# The part of the keeper that keeps an edge node's endpoints over an outage.
#
# The cloud takes a site that is cut off for dead, and marks its pods unready. Their kubelets correct that only some
# time after the uplink is back. So from the loss of the cloud until they have had that time, the hub gets no news of
# EndpointSlices: kube-proxy, CoreDNS and the cache on disk all keep what they had.
: "${HUB_CACHE=}" "${NODE_NAME=}" "${BEAT_SECONDS=}" "${LOST_SECONDS=}" "${BEATS_TO_RECOVER=}"

# The hub rewrites this file at each heartbeat that the cloud has answered.
lease=$HUB_CACHE/kubelet/leases.v1.coordination.k8s.io/kube-node-lease/$NODE_NAME
slices=$HUB_CACHE/multiplexer-proxy-$NODE_NAME/endpointslices.v1.discovery.k8s.io
# The site's kubelets get this many seconds online, which allows for a neighbour whose hub is a heartbeat behind ours.
settled_after=$((BEAT_SECONDS + 45))

# touched FILE STAMP succeeds if their times differ, whichever way the clock has moved.
# shellcheck disable=SC3013 # every sh has these
touched() { [ "$1" -nt "$2" ] || [ "$1" -ot "$2" ]; }

# The hub has one watch for all its clients, which it asks of itself in plain HTTP. If that is reset, it
# asks again each second, and goes on serving. Its list gets through, so that it can start meanwhile.
refuse_watch() {
	put_rules filter OUTPUT YURTFLEET-KEEP-HOLD "$(nft_watch_rule 20); $(nft_watch_rule 32)" "$(iptables_refusal '/endpointslices?allowWatchBookmarks')"
}

# iptables_refusal TEXT is a rule that resets the hub's own requests with that text.
iptables_refusal() {
	match='-m string --algo kmp --string'
	echo "-o lo -p tcp --dport 10261 $match $1 $match multiplexer-proxy- -j REJECT --reject-with tcp-reset"
}

# nft_watch_rule TCP-HEADER-BYTES. nft cannot search a packet, so this goes by the places in the request's first line:
# GET /apis/discovery.k8s.io/v1/endpointslices?allowWatchBookmarks=true&resourceVersion=
# kube-proxy's own watch has a label selector before that last word.
nft_watch_rule() {
	echo "oif lo tcp dport 10261 tcp doff $(($1 / 4)) $(has_text $(($1 + 29)) '/endpointslices?') $(has_text $(($1 + 70)) resourceVersion=) reject with tcp reset"
}

# has_text OFFSET TEXT is nft's match for 16 bytes of a TCP segment.
has_text() { echo "@th,$(($1 * 8)),128 0x$(hex "$2")"; }

hex() { printf %s "$1" | od -An -tx1 | tr -d ' \n'; }

is_holding() { [ -e "$run/held" ]; }

hold_endpoints() {
	echo 'the cloud is lost: holding the endpoints'
	touch -r "$slices" "$run/held"
	refuse_watch
}

release_endpoints() {
	if is_holding; then echo 'following the endpoints again'; fi
	drop_rules filter OUTPUT YURTFLEET-KEEP-HOLD
	rm -f "$run/held"
}

# count_unready FOLDER counts this node's endpoints that are not ready.
count_unready() { cat "$1"/*/* | grep -o "\"ready\":false[^[]*\"nodeName\":\"$NODE_NAME\"" | wc -l; }

# A hub that boots online lists the endpoints while the cloud still takes the node for dead. If the
# cloud is lost before it has learnt better, the node goes back to what an offline boot would have had.
restore_boot_endpoints() {
	[ -d "$run/boot-slices" ] || return 0
	if [ "$(count_unready "$slices")" -gt "$(count_unready "$run/boot-slices")" ]; then
		echo 'the cloud was lost just after the boot: going back to the endpoints from before it'
		rm -r "$slices" && cp -a "$run/boot-slices" "$slices"
		systemctl try-restart yurthub.service
		stop_containers kube-proxy # these two would wait for newer ones
		stop_containers coredns
	fi
	rm -r "$run/boot-slices"
}

# prepare_hold runs ahead of the hub at a boot, and whenever the keeper restarts.
prepare_hold() {
	has_hub && [ -f "$lease" ] && [ -d "$slices" ] || return 0
	[ -e "$run/beat" ] || cp -a "$slices" "$run/boot-slices"
	cp "$lease" "$run/beat"
	age=$(($(date +%s) - $(stat -c %Y "$lease")))
	if [ $age -lt 0 ] || [ $age -gt $((BEAT_SECONDS + 5)) ]; then hold_endpoints; fi
}

# has_new_beat goes by the lease's text, as a file's time could only be kept by a process.
has_new_beat() {
	[ -n "${beat+known}" ] || { read_file "$run/beat" && beat=$text; }
	read_file "$lease"
	[ -n "$text" ] && [ "$text" != "$beat" ] || return 1
	beat=$text
	[ -e "$run/beat" ] || : >"$run/beat"
}

# follow_cloud UPTIME is called every few seconds.
follow_cloud() {
	: "${last_beat=$1}" "${beats=0}" "${online=0}"
	silence=$(($1 - last_beat))
	if ! has_hub || [ ! -d "$slices" ]; then
		if is_holding; then release_endpoints; fi
	elif is_holding && touched "$slices" "$run/held"; then
		release_endpoints # a hub that started online has listed them anew
		last_beat=$1
	elif has_new_beat; then
		last_beat=$1
		count_beat
	elif [ $silence -ge "$LOST_SECONDS" ]; then
		online=0
		is_holding || { restore_boot_endpoints && hold_endpoints; }
	fi
}

# count_beat adds up the time in which the hub has let the kubelet through, which it does after some heartbeats in a row.
count_beat() {
	[ "$silence" -le $((BEAT_SECONDS + 5)) ] || beats=0
	beats=$((beats + 1))
	[ $beats -le "$BEATS_TO_RECOVER" ] || online=$((online + silence))
	[ "$online" -ge $settled_after ] || return 0
	if is_holding; then release_endpoints; fi
	[ ! -d "$run/boot-slices" ] || rm -r "$run/boot-slices"
}
