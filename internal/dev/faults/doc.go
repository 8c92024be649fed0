// Package faults holds the tests that need real processes: the fault harness, outages, the roles,
// and docker-compose.yml without Docker.
//
// The harness is short by default. docs/operations.md shows how to run it at length.
package faults
