// The masters' rule against the nodes on the denylist: denylist.sh.

package script

import "time"

// PutDenylist writes the rule and its webhook's kubeconfig. It puts the earlier rule back unless the API server refuses proof, and admits its own node.
func PutDenylist(apiServer StaticPod, proof, rule, webhook string) Line {
	return call("put_denylist", apiServer.Socket, apiServer.Node, proof, rule, webhook)
}

// EndWatches restarts the API server, checks its rule as PutDenylist does, and then notes the revoked names.
func EndWatches(apiServer StaticPod, proof string, limit time.Duration, revoked string) Line {
	return call("end_watches", apiServer.Socket, apiServer.Node, proof, seconds(limit), revoked)
}

// DenylistFile prints one of the files that those write, or nothing if it is missing.
func DenylistFile(name string) Line { return call("denylist_file", name) }
