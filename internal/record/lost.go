package record

// Lost counts the steps that a closed outbox has left neither in the log nor in a spool.
func (o *Outbox) Lost() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.givenUp + len(o.memory)
}
