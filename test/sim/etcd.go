package sim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const etcdData = "/var/lib/etcd/member/db"

// EtcdMembers returns their names, in the order of joining.
func (c *Cluster) EtcdMembers() (names []string) {
	defer c.world.lock()()
	for _, h := range c.members {
		names = append(names, h.Name)
	}
	return names
}

func (h *Host) memberID() int { return slices.Index(h.world.hosts, h) + 1 }

func (s *script) etcdCall(name string, args []string) error {
	switch name {
	case "etcdctl", "etcd_health", "remove_etcd_member", "save_snapshot", "api_objects":
		if !s.servesAPI() {
			return failure("etcd is not running here, or has no quorum")
		}
		s.askEtcd(name, args)
	case "drop_snapshot":
		s.remove(stateFolder + "/" + args[0])
	case "describe_snapshot":
		if folder := stateFolder + "/" + args[0]; s.has(folder + "/manifest") {
			s.println(len(s.read(folder + "/etcd.db")))
			s.stdout.WriteString(s.read(folder + "/manifest"))
		}
	case "read_snapshot": // none here needs a second piece
		s.stdout.WriteString(s.read(stateFolder + "/" + args[0] + "/etcd.db"))
	case "restore_snapshot":
		s.write(etcdData, s.store[args[2]])
		defer delete(s.store, args[2])
		return s.requireStored(args[2])
	default:
		return errUnknown
	}
	return nil
}

func (s *script) askEtcd(name string, args []string) {
	c := s.cluster()
	var members []string
	switch name {
	case "etcdctl":
		for _, h := range c.members {
			members = append(members, fmt.Sprintf(`{"ID": %d, "name": %q, "clientURLs": ["https://%s:2379"]}`, h.memberID(), h.Name, h.Address))
		}
		s.println(`{"members": [`, strings.Join(members, ","), "]}")
	case "etcd_health":
		for _, h := range c.members {
			members = append(members, fmt.Sprintf(`{"endpoint": "https://%s:2379", "health": %t}`, h.Address, h.runsEtcdOf(c)))
		}
		s.println("[", strings.Join(members, ","), "]")
	case "remove_etcd_member":
		c.members = slices.DeleteFunc(c.members, func(h *Host) bool { return fmt.Sprintf("%x", h.memberID()) == args[1] })
	case "save_snapshot":
		data := must(json.Marshal(c.objects))
		sum := sha256.Sum256(data)
		s.write(stateFolder+"/"+args[1]+"/etcd.db", string(data)+string(sum[:]))
		s.write(stateFolder+"/"+args[1]+"/manifest", args[2])
	case "api_objects":
		for _, node := range c.list("nodes") {
			s.println("node/" + node.GetName())
		}
	}
}

func (c *Cluster) restore(snapshot string) {
	if err := json.Unmarshal([]byte(snapshot[:len(snapshot)-sha256.Size]), &c.objects); err != nil {
		c.world.t.Errorf("etcd's snapshot: %v", err)
	}
}

func (h *Host) runsEtcdOf(c *Cluster) bool {
	return !h.off && h.cluster() == c && h.has(manifest("etcd")) && slices.Contains(c.members, h)
}

// isUp reports whether etcd has its quorum.
func (c *Cluster) isUp() bool {
	running := 0
	for _, h := range c.members {
		if h.runsEtcdOf(c) {
			running++
		}
	}
	return 2*running > len(c.members)
}

func (h *Host) servesAPI() bool {
	c := h.cluster()
	return c != nil && h.runsEtcdOf(c) && h.has(manifest("kube-apiserver")) && c.isUp()
}
