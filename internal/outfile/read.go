package outfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"
)

const (
	// scanBlockSize is how much of a file is read at a time in a backward search for line ends.
	scanBlockSize = 64 << 10
	// pollInterval is how often [Follow] looks for more output.
	pollInterval = 100 * time.Millisecond
)

// SeekLastLines moves to the start of a file's last n lines, or to the file's start if it has fewer.
func SeekLastLines(file *os.File, n int) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || n == 0 {
		return err
	}
	offset, err := startOfLastLines(file, size, n)
	if err != nil {
		return err
	}
	_, err = file.Seek(offset, io.SeekStart)
	return err
}

// startOfLastLines searches backward, a block at a time, for the offset at which the last lines start.
func startOfLastLines(file io.ReaderAt, size int64, lines int) (int64, error) {
	buffer := make([]byte, scanBlockSize)
	// The last byte belongs to the last line even if it is a newline, so it is not searched.
	end := size - 1
	for end > 0 {
		start := max(end-scanBlockSize, 0)
		block := buffer[:end-start]
		if _, err := file.ReadAt(block, start); err != nil {
			return 0, err
		}
		for {
			newline := bytes.LastIndexByte(block, '\n')
			if newline < 0 {
				break
			}
			lines--
			if lines == 0 {
				return start + int64(newline) + 1, nil
			}
			block = block[:newline]
		}
		end = start
	}
	return 0, nil
}

// Follow copies a file as it grows, like `tail -f`. When it receives from ended, it copies the rest of the
// file and returns the error that it received.
func Follow(to io.Writer, file *os.File, ended <-chan error) error {
	poll := time.Tick(pollInterval)
	for {
		if _, err := io.Copy(to, file); err != nil {
			return err
		}
		select {
		case <-poll:
		case cause := <-ended:
			_, err := io.Copy(to, file)
			return errors.Join(cause, err)
		}
	}
}
