package artifact

import "k8s.io/apimachinery/pkg/util/version"

// IsOlder reports whether this is an earlier version than other. It is false if either cannot be parsed. A suffix, as
// in 3.5.24-0, is ignored.
func IsOlder(this, other string) bool {
	a, errA := version.ParseGeneric(this)
	b, errB := version.ParseGeneric(other)
	return errA == nil && errB == nil && a.LessThan(b)
}

// MinorsBetween counts the minor releases that lead from one version to another.
func MinorsBetween(from, to string) int {
	a, errA := version.ParseGeneric(from)
	b, errB := version.ParseGeneric(to)
	if errA != nil || errB != nil {
		return 0
	}
	return int(b.Minor()) - int(a.Minor())
}

// Newer returns the later of two versions, or the first if they cannot be compared.
func Newer(this, other string) string {
	if this == "" || IsOlder(this, other) {
		return other
	}
	return this
}
