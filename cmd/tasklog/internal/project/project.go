// Package project turns a folder as a person gives it into the values of a filter's Folder.
//
// The service compares paths as text, and may be on another machine. So whatever needs this machine's files is
// done here: relative paths, symbolic links, and finding the project that a folder belongs to.
package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/api"
)

// repositoryMarks are the entries that show a folder to be the top of a checkout.
var repositoryMarks = []string{".git", ".hg", ".jj", ".svn"}

// IsCurrent reports whether a text is the dot, which stands for the project of the working folder.
func IsCurrent(text string) bool { return text != "" && filepath.Clean(text) == "." }

// Folders returns the values that select a folder and all below it. Text that is no path on this machine, such
// as a project's name or a path of Windows, is left for the service to judge.
func Folders(text string) ([]string, error) {
	if text == "" { // It usually comes from a shell variable that was not set.
		return nil, errors.New("a folder cannot be empty")
	}
	if text == "~" || strings.HasPrefix(text, "~/") { // A shell does not expand it in --folder=~/x.
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		text = home + text[1:]
	}
	looksLikeLocalPath := strings.Contains(text, "/") && !strings.Contains(text, ":/")
	if !isFolder(text) && !looksLikeLocalPath {
		return []string{text}, nil
	}
	path, err := filepath.Abs(text)
	if err != nil {
		return nil, err
	}
	return spellings(path), nil
}

// Current returns the values that select the checkout that holds the working folder. If there is none, they
// select the working folder, and inCheckout is false. The first value is the path without symbolic links.
func Current() (folders []string, inCheckout bool, err error) {
	working, err := os.Getwd()
	if err != nil {
		return nil, false, err
	}
	for _, folder := range candidates(resolve(working)) {
		if isCheckout(folder) {
			return spellings(asReachedFrom(working, folder)), true, nil
		}
	}
	return spellings(working), false, nil
}

// NearestRecorded returns the values that select the nearest folder, from the working folder upward, in which
// the log has tasks. It returns nil if that is the working folder itself, or if there is none.
func NearestRecorded(ctx context.Context, client *api.Client) ([]string, error) {
	working, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	upward := candidates(resolve(working))
	filter := tasklog.Filter{All: true, Folder: upward[len(upward)-1:]}
	stats, err := client.Stats(ctx, filter, api.StatsOptions{By: tasklog.ByFolder})
	if err != nil {
		return nil, err
	}
	nearest := slices.IndexFunc(upward, func(folder string) bool {
		return slices.ContainsFunc(stats.Groups, func(group tasklog.StatsGroup) bool { return group.Key == folder })
	})
	if nearest <= 0 {
		return nil, nil
	}
	return spellings(asReachedFrom(working, upward[nearest])), nil
}

// candidates returns a folder, and then each folder above it that could be its project. The home folder, the
// temporary folder and the root hold unrelated projects, so the list ends below them.
func candidates(folder string) []string {
	home, _ := os.UserHomeDir()
	shared := []string{"/", resolve(home), resolve(os.TempDir())}
	upward := []string{folder}
	for !slices.Contains(shared, folder) && !slices.Contains(shared, filepath.Dir(folder)) {
		folder = filepath.Dir(folder)
		upward = append(upward, folder)
	}
	return upward
}

// asReachedFrom returns the ancestor of a path that is the resolved folder, or else that folder.
func asReachedFrom(path, resolved string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if resolve(path) == resolved {
			return path
		}
	}
	return resolved
}

// spellings returns a path without symbolic links, as agents report it, and then as it is, if that differs.
// Another machine or an earlier release may have recorded the second.
func spellings(path string) []string { return slices.Compact([]string{resolve(path), path}) }

// resolve returns a path with the symbolic links resolved in as much of it as exists.
func resolve(path string) string {
	if !filepath.IsAbs(path) || path == "/" {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

func isCheckout(folder string) bool {
	return slices.ContainsFunc(repositoryMarks, func(mark string) bool {
		_, err := os.Lstat(filepath.Join(folder, mark))
		return err == nil
	})
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
