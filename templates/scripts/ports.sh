# shellcheck shell=sh
# The rules of the user's firewall, ufw or firewalld. We add only rules that it lacks, and remove only those.

ufw_facts() {
	grep -qsx 'ENABLED=yes' /etc/ufw/ufw.conf && command -v iptables >/dev/null || return 0
	iptables -w -S ufw-user-input >/dev/null 2>&1 || {
		[ $? = 1 ] || unknown ufw # 1 is for a chain that is not there
		return 0
	}
	if rules=$(sed -n 's/^### tuple ### //p' /etc/ufw/user.rules) &&
		policies=$(sed -n 's/^DEFAULT_\([A-Z]*\)_POLICY="*\([A-Z]*\).*/\1 \2/p' /etc/default/ufw); then
		printf '%s' "$rules" | fact ufw-rule
		printf '%s' "$policies" | fact ufw-policy
	else
		unknown ufw
	fi
}

firewalld_runs() { command -v firewall-cmd >/dev/null && unit_runs firewalld; }

firewalld_facts() {
	command -v firewall-cmd >/dev/null || return 0
	(firewalld_rule_facts) 2>/dev/null || unknown firewalld
}

firewalld_rule_facts() {
	firewalld_runs || return 0
	zones=$(firewall-cmd --list-all-zones) || return
	saved_zones=$(firewall-cmd --permanent --list-all-zones) || return
	printf '%s\n' "$zones" | fact firewalld-runtime
	printf '%s\n' "$saved_zones" | fact firewalld-permanent
	sed -n 's/^DefaultZone=//p' /etc/firewalld/firewalld.conf 2>/dev/null | fact firewalld-default
	printf '%s\n%s\n' "$zones" "$saved_zones" | sed -n 's/^ *services://p' | tr -s ' ' '\n' | sort -u | while read -r service; do
		service_ports "$service" | awk -v service="$service" '{ print service, $0 }'
	done | fact firewalld-service
}

# service_ports NAME prints PORTS/PROTOCOL lines. It reads the files, as each firewall-cmd takes half a second.
service_ports() {
	for file in "/etc/firewalld/services/$1.xml" "/usr/lib/firewalld/services/$1.xml"; do
		[ -f "$file" ] || continue
		sed -n -e 's|.*<port .*protocol="\([a-z]*\)" .*port="\([0-9-]*\)".*|\2/\1|p' -e 's|.*<port .*port="\([0-9-]*\)" .*protocol="\([a-z]*\)".*|\1/\2|p' "$file"
		sed -n 's|.*<include service="\([^"]*\)".*|\1|p' "$file" | while read -r included; do service_ports "$included"; done
		break
	done
}

# add_ufw RULE, as words with no special characters.
add_ufw() {
	record ufw "$1" -
	# shellcheck disable=SC2086
	ufw $1 >/dev/null
}

undo_ufw() {
	command -v ufw >/dev/null || return 0
	# shellcheck disable=SC2086
	case $1 in
	route\ *) ufw route delete ${1#route } ;;
	*) ufw delete $1 ;;
	esac >/dev/null
}

# firewalld_do runtime|permanent ARGUMENTS... Nothing is reloaded, which would drop the user's runtime rules.
firewalld_do() {
	scope=$1
	shift
	if firewalld_runs; then
		if [ "$scope" = permanent ]; then firewall-cmd --permanent "$@"; else firewall-cmd "$@"; fi
	elif [ "$scope" = permanent ] && command -v firewall-offline-cmd >/dev/null; then
		firewall-offline-cmd "$@"
	fi
}

# add_firewalld runtime|permanent ZONE port|source|interface VALUE
add_firewalld() {
	if [ "$1" = permanent ] && ! claimed zone | grep -qxF "$2"; then claim_zone "$2"; fi
	record firewalld "$*" -
	firewalld_do "$1" --zone="$2" --add-"$3"="$4" >/dev/null
}

undo_firewalld() {
	# shellcheck disable=SC2086 # the words that add_firewalld was given
	set -- $1
	if (firewalld_do "$1" --zone="$2" --remove-"$3"="$4") >/dev/null 2>&1; then return 0; fi
	answer=$(firewalld_do "$1" --zone="$2" --query-"$3"="$4" 2>&1) || true # it fails for "no" too
	case $answer in
	no | *[!a-z]no | *INVALID_ZONE*) ;;
	*) die "firewalld would not remove the $3 $4 from the zone $2; asked whether it is there, it said: $answer" ;;
	esac
}

zone_settings() {
	settings=$(firewalld_do permanent --zone="$1" --list-all) && [ -n "$settings" ] || return
	printf '%s\n' "$settings" | sed 1d | tr -s ' ' '\n' | sort
}

# claim_zone NAME: firewalld rewrites a zone's file at each change, and leaves a backup beside it.
claim_zone() {
	make_state
	copy=$(mktemp -d "$SAVED/zone-XXXXXXXX")
	zone_settings "$1" >"$copy/settings" || die "firewalld did not list the zone $1"
	for file in "$1.xml" "$1.xml.old"; do
		[ ! -e "/etc/firewalld/zones/$file" ] || cp -a "/etc/firewalld/zones/$file" "$copy/"
	done
	sync -f "$copy" 2>/dev/null || sync
	record zone "$1" "${copy##*/}"
}

# undo_zone NAME PRIOR puts the files back, unless the user has changed the zone since, or may have.
undo_zone() {
	settings=$(zone_settings "$1") && [ "$settings" = "$(cat "$SAVED/$2/settings")" ] || return 0
	for file in "$1.xml" "$1.xml.old"; do
		if [ -e "$SAVED/$2/$file" ]; then cp -a "$SAVED/$2/$file" /etc/firewalld/zones/; else rm -f "/etc/firewalld/zones/$file"; fi
	done
}
