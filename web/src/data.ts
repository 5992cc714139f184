// What src/output/html writes into the page. The rows are those of docs/json.md, with a few more keys.

/** A size or a count; null if the source cannot give it. */
export type Quantity = number | null;

/** The first rows of a list of `count`. */
export interface Excerpt<Row> {
  rows: Row[];
  count: number;
}

export interface Frame {
  module: string | null;
  function: string | null;
  arity: Quantity;
  file: string | null;
  line: Quantity;
}

export interface Finding {
  kind: string;
  severity: "problem" | "info";
  certainty: "measured" | "inferred";
  bytes: Quantity;
  bytes_max: Quantity;
  summary: string;
  evidence: string[];
  remedy: string;
  command: string | null;
  pid: string | null;
  process_count: Quantity;
  table: string | null;
  path: string | null;
}

export interface Holder {
  path: string;
  shape: string | null;
  retained_bytes: number;
  count: number;
  sample: string | null;
  /** The index of the holder that contains it; null at a root, and -1 if that one was cut off. */
  above: number | null;
}

export interface Detail {
  holders: Excerpt<Holder>;
  shapes: Excerpt<{ shape: string; count: number; shallow_bytes: number; retained_bytes: number }>;
  stack: Excerpt<Frame & { repeat: number; retained_bytes: number }>;
  mailbox: Excerpt<{
    shape: string;
    count: number;
    retained_bytes: number;
    senders: string[] | null;
    sample: string | null;
  }>;
}

export interface Process {
  pid: string;
  name: string | null;
  label: string | null;
  behaviour: string | null;
  status: string;
  initial_call: Frame | null;
  current: Frame | null;
  memory_bytes: Quantity;
  live_bytes: Quantity;
  stack_bytes: Quantity;
  mailbox_bytes: Quantity;
  binary_bytes: Quantity;
  message_count: Quantity;
  link_count: Quantity;
  monitor_count: Quantity;
  monitored_by_count: Quantity;
  unread: string | null;
  group: number;
  /** `least_bytes`, and the binaries that go to it, dead or live. */
  total_bytes: number;
  /** `memory_bytes`, or the part of it that is known. */
  least_bytes: number;
  /** Of that, the terms and messages that were reached. */
  term_bytes: number;
  /** The binaries that go to it and that those use. */
  used_binary_bytes: number;
  detail?: Detail;
}

export interface Group {
  id: number;
  initial_call: Frame | null;
  behaviour: string | null;
  count: number;
  memory_bytes: Quantity;
  live_bytes: Quantity;
  mailbox_bytes: Quantity;
  message_count: Quantity;
  total_bytes: number;
}

export interface TableDetail extends Detail {
  row_shapes: Excerpt<{ shape: string; count: number; memory_bytes: number }>;
  largest_rows: Excerpt<{ key: string; shape: string; memory_bytes: number }>;
  repeats: Excerpt<{ path: string; shape: string; count: number; repeated_bytes: number }>;
}

export interface Table {
  name: string | null;
  id: string | null;
  owner: string | null;
  owner_name: string | null;
  type: string | null;
  protection: string | null;
  row_count: Quantity;
  memory_bytes: number;
  binary_bytes: Quantity;
  certainty: string;
  compressed: boolean;
  total_bytes: number;
  detail?: TableDetail;
}

export interface Owner {
  holder: string;
  pid: string | null;
  table: string | null;
}

export interface Binary {
  size_bytes: number;
  used_bytes: Quantity;
  spare_bytes: Quantity;
  live: boolean | null;
  reference_count: Quantity;
  unseen_count: Quantity;
  holders: (Owner & { path: string | null; live: boolean | null; used_bytes: Quantity })[];
}

export interface BinarySum {
  count: number;
  binary_bytes: number;
  live_bytes: number;
  queued_bytes: number;
  dead_bytes: number;
  doubtful_bytes: number;
  pinned_bytes: number;
}

export interface Allocator {
  name: string;
  carrier_bytes: Quantity;
  block_bytes: Quantity;
  free_bytes: Quantity;
  carrier_count: Quantity;
  sparse_count: Quantity;
}

export interface Carrier {
  allocator: string;
  instance: Quantity;
  kind: string;
  size_bytes: number;
  block_bytes: Quantity;
  block_count: Quantity;
  free_bytes: Quantity;
}

export interface Blocks {
  allocator: string;
  origin: string | null;
  type: string | null;
  block_count: number;
  bytes: number;
}

export interface Source {
  kind: string;
  otp_release: Quantity;
  node: string | null;
  os_pid: Quantity;
  taken_at: Quantity;
  pause_ms: number;
  parked_ms: number;
  /** Nothing was left unread. */
  complete?: boolean;
}

type Counted =
  | "processes"
  | "groups"
  | "tables"
  | "holders"
  | "carriers"
  | "pins"
  | "unreached"
  | "tags"
  | "persistent_terms"
  | "timers"
  | "ports"
  | "resources"
  | "modules";

/** All that a snapshot of one process has. */
export interface NodeData {
  warnings: string[];
  source: Source;
  argument: string;
  is_redacted: boolean;
  threshold_bytes: number;
  crash?: { slogan: string; explanation: string; reason: string[]; date: string };
  findings: Finding[];
  /** Kinds of finding for which the source lacks the facts. */
  unjudged: string[];
  /** The lengths of the lists before they were cut. */
  counts: Record<Counted, number>;
  /** Memory and binaries by the kind of their owner, with each byte once. */
  totals: Record<"processes" | "tables" | "persistent_terms" | "timers" | "ports" | "other_binaries", number>;
  groups: Group[];
  processes: Process[];
  tables: Table[];
}

export interface WholeNode extends NodeData {
  rss_bytes: Quantity;
  total_bytes: number;
  unexplained_bytes: number;
  ledger: { name: string; bytes: Quantity; places: string | null }[];
  meanings: Record<string, string>;
  vm: Record<string, Quantity>;
  process_gap?: Record<`${"used" | "listed" | "table" | "timer" | "record" | "ownerless"}_bytes`, Quantity>;
  allocators: Allocator[];
  carriers: Carrier[];
  pins: (Owner & { allocator: string; block_count: number; carrier_count: number; free_bytes: number })[];
  unreached: Blocks[];
  tags: Blocks[];
  libraries: string[];
  atoms: {
    count: Quantity;
    limit: Quantity;
    pattern: string | null;
    pattern_count: number;
    sample_count: number;
  };
  persistent_terms: {
    key: string;
    shape: string;
    count: number;
    memory_bytes: number;
    binary_bytes: number;
  }[];
  timers: { shape: string; count: number; memory_bytes: number; pid: string | null; name: string | null }[];
  ports: {
    driver: string | null;
    count: number;
    memory_bytes: Quantity;
    queue_bytes: Quantity;
    owner: string | null;
  }[];
  connections: { node: string; queue_bytes: Quantity }[];
  resources: { module: string | null; name: string; count: number; memory_bytes: number; holders: Owner[] }[];
  modules: { name: string; code_bytes: Quantity; literal_bytes: Quantity }[];
  total: BinarySum & { unheld_count: Quantity; unheld_bytes: Quantity };
  holders: (BinarySum & Owner)[];
  binaries: Binary[];
  binary_holder_counts: number[];
}

export function isWhole(node: NodeData): node is WholeNode {
  return "ledger" in node;
}

/** As it was in a trace's file, which anyone may have edited. */
export type TraceEvent = Partial<Record<string, unknown>>;

export interface TraceList extends Excerpt<TraceEvent> {
  /** Of all `count`. */
  bytes: number;
}

export interface TraceData {
  argument: string;
  events: { start: TraceEvent; sampled?: TraceEvent; end?: TraceEvent };
  allocation_count: number;
  steps: { step_ms: number; bytes: number[] };
  sites: TraceList;
  leaks: TraceList;
  peaks: TraceList;
  failures: TraceList;
}

export interface Change {
  old_bytes: Quantity;
  new_bytes: Quantity;
  growth_bytes: Quantity;
  presence: "both" | "new" | "gone" | null;
  certainty: string | null;
}

export interface Held {
  owner: string | null;
  pid: string | null;
  table: string | null;
}

type Changed = "groups" | "processes" | "tables" | "stores" | "paths" | "shapes";

export interface GrowthData {
  old_argument: string;
  old_taken_at: Quantity;
  same_run: boolean | null;
  over_ms: Quantity;
  basis: string | null;
  old_bytes: Quantity;
  new_bytes: Quantity;
  growth_bytes: Quantity;
  warnings: string[];
  findings: Finding[];
  counts: Record<Changed, number>;
  ledger: (Change & { name: string })[];
  groups: (Change & { name: string | null; pid: string | null; old_count: Quantity; new_count: Quantity })[];
  processes: (Change & {
    name: string | null;
    pid: string | null;
    old_pid: string | null;
    group: string | null;
  })[];
  tables: (Change & { name: string; old_row_count: Quantity; new_row_count: Quantity })[];
  stores: (Change & { name: string | null; kind: string })[];
  paths: (Change & Held & { path: string })[];
  shapes: (Change & Held & { shape: string })[];
}

/** A process, a table or an allocator in a recording. */
export interface Track {
  name: string | null;
  first_bytes: number;
  peak_bytes: number;
  peak_ms: number;
  /** For each of `sample_times`; null where it was too small to be recorded. Only the first few have this. */
  values?: Quantity[];
}

export interface ProcessTrack extends Track {
  pid: string;
  message_count: Quantity;
  stack: Frame[];
}

export interface RecordingData {
  warnings: string[];
  source: Source;
  story: {
    summary: string[];
    run_count: number;
    sample_count: number;
    onset: { time_ms: number } | null;
    peak: { time_ms: number } | null;
  };
  findings: Finding[];
  limit_bytes: Quantity;
  /** Unix times in milliseconds. Some samples have only the resident size. */
  rss_times: number[];
  rss_values: Quantity[];
  sample_times: number[];
  events: Excerpt<{ kind: string; time_ms: number; summary: string | null }>;
  allocators: Excerpt<Track>;
  processes: Excerpt<ProcessTrack>;
  tables: Excerpt<Track>;
}

export interface Report {
  version: string;
  shows_data: boolean;
  node?: NodeData;
  trace?: TraceData;
  growth?: GrowthData;
  recording?: RecordingData;
}
