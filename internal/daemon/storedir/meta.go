package storedir

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// metaSum returns the checksum that NATS keeps in a file beside the stream's settings.
func (s streamDir) metaSum(meta []byte) string {
	checksum := newChecksum(s.name())
	checksum.Write(meta)
	return hex.EncodeToString(checksum.Sum(nil))
}

// readMeta returns the stream's settings, or nil if their files are missing or damaged.
func (s streamDir) readMeta() *server.FileStreamInfo {
	meta, metaErr := os.ReadFile(s.path(server.JetStreamMetaFile))
	sum, sumErr := os.ReadFile(s.path(server.JetStreamMetaFileSum))
	intact := metaErr == nil && sumErr == nil && string(sum) == s.metaSum(meta)
	if !intact {
		return nil
	}
	var info server.FileStreamInfo
	if err := json.Unmarshal(meta, &info); err != nil {
		return nil
	}
	return &info
}

// writeMeta replaces the stream's settings. If it is interrupted between the two files, the next start
// finds them damaged and writes them again.
func (s streamDir) writeMeta(info *server.FileStreamInfo) error {
	meta, err := json.Marshal(info)
	if err != nil {
		return err
	}
	if err := writeFile(s.path(server.JetStreamMetaFile), meta); err != nil {
		return err
	}
	return writeFile(s.path(server.JetStreamMetaFileSum), []byte(s.metaSum(meta)))
}

// resetMeta gives the stream the settings with which it would be created.
func (s streamDir) resetMeta(config jetstream.StreamConfig) error {
	// The client's type becomes the server's as it does in a request: through JSON.
	request, err := json.Marshal(config)
	if err != nil {
		return err
	}
	info := server.FileStreamInfo{Created: time.Now().UTC()}
	if err := json.Unmarshal(request, &info.StreamConfig); err != nil {
		return err
	}
	return s.writeMeta(&info)
}
