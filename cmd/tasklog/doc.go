// Command tasklog records what coding agents run in the background, and shows how it ended.
// docs/commands.md is its manual.
//
// The command reads flags, calls packages ingest, api and projector, and prints what they return. It keeps
// these rules:
//
//   - Data goes to standard output, and notes, warnings and progress go to standard error.
//   - The exit code is 0 for success, 1 for an error, 2 for a wrong command line, 3 for a check that failed
//     and 124 for a wait that timed out. `run` and `exec` end as the command that they wrap did.
//   - A log that cannot be reached never keeps a wrapped command from running.
//
// Each subcommand has a file of its name. In it, a method such as lsCommand declares the flags and the help,
// and a method such as ls does the work. They are methods of app, which holds the standard streams and the
// connection to the log. root.go lists the subcommands, and exit.go turns the error that one returns into the
// exit status.
//
// Package connect reaches the log, package terminal writes views, and package verdict writes the report of
// a check.
package main
