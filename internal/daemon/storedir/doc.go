// Package storedir reads and repairs the files of the private daemon's NATS server.
//
// Left alone, NATS cuts a block off at its first bad record, ignores a stream whose metadata is damaged,
// and appends plain records to a compressed block. So the daemon calls [Dir.Repair] before it starts the
// server. Afterwards every record of the log that could be read is in an intact block, the block that NATS
// will append to is not compressed, and the bytes of the log that could not be read are in a quarantine
// folder. Damaged views are deleted, for the projector to build again.
//
// [Dir.FindDamage] only reads, so it can watch the files of a running server. [Dir.Wipe] removes the bytes
// of pruned runs. A repair or a wipe can be interrupted at any point and run again.
//
// A store has a folder for each stream. That holds the stream's settings (meta.go), and its messages in
// numbered block files (block.go). A block is a series of records (record.go), and may be compressed
// (compressed.go). This is the file layout of NATS 2.15. The tests run against the real server, so an
// upgrade that changes the layout fails them. The package touches only tasklog's own streams.
package storedir
