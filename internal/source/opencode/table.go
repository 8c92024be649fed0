package opencode

// turnover is how many entries a table takes before it forgets those that it has not used since
// the time before.
const turnover = 4096

// table is a map that stays small however long the stream is.
type table[V any] struct {
	fresh, stale map[string]*V
	// needed, if set, reports whether an entry must be kept however long it has gone unused.
	needed func(*V) bool
}

func (t *table[V]) get(key string) *V {
	if value := t.fresh[key]; value != nil {
		return value
	}
	value := t.stale[key]
	if value != nil {
		t.put(key, value)
	}
	return value
}

func (t *table[V]) put(key string, value *V) {
	if key == "" {
		return
	}
	if t.fresh == nil || len(t.fresh) >= max(turnover, len(t.stale)/2) {
		for key, value := range t.stale {
			if t.fresh[key] == nil && t.needed != nil && t.needed(value) {
				t.fresh[key] = value
			}
		}
		t.fresh, t.stale = map[string]*V{}, t.fresh
	}
	t.fresh[key] = value
}
