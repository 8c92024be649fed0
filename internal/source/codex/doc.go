// Package codex reads the rollout files of Codex. docs/codex.md says what becomes a task.
//
// A rollout is the record of one thread. A session is a root thread together with the subagents that it spawned,
// at any depth, and each of their rollouts is a run. A rollout knows of three things:
//
//   - the commands of its thread, which are tasks only if they yielded (select_command.go, read_command.go);
//   - its thread's turns, which are the lives of a task if the thread is a subagent (select_turn.go, read_turn.go),
//     and what each has used (usage.go);
//   - what its thread did to and heard of its children, which is secondhand (select_child.go, read_child.go).
//
// Every stored frame is cut down to one flat object: the line's timestamp, its innermost type, and the members
// that views need. A line about several tasks gives a frame for each.
package codex
