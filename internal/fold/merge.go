package fold

import (
	"maps"
	"slices"
	"time"
)

// earliest returns the earlier of two times. A zero time is unknown, and gives way to the other.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// latest returns the later of two times.
func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// mergeMaps returns base with the entries of overrides. It changes neither map, so views may share them.
func mergeMaps(base, overrides map[string]string) map[string]string {
	if len(overrides) == 0 {
		return base
	}
	merged := make(map[string]string, len(base)+len(overrides))
	maps.Copy(merged, base)
	maps.Copy(merged, overrides)
	return merged
}

// appendUnique returns list with those values that are new and not empty.
// It never writes to the array behind list, so views may share that.
func appendUnique(list []string, values ...string) []string {
	for _, value := range values {
		if value != "" && !slices.Contains(list, value) {
			list = append(slices.Clip(list), value)
		}
	}
	return list
}
