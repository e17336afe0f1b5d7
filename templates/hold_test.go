//go:build linux

package templates_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/templates"
)

// holdStubs play the hub and the rest of the keeper, with a clock of their own. Each change of the firewall prints its time.
const holdStubs = `
now=0 rule=open
has_hub() { true; }
put_rules() { [ $rule = held ] || printf 'held@%s ' $now >>events; rule=held; }
drop_rules() { [ $rule = open ] || printf 'open@%s ' $now >>events; rule=open; }
systemctl() { printf '%s ' "$1" >>events; }
stop_containers() { printf '%s ' "$1" >>events; }
write_now() { touch -d "@$((1000000 + now))" "$1"; }
renew() { printf 'renewed at %s' $now >"$lease"; write_now "$lease"; }
date() { echo $((1000000 + now)); }
offline() { for _ in $(seq $(($1 / 2))); do now=$((now + 2)); follow_cloud $now; done; }
online() { for _ in $(seq $(($1 / BEAT_SECONDS))); do offline $((BEAT_SECONDS - 2)); renew; offline 2; done; }
listed() { echo "{\"conditions\":{\"ready\":$1},\"nodeName\":\"till\"}" >"$slices/default/shop"; write_now "$slices"; }
mkdir -p $run "${lease%/*}" "$slices/default"
renew
listed true
`

func TestHold(t *testing.T) {
	checkHold(t, "BEAT_SECONDS=10 LOST_SECONDS=30 BEATS_TO_RECOVER=2", map[string]holdCase{
		"a link that stays up":         {"online 100", ""},
		"one missed heartbeat":         {"online 20; offline 10; online 100", ""},
		"an outage":                    {"online 20; offline 600; online 100", "held@50 open@700"},
		"it starts anew after another": {"online 20; offline 60; online 70; offline 60; online 100", "held@50 open@290"},
		"short gaps only delay it":     {"online 20; offline 60; online 50; offline 10; online 100", "held@50 open@190"},
		"the hub never gets online":    {"online 20; offline 60; for _ in $(seq 20); do online 20; offline 10; done", "held@50"},
		"three masters":                {"BEATS_TO_RECOVER=4; online 20; offline 60; online 120", "held@50 open@180"},
		"a boot while cut off":         {"now=500; prepare_hold; offline 20; online 100", "held@500 open@600"},
		"the clock is in the past":     {"now=-500; prepare_hold", "held@-500"},
		"a restart of the keeper":      {"now=4; prepare_hold; online 100", ""},
		"a boot online":                {"now=500; prepare_hold; listed false; online 100; offline 40", "held@500 open@502 held@630"},
		"a revert":                     {"online 20; offline 40; has_hub() { false; }; offline 4", "held@50 open@62"},
		"a cut just after a boot": {
			`now=500; prepare_hold; listed false; offline 40; grep -o true "$slices/default/shop" >>events`,
			"held@500 open@502 try-restart kube-proxy coredns held@532 true",
		},
		"the same, once the cloud knows better": {"now=500; prepare_hold; listed true; offline 40", "held@500 open@502 held@532"},
	})
}

func TestHoldOfAMeteredNode(t *testing.T) {
	checkHold(t, "BEAT_SECONDS=30 LOST_SECONDS=40 BEATS_TO_RECOVER=1", map[string]holdCase{
		"a link that stays up":    {"online 300", ""},
		"an outage":               {"online 60; offline 600; online 150", "held@100 open@780"},
		"one missed heartbeat":    {"online 60; offline 30; online 150", "held@100 open@210"},
		"a restart of the keeper": {"now=28; prepare_hold; renew; online 150", ""},
	})
}

type holdCase struct{ story, want string }

func checkHold(t *testing.T, pace string, cases map[string]holdCase) {
	if testing.Short() {
		t.Skip("slow")
	}
	settings := "run=run HUB_CACHE=cache NODE_NAME=till " + pace
	script := templates.Render("units/yurtfleet-idle.sh", nil) + templates.Render("units/yurtfleet-keeper-hold.sh", nil)
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				events := newHost(t, tools, ": >events").run("set +e", settings, script, holdStubs, "{ "+c.story+"; } >/dev/null", "cat events")
				assert.Equal(t, c.want, strings.TrimSpace(events))
			})
		}
	})
}
