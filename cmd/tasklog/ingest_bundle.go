package main

import "context"

// ingestBundles imports those of the named inputs that are bundles, and returns the others.
func (a *app) ingestBundles(_ context.Context, paths []string, _ ingestOptions) (others []string, err error) {
	return paths, nil
}
