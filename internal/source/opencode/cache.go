package opencode

// minRotateSize is the least number of entries at which a cache rotates.
const minRotateSize = 4096

// cache is a map that stays small however long the stream is. It keeps two maps, and whenever the current
// one is full it rotates them, which forgets the entries that have not been used since the rotation before.
// The zero cache is empty and ready to use.
type cache[V any] struct {
	current, previous map[string]*V
	// pinned, if set, reports whether an entry must be kept however long it has gone unused.
	pinned func(*V) bool
}

// get returns the entry for a key, or nil, and counts as a use of it.
func (c *cache[V]) get(key string) *V {
	if value := c.current[key]; value != nil {
		return value
	}
	value := c.previous[key]
	if value != nil {
		c.put(key, value)
	}
	return value
}

// put sets the entry for a key, unless the key is empty.
func (c *cache[V]) put(key string, value *V) {
	if key == "" {
		return
	}
	// The limit grows with the pinned entries, so that the cost of copying them stays in proportion.
	isFull := len(c.current) >= max(minRotateSize, len(c.previous)/2)
	if c.current == nil || isFull {
		c.rotate()
	}
	c.current[key] = value
}

func (c *cache[V]) rotate() {
	if c.pinned != nil {
		for key, value := range c.previous {
			if c.current[key] == nil && c.pinned(value) {
				c.current[key] = value
			}
		}
	}
	c.previous = c.current
	c.current = map[string]*V{}
}
