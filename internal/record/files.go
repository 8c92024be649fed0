package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tasklog-dev/tasklog/internal/stored"
)

// File is one file to import, and afterwards what became of it.
type File struct {
	Path string
	Size int64
	// Modified is in nanoseconds since 1970.
	Modified int64
	// Found is true if the file was found in a folder. Then it is no error if it has no frames.
	Found bool

	Tally Tally
	Err   error
}

// ListFiles returns the named files, and those in or below the named folders, in order.
func ListFiles(paths []string) ([]*File, error) {
	var files []*File
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, &File{Path: root, Size: info.Size(), Modified: info.ModTime().UnixNano()})
			continue
		}
		// The separator makes the walk follow a root that is a link.
		err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				if entry.Name() == ".git" {
					return fs.SkipDir
				}
				return nil
			}
			if err == nil {
				info, err = os.Stat(path)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				files = append(files, &File{Path: path, Found: true, Err: err})
			} else if err == nil && info.Mode().IsRegular() {
				files = append(files, &File{Path: path, Size: info.Size(), Modified: info.ModTime().UnixNano(), Found: true})
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", root, err)
		}
	}
	return files, nil
}

// ImportFiles gives the files' steps to sink, and notes in each file what it held or why it could
// not be read. Every byte read is also written to progress. It fails only if the sink does.
func ImportFiles(sink Sink, files []*File, options Options, keepOpen bool, progress io.Writer) error {
	guard := &failureGuard{Sink: sink}
	for _, f := range files {
		if f.Err == nil {
			f.Err = f.importTo(guard, options, keepOpen, progress)
		}
		if guard.err != nil {
			return guard.err
		}
	}
	return nil
}

func (f *File) importTo(sink Sink, options Options, keepOpen bool, progress io.Writer) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	options.Opened.Input = filepath.Base(f.Path)
	f.Tally, err = Input(sink, io.TeeReader(file, progress), options, CloseUnless(keepOpen))
	return err
}

// CloseUnless returns the last argument of [Input] for an input that says nothing of how it ended.
func CloseUnless(keepOpen bool) func() *stored.Closed {
	return func() *stored.Closed {
		if keepOpen {
			return nil
		}
		return &stored.Closed{}
	}
}

// failureGuard tells a failure of the sink, which ends an import, from one of a file.
type failureGuard struct {
	Sink
	err error
}

func (g *failureGuard) Put(step Step) error {
	if g.err == nil {
		g.err = g.Sink.Put(step)
	}
	return g.err
}
