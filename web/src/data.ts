// What src/output/html writes into the page: the rows of docs/reference/rows.md, with a few more keys.
import type * as Rows from "./rows";

/** A size or a count; null if the source cannot give it. */
export type Quantity = number | null;

/** The first rows of a list of `count`. */
export interface Excerpt<Row> {
  rows: Row[];
  count: number;
}

export type Frame = Rows.Site;
export type Finding = Rows.FindingRow;
export type Source = Partial<Rows.SourceRow> &
  Pick<Rows.SourceRow, "kind" | "otp_release" | "node" | "os_pid" | "taken_at" | "pause_ms" | "parked_ms">;
export type Binary = Rows.BinaryRow;
export type BinarySum = Rows.BinaryTotalRow;
export type Allocator = Rows.AllocatorRow;
export type Carrier = Rows.CarrierRow;
export type Blocks = Rows.BlocksRow;
export type Owner = Pick<Rows.PinRow, "holder" | "pid" | "table">;

export interface Holder extends Rows.HolderRow {
  /** The index of the holder that contains it; null at a root, and -1 if that one was cut off. */
  above: number | null;
  /** The path and the shape as their author would write them, with variables and records, where that differs. */
  label?: string;
  shape_label?: string;
  /** Its last step is the slot or the capture that `variable` and `origin` are of. */
  ends_in_slot?: true;
}

export interface Shape extends Rows.ShapeRow {
  label?: string;
}

export interface Mailbox extends Rows.MailboxRow {
  /** Before `senders` was cut. */
  sender_count: number;
  /** There may have been too many to count. */
  has_more_senders: boolean;
}

export interface Detail {
  holders: Excerpt<Holder>;
  shapes: Excerpt<Shape>;
  stack: Excerpt<Rows.FrameRow>;
  mailbox: Excerpt<Mailbox>;
}

export interface Process extends Rows.ProcessRow {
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

export interface Group extends Rows.GroupRow {
  id: number;
  total_bytes: number;
}

export interface TableDetail extends Detail {
  row_shapes: Excerpt<Rows.RowShapeRow>;
  largest_rows: Excerpt<Rows.LargeRowRow>;
  repeats: Excerpt<Rows.RepeatRow>;
}

export interface Table extends Rows.EtsRow {
  total_bytes: number;
  detail?: TableDetail;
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
  threshold_bytes: number;
  crash?: Rows.CrashRow & { date: string };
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
  ledger: Rows.LineRow[];
  meanings: Record<string, string>;
  vm: Record<keyof Rows.VmRow, Quantity>;
  process_gap?: Rows.ProcessGapRow;
  allocators: Allocator[];
  carriers: Carrier[];
  pins: Rows.PinRow[];
  unreached: Blocks[];
  tags: Blocks[];
  libraries: string[];
  atoms: Rows.AtomsRow;
  persistent_terms: Rows.PersistentTermRow[];
  timers: Rows.TimerRow[];
  ports: Rows.PortRow[];
  connections: Rows.ConnectionRow[];
  resources: Rows.ResourceRow[];
  modules: Rows.ModuleRow[];
  total: BinarySum & { unheld_count: Quantity; unheld_bytes: Quantity };
  holders: Rows.BinaryOwnerRow[];
  binaries: Binary[];
  binary_holder_counts: number[];
  /** The largest of the supervision tree, unless processes were added up to save memory. */
  branches?: Rows.BranchRow[];
  applications?: Rows.ApplicationRow[];
  tree_bytes?: number;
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

export type Change = Omit<Rows.LineChangeRow, "name">;
export type Held = Pick<Rows.PathChangeRow, "owner" | "pid" | "table">;

type Changed = "groups" | "processes" | "tables" | "stores" | "paths" | "shapes";

export interface GrowthData extends Rows.TotalChangeRow {
  old_argument: string;
  old_source: Source;
  old_date: string | null;
  same_run: boolean | null;
  over_ms: Quantity;
  basis: string | null;
  warnings: string[];
  findings: Finding[];
  counts: Record<Changed, number>;
  ledger: Rows.LineChangeRow[];
  groups: Rows.GroupChangeRow[];
  processes: Rows.ProcessChangeRow[];
  tables: Rows.TableChangeRow[];
  stores: Rows.StoreChangeRow[];
  paths: Rows.PathChangeRow[];
  shapes: Rows.ShapeChangeRow[];
}

/** A process, a table or an allocator in a recording. */
export interface Track {
  name: string | null;
  first_bytes: number;
  peak_bytes: number;
  peak_ms: number;
  /** In the incident. Those that did come first, led by the culprit. */
  has_grown: boolean;
  /** For each of `sample_times`; null where it was too small to be recorded. Only the first few have this. */
  values?: Quantity[];
}

export interface ProcessTrack extends Track {
  pid: string;
  /** Parts of its peak. */
  heap_bytes: Quantity;
  binary_bytes: Quantity;
  /** The most that it had. */
  message_count: Quantity;
  /** Beside `values`. */
  message_counts?: Quantity[];
  stack: Frame[];
}

/** One incident, with the samples of its run or of a part of that. */
export interface Timeline {
  warnings: string[];
  source: Source;
  story: {
    summary: string[];
    run_count: number;
    snapshots: string[];
    first: Rows.PointRow;
    last: Rows.PointRow;
    onset: Rows.PointRow | null;
    peak: Rows.PointRow | null;
  };
  findings: Finding[];
  limit_bytes: Quantity;
  /** The node was seen to end. */
  has_ended: boolean;
  /** Before they were thinned out. */
  sample_count: number;
  /** Unix times in milliseconds. Some samples have only the resident size. */
  rss_times: number[];
  rss_values: Quantity[];
  sample_times: number[];
  events: Excerpt<{ kind: string; time_ms: number; summary: string | null }>;
  allocators: Excerpt<Track>;
  processes: Excerpt<ProcessTrack>;
  tables: Excerpt<Track>;
}

export type Incident = Rows.IncidentRow;

/** Its own timeline is of `incident`, and of the whole run. */
export interface RecordingData extends Timeline {
  argument: string;
  incident: string | null;
  incidents: Incident[];
  incident_count: number;
  /** By the incident's id, for the worst few and `incident`. */
  views: Partial<Record<string, Timeline>>;
}

export interface Report {
  version: string;
  /** Of the whole file. It is "redacted" only if every source is. */
  privacy: "exposed" | "hidden" | "redacted";
  node?: NodeData;
  trace?: TraceData;
  growth?: GrowthData;
  recording?: RecordingData;
}
