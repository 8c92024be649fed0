//go:build !linux

package faults

import "errors"

func forbidWrites(int) (allow func(), err error) {
	return nil, errors.New("only Linux can limit the writes of another process")
}
