package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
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
		found, err := listFolder(root)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", root, err)
		}
		files = append(files, found...)
	}
	return files, nil
}

// listFolder follows links to folders last, so that a folder is listed once and by its own name if
// it can be. A link to a folder that it is itself inside of is a loop, and is left alone.
func listFolder(root string) ([]*File, error) {
	files, links, err := walk(root, func(string) bool { return false })
	if err != nil || len(links) == 0 {
		return files, err
	}
	top := resolve(root)
	seen := map[string]bool{}
	listed := func(folder string) bool {
		target := resolve(folder)
		again := seen[target] || within(target, top)
		seen[target] = true
		return again
	}
	for ; len(links) > 0; links = links[1:] {
		if target := resolve(links[0]); within(top, target) || within(resolve(filepath.Dir(links[0])), target) {
			continue
		}
		found, more, err := walk(links[0], listed)
		if err != nil {
			return nil, err
		}
		files, links = append(files, found...), append(links, more...)
	}
	return files, nil
}

// resolve returns a path that is absolute and free of links, as far as that can be found out.
func resolve(path string) string {
	absolute, _ := filepath.Abs(path)
	target, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(target, absolute, path)
}

func within(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// walk returns the files below a folder, and the links to other folders.
func walk(root string, skip func(folder string) bool) (files []*File, links []string, err error) {
	// The separator makes the walk follow a root that is a link.
	err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if entry.Name() == ".git" || skip(path) {
				return fs.SkipDir
			}
			return nil
		}
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(path)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP): // gone, or a link to nothing
		case err != nil:
			files = append(files, &File{Path: path, Found: true, Err: err})
		case info.IsDir():
			links = append(links, path)
		case info.Mode().IsRegular():
			files = append(files, &File{Path: path, Size: info.Size(), Modified: info.ModTime().UnixNano(), Found: true})
		}
		return nil
	})
	return files, links, err
}
