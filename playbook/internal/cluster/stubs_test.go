package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStubDomains(t *testing.T) {
	const corefile = `.:53 {
    health { lameduck 5s }
    kubernetes cluster.local in-addr.arpa { pods insecure }
    forward . 192.0.2.1 {
       max_concurrent 1000
    }
}
Corp.Example.:53, tills.example {  # two zones
    forward . 192.0.2.53 192.0.2.54:5353 {
        prefer_udp
    }
}
# old.example { forward . 192.0.2.9 }
corp.example:53 {
    forward . 192.0.2.99
}
secure.example:53 {
    forward . tls://192.0.2.53
}
cluster.local:53 {
    forward . 192.0.2.1
}
other.example:1053 {
    forward . 192.0.2.1
}
`
	const servers = "192.0.2.53 192.0.2.54:5353"
	assert.Equal(t, []StubDomain{{"corp.example", servers}, {"tills.example", servers}}, stubDomains(corefile, "cluster.local"))
	assert.Empty(t, stubDomains("", "cluster.local"))
}
