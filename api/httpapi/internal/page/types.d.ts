// The parts of the API's replies that the type-checked modules read. /openapi.json describes them whole.

interface Spent {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
}

interface Phase {
  index: number;
  title?: string;
  state: string;
}

interface Agent {
  index: number;
  label?: string;
  state: string;
  attempt?: number;
  tokens?: number;
  last_tool?: string;
  error?: string;
}

interface Task {
  id: string;
  kind: string;
  status: string;
  settled: boolean;
  background: boolean;
  life: number;
  title?: string;
  command?: string;
  activity?: string;
  last_tool?: string;
  model?: string;
  prompt?: string;
  resume_prompt?: string;
  folder?: string;
  summary?: string;
  error?: string;
  exit_code?: number;
  output_file?: string;
  stop_requested_at?: string;
  last_event_at?: string;
  usage?: { tokens?: number; tool_uses?: number };
  spent?: Spent;
  details?: Record<string, string>;
  workflow?: { phases?: Phase[]; agents?: Agent[]; failed_agents_omitted?: number };
}

interface TaskPage {
  tasks: Task[];
  total: number;
  next?: string;
  behind?: number;
}

interface StatsGroup {
  key?: string;
  tasks: number;
  statuses: Record<string, number | undefined>;
  failure_rate?: number;
  tokens?: number;
  spent?: Spent;
  spent_unknown?: number;
  agents: number;
  failed_agents: number;
}

interface Stats {
  groups: StatsGroup[];
  total: StatsGroup;
  cost_usd?: number;
}

/** A task's event without its frame. */
interface EventOutline {
  status?: string;
  failed_agents?: number;
}

/** A stretch of an output file. */
interface Excerpt {
  text: string;
  partial?: string;
  start: number;
  end: number;
  size: number;
  modified_at: string;
  done: boolean;
}

/** It has a status if the server gave one. */
interface ReadError extends Error {
  status?: number;
}

/** What views.js has read from one path. */
interface Read<T> {
  data: T | null;
  error: ReadError | null;
}

/** What dom.js takes as a child. */
type Drawing = object | string | number | false | null | undefined;
