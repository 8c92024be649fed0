package query

// Disk is how much room a log takes and has left. A figure that is unknown is absent.
type Disk struct {
	// UsedBytes is what NATS counts against LimitBytes: all of the account's messages, before
	// compression. At the limit it refuses events.
	UsedBytes  uint64 `json:"used_bytes,omitzero"`
	LimitBytes uint64 `json:"limit_bytes,omitzero"`
	// FileBytes is the size of the private daemon's files, and FreeBytes the room on their disk.
	FileBytes uint64 `json:"file_bytes,omitzero"`
	FreeBytes uint64 `json:"free_bytes,omitzero"`
}
