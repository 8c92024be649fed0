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

// File is one file to import, and afterwards the result of importing it.
type File struct {
	Path string
	Size int64
	// Modified is the time of the last change, in nanoseconds since 1970.
	Modified int64
	// Found is true if the file was found in a folder, rather than named by the user.
	// It is no error for such a file to have no frames.
	Found bool

	Tally Tally
	// Err is why the file could not be listed or imported.
	Err error
}

func newFile(path string, info fs.FileInfo) *File {
	return &File{Path: path, Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

// ListFiles returns the named files, and the regular files in or below the named folders, in the order of
// the paths. It follows symbolic links and skips .git folders. It fails if a named path cannot be found.
// Anything inside a folder that cannot be read is returned as a File with Err set.
func ListFiles(paths []string) ([]*File, error) {
	var files []*File
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, newFile(path, info))
			continue
		}
		found, err := listFolder(path)
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", path, err)
		}
		files = append(files, found...)
	}
	return files, nil
}

// listFolder returns the files in or below root. It follows links to folders last, so that each folder
// is listed once, and under its own name if it is below root.
func listFolder(root string) ([]*File, error) {
	skipNone := func(string) bool { return false }
	files, links, err := walk(root, skipNone)
	if err != nil || len(links) == 0 {
		return files, err
	}

	realRoot := realPath(root)
	visited := map[string]bool{}
	skipListed := func(folder string) bool {
		target := realPath(folder)
		listed := visited[target] || isWithin(target, realRoot)
		visited[target] = true
		return listed
	}
	for len(links) > 0 {
		link := links[0]
		links = links[1:]
		if pointsToAncestor(link, realRoot) {
			continue
		}
		moreFiles, moreLinks, err := walk(link, skipListed)
		if err != nil {
			return nil, err
		}
		files = append(files, moreFiles...)
		links = append(links, moreLinks...)
	}
	return files, nil
}

// pointsToAncestor reports whether a link leads to a folder that contains the link itself or realRoot.
// Such a link is a loop, and following it would also list files that the user did not ask for.
func pointsToAncestor(link, realRoot string) bool {
	target := realPath(link)
	return isWithin(realRoot, target) || isWithin(realPath(filepath.Dir(link)), target)
}

// realPath makes a path absolute and resolves its links, as far as either is possible.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	target, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(target, absolute, path)
}

// isWithin reports whether path is folder or lies below it.
func isWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// walk returns the files in or below root, and the links to folders, which it does not follow.
// It leaves out each folder for which skip reports true.
func walk(root string, skip func(folder string) bool) (files []*File, links []string, err error) {
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if entry.Name() == ".git" || skip(path) {
				return fs.SkipDir
			}
			return nil
		}
		var info fs.FileInfo
		if err == nil {
			info, err = os.Stat(path) // Unlike entry.Info, this follows a link.
		}
		if isGone(err) {
			return nil
		}
		switch {
		case err != nil:
			files = append(files, &File{Path: path, Found: true, Err: err})
		case info.IsDir():
			links = append(links, path)
		case info.Mode().IsRegular():
			file := newFile(path, info)
			file.Found = true
			files = append(files, file)
		}
		return nil
	}
	// The trailing separator makes WalkDir follow a root that is itself a link.
	err = filepath.WalkDir(root+string(filepath.Separator), visit)
	return files, links, err
}

// isGone reports whether an error means that a file was deleted during the walk, or is a link to nothing.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP)
}
