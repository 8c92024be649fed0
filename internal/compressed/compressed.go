// Package compressed reads a file as its name says: NAME.gz with gzip, NAME.zst with zstd, and any other
// as it is. It streams, so memory does not grow with the size of the content.
package compressed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// ErrDamaged means that a file is cut short or corrupt, or is not in the format that its name says.
var ErrDamaged = errors.New("cannot decompress the file")

// format is one kind of compression.
type format struct {
	name      string
	newReader func(io.Reader) (io.ReadCloser, error)
	// errHeader is the format's error for data that does not start as it should.
	errHeader error
}

// formats is keyed by suffix.
var formats = map[string]*format{
	".gz":  {name: "gzip", newReader: newGzipReader, errHeader: gzip.ErrHeader},
	".zst": {name: "zstd", newReader: newZstdReader, errHeader: zstd.ErrMagicMismatch},
}

func newGzipReader(data io.Reader) (io.ReadCloser, error) { return gzip.NewReader(data) }

func newZstdReader(data io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(data, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func formatOf(path string) *format { return formats[strings.ToLower(filepath.Ext(path))] }

// HasSuffix reports whether a file's name says that it is compressed.
func HasSuffix(path string) bool { return formatOf(path) != nil }

// TrimSuffix returns the path that a file would have if it were decompressed.
func TrimSuffix(path string) string {
	if !HasSuffix(path) {
		return path
	}
	return strings.TrimSuffix(path, filepath.Ext(path))
}

// File is the content of an open file. Damage ends the content as if a plain file had been cut there, so that a
// reader counts the half line before it as broken. The caller must therefore check [File.Err] at the end.
type File struct {
	file *os.File
	// format and decoder are nil for a plain file. Otherwise content is the decoder.
	format  *format
	decoder io.ReadCloser
	content io.Reader
	// started is true once some content has been read.
	started bool
	damage  error
}

// Open opens a file. Each byte that is read from the disk is also written to progress, which may be io.Discard.
func Open(path string, progress io.Writer) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, format: formatOf(path), content: io.TeeReader(file, progress)}
	if f.format == nil {
		return f, nil
	}
	f.decoder, err = f.format.newReader(f.content)
	if err != nil {
		file.Close()
		return nil, f.explain(err)
	}
	f.content = f.decoder
	return f, nil
}

// Read reads the content.
func (f *File) Read(buffer []byte) (int, error) {
	if f.damage != nil {
		return 0, io.EOF
	}
	n, err := f.content.Read(buffer)
	f.started = f.started || n > 0
	if f.format == nil || err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	f.damage = f.explain(err)
	return n, io.EOF
}

// Err returns the reason why the content ended early, or nil. It is [ErrDamaged] unless the disk failed.
func (f *File) Err() error { return f.damage }

// Close closes the file.
func (f *File) Close() error {
	if f.decoder != nil {
		f.decoder.Close() // It could only repeat the damage.
	}
	return f.file.Close()
}

// explain turns an error of the decoder into one that names its cause.
func (f *File) explain(err error) error {
	if _, diskFailed := errors.AsType[*fs.PathError](err); diskFailed {
		return err
	}
	name := f.format.name
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: its %s data is cut short, as by a download or a copy that did not finish", ErrDamaged, name)
	case errors.Is(err, f.format.errHeader) && !f.started:
		suffix := filepath.Ext(f.file.Name())
		return fmt.Errorf("%w: it is not %s data; if it was decompressed already, take %s off its name", ErrDamaged, name, suffix)
	case errors.Is(err, f.format.errHeader):
		return fmt.Errorf("%w: something else follows its %s data", ErrDamaged, name)
	default:
		return fmt.Errorf("%w: its %s data is corrupt (%w)", ErrDamaged, name, err)
	}
}

// ReadFile returns a file's content, or its first limit bytes if it has more.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := Open(path, io.Discard)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Err())
}
