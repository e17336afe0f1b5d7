package relay

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Status is how far a box has got. It is empty for a name that the relays do not know.
type Status string

// The statuses, in the order in which a box gets them.
const (
	Invited  Status = "invited"  // Key is a credential, which works once and until Time
	Claimed  Status = "claimed"  // a box has used that at Time, and left its own keys with one relay or more
	Enrolled Status = "enrolled" // a run has made that claim the only one
	Removed  Status = "removed"
	Revoked  Status = "revoked" // for good
)

// A Box is the relays' record of a name.
type Box struct {
	Name string
	// Stamp grows with each change, so that any two copies can be merged. A claim has its invitation's.
	Stamp  int64
	Status Status
	// Address is where it listens inside a relay. A name keeps it for good.
	Address netip.Addr
	Time    time.Time
	// Key and HostKey are public keys in base64.
	Key, HostKey string
}

// HasKey reports whether the relays let it in.
func (b Box) HasKey() bool { return b.Status == Claimed || b.Status == Enrolled }

// String is the record's line.
func (b Box) String() string {
	return fmt.Sprintf("%s %d %s %s %d %s %s", b.Name, b.Stamp, b.Status, b.Address, b.Time.Unix(), cmp.Or(b.Key, "-"), cmp.Or(b.HostKey, "-"))
}

func parseBox(line string) (Box, error) {
	damaged := fmt.Errorf("a box's record is damaged: %.100q", line)
	fields := strings.Fields(line)
	if len(fields) != 7 || !slices.Contains([]Status{Invited, Claimed, Enrolled, Removed, Revoked}, Status(fields[2])) || strings.Contains(fields[0], "/") {
		return Box{}, damaged
	}
	stamp, stampErr := strconv.ParseInt(fields[1], 10, 64)
	address, addressErr := netip.ParseAddr(fields[3])
	seconds, timeErr := strconv.ParseInt(fields[4], 10, 64)
	if cmp.Or(stampErr, addressErr, timeErr) != nil || !address.Is4() {
		return Box{}, damaged
	}
	return Box{
		Name: fields[0], Stamp: stamp, Status: Status(fields[2]), Address: address, Time: time.Unix(seconds, 0),
		Key: strings.Trim(fields[5], "-"), HostKey: strings.Trim(fields[6], "-"),
	}, nil
}

// beats reports whether b replaces another record of its name. Of two claims to one invitation, the earlier counts.
func (b Box) beats(other Box) bool {
	switch {
	case (b.Status == Revoked) != (other.Status == Revoked):
		return b.Status == Revoked
	case b.Stamp != other.Stamp:
		return b.Stamp > other.Stamp
	case b.Status == Claimed && other.Status == Claimed:
		return cmp.Or(b.Time.Compare(other.Time), strings.Compare(b.Key, other.Key)) < 0
	}
	return b.Status == Claimed
}

// next returns the record that follows b, with that status and no keys.
func (b Box) next(status Status) Box {
	now := time.Now()
	return Box{Name: b.Name, Stamp: max(now.UnixMilli(), b.Stamp+2), Status: status, Address: b.Address, Time: now}
}

// confirmed returns a claim as an enrolment. Its stamp comes before that of any later invitation, whichever run makes that.
func (b Box) confirmed() Box {
	if b.Status == Claimed {
		b.Stamp, b.Status = b.Stamp+1, Enrolled
	}
	return b
}

func (b Box) hostKey() (ssh.PublicKey, error) {
	blob, _ := base64.StdEncoding.DecodeString(b.HostKey) // damage shows below
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return nil, fmt.Errorf("the host key that it was enrolled with is damaged: %w", err)
	}
	return key, nil
}

// boxes are records by name.
type boxes map[string]Box

func parseBoxes(lines []string) (boxes, error) {
	all := boxes{}
	for _, line := range lines {
		box, err := parseBox(line)
		if err != nil {
			return nil, err
		}
		all.add(box)
	}
	return all, nil
}

// add keeps the record, unless there is a better one.
func (all boxes) add(box Box) {
	if known, found := all[box.Name]; !found || box.beats(known) {
		all[box.Name] = box
	}
}

func (all boxes) merge(more boxes) {
	for _, box := range more {
		all.add(box)
	}
}

// newerThan returns the records that a relay with those lacks. A claim is passed on as an enrolment.
func (all boxes) newerThan(theirs boxes) boxes {
	newer := boxes{}
	for name, box := range all {
		if known, found := theirs[name]; !found || box.confirmed().beats(known) {
			newer[name] = box.confirmed()
		}
	}
	return newer
}

func (all boxes) lines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		lines = append(lines, all[name].String())
	}
	return lines
}

// withKeys names the boxes that the relays let in.
func (all boxes) withKeys() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name].HasKey() {
			names = append(names, name)
		}
	}
	return names
}

// recordOf returns the name's record, or a blank one with a free address in 248.0.0.0/8, which no network routes.
// That follows from the name, so that runs side by side need not agree on one.
func (all boxes) recordOf(name string) Box {
	if box, found := all[name]; found {
		return box
	}
	taken := map[netip.Addr]bool{}
	for _, box := range all {
		taken[box.Address] = true
	}
	for sum := sha256.Sum256([]byte(name)); ; sum = sha256.Sum256(sum[:]) {
		address := netip.AddrFrom4([4]byte{248, sum[0], sum[1], sum[2]})
		if !taken[address] && sum[2] != 0 && sum[2] != 255 {
			return Box{Name: name, Address: address}
		}
	}
}
