// The rows of docs/reference/rows.md. tools/generate writes this file.

export interface Site {
  module: string | null;
  function: string | null;
  arity: number | null;
  file: string | null;
  line: number | null;
}

export interface SourceRow {
  kind: string;
  otp_release: number | null;
  erts: string | null;
  node: string | null;
  os_pid: number | null;
  taken_at: number | null;
  complete: boolean;
  consistent: boolean;
  redacted: boolean;
  pause_ms: number;
  paused_total_ms: number;
  parked_ms: number;
  parked_total_ms: number | null;
}

export interface NodeRow {
  os_pid: number;
  name: string | null;
  otp_release: number | null;
  rss_bytes: number | null;
  process_count: number | null;
  user: string | null;
  inner_pid: number | null;
  problem: string | null;
}

export interface FindingRow {
  kind: string;
  severity: string;
  certainty: string;
  bytes: number;
  bytes_max: number | null;
  growth_bytes_per_second: number | null;
  summary: string;
  evidence: string[];
  remedy: string;
  command: string;
  pid: string | null;
  process_count: number | null;
  table: string | null;
  frame: Site | null;
  path: string | null;
  cause: string | null;
  suspect: boolean;
  has_fix: boolean;
  root_pid: string | null;
}

export interface CrashRow {
  slogan: string;
  cause: string;
  about_memory: boolean;
  explanation: string;
  reason: string[];
}

export interface ProcessRow {
  pid: string;
  name: string | null;
  label: string | null;
  behaviour: string | null;
  status: string;
  initial_call: Site | null;
  current: Site | null;
  memory_bytes: number | null;
  heap_bytes: number | null;
  live_bytes: number | null;
  stack_bytes: number | null;
  mailbox_bytes: number | null;
  binary_bytes: number | null;
  message_count: number | null;
  link_count: number | null;
  monitor_count: number | null;
  monitored_by_count: number | null;
  unread: string | null;
  own_frame: Site | null;
  title: string | null;
  application: string | null;
  parent: string | null;
}

export interface GroupRow {
  initial_call: Site | null;
  behaviour: string | null;
  count: number;
  pid: string | null;
  memory_bytes: number | null;
  live_bytes: number | null;
  mailbox_bytes: number | null;
  message_count: number | null;
  title: string | null;
}

export interface FrameRow {
  module: string | null;
  function: string | null;
  arity: number | null;
  file: string | null;
  line: number | null;
  repeat: number;
  retained_bytes: number;
}

export interface HolderRow {
  path: string;
  shape: string | null;
  retained_bytes: number;
  count: number;
  depth: number;
  sample: string | null;
  variable: string | null;
  origin: string | null;
}

export interface ShapeRow {
  shape: string;
  count: number;
  shallow_bytes: number;
  retained_bytes: number;
}

export interface MailboxRow {
  shape: string;
  count: number;
  retained_bytes: number;
  senders: string[] | null;
  sample: string | null;
}

export interface MessageRow {
  shape: string;
  sender: string | null;
  retained_bytes: number;
  term: number | null;
  sample: string | null;
}

export interface TermRow {
  id: number;
  shape: string;
  path: string;
  shallow_bytes: number;
  retained_bytes: number;
  dominator: number | null;
  referrer_count: number;
  sample: string | null;
}

export interface EdgeRow {
  parent: number | null;
  child: number;
  position: number | null;
  root: string | null;
}

export interface BinaryRow {
  size_bytes: number;
  used_bytes: number | null;
  spare_bytes: number;
  live: boolean | null;
  reference_count: number;
  unseen_count: number;
  holders: BinaryHolderRow[];
}

export interface BinaryHolderRow {
  kind: string;
  holder: string;
  pid: string | null;
  table: string | null;
  table_id: string | null;
  path: string | null;
  live: boolean | null;
  used_bytes: number | null;
}

export interface BinaryOwnerRow {
  kind: string;
  holder: string;
  pid: string | null;
  table: string | null;
  table_id: string | null;
  count: number;
  binary_bytes: number;
  live_bytes: number;
  queued_bytes: number;
  dead_bytes: number;
  doubtful_bytes: number;
  pinned_bytes: number;
  spare_bytes: number;
}

export interface BinaryTotalRow {
  count: number;
  binary_bytes: number;
  live_bytes: number;
  queued_bytes: number;
  dead_bytes: number;
  doubtful_bytes: number;
  pinned_bytes: number;
  spare_bytes: number;
}

export interface EtsRow {
  name: string | null;
  id: string | null;
  owner: string | null;
  owner_name: string | null;
  type: string | null;
  protection: string | null;
  row_count: number | null;
  memory_bytes: number;
  binary_bytes: number | null;
  certainty: string;
  named: boolean;
  compressed: boolean;
  read_concurrency: boolean;
  write_concurrency: boolean;
  key_position: number | null;
  fixed: boolean;
  deleted_count: number | null;
}

export interface RowShapeRow {
  shape: string;
  count: number;
  memory_bytes: number;
}

export interface LargeRowRow {
  key: string;
  shape: string;
  memory_bytes: number;
}

export interface RepeatRow {
  path: string;
  shape: string;
  count: number;
  distinct_count: number;
  repeated_bytes: number;
}

export interface PersistentTermRow {
  key: string;
  shape: string;
  count: number;
  memory_bytes: number;
  binary_bytes: number;
}

export interface TimerRow {
  shape: string;
  count: number;
  memory_bytes: number;
  receiver_count: number | null;
  pid: string | null;
  name: string | null;
}

export interface PortRow {
  driver: string | null;
  count: number;
  memory_bytes: number | null;
  queue_bytes: number | null;
  port: string;
  owner: string | null;
}

export interface ConnectionRow {
  node: string;
  queue_bytes: number | null;
}

export interface ResourceRow {
  module: string | null;
  name: string;
  count: number;
  memory_bytes: number;
  unheld_count: number;
  holder_count: number;
  holders: ResourceHolderRow[];
}

export interface ResourceHolderRow {
  kind: string;
  holder: string;
  pid: string | null;
  table: string | null;
  table_id: string | null;
  count: number;
}

export interface ModuleRow {
  name: string;
  code_bytes: number | null;
  literal_bytes: number | null;
  old_code: boolean;
}

export interface AtomsRow {
  count: number | null;
  limit: number | null;
  pattern: string | null;
  pattern_count: number;
  sample_count: number;
  newest: string[];
}

export interface LineRow {
  name: string;
  bytes: number | null;
  growth_bytes: number | null;
  places: string | null;
}

export interface VmRow {
  total: number | null;
  processes: number | null;
  processes_used: number | null;
  system: number | null;
  atom: number | null;
  atom_used: number | null;
  binary: number | null;
  code: number | null;
  ets: number | null;
}

export interface ProcessGapRow {
  used_bytes: number | null;
  listed_bytes: number | null;
  table_bytes: number | null;
  timer_bytes: number | null;
  record_bytes: number | null;
  ownerless_bytes: number | null;
}

export interface AllocatorRow {
  name: string;
  carrier_bytes: number | null;
  block_bytes: number | null;
  resident_bytes: number | null;
  free_bytes: number | null;
  instance_count: number | null;
  carrier_count: number | null;
  single_block_count: number | null;
  abandoned_count: number | null;
  block_count: number | null;
  sparse_count: number | null;
  sparse_free_bytes: number | null;
}

export interface CarrierRow {
  allocator: string;
  instance: number;
  kind: string;
  size_bytes: number;
  resident_bytes: number | null;
  block_bytes: number;
  block_count: number;
  free_bytes: number | null;
}

export interface PinRow {
  kind: string;
  holder: string;
  pid: string | null;
  table: string | null;
  table_id: string | null;
  allocator: string;
  block_count: number;
  carrier_count: number;
  free_bytes: number | null;
}

export interface BlocksRow {
  allocator: string;
  origin: string | null;
  type: string | null;
  block_count: number;
  bytes: number;
  smallest_bytes: number;
  largest_bytes: number;
}

export interface TotalChangeRow {
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  old_process_count: number | null;
  new_process_count: number | null;
}

export interface LineChangeRow {
  name: string;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
}

export interface GroupChangeRow {
  name: string;
  pid: string | null;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_count: number | null;
  new_count: number | null;
}

export interface ProcessChangeRow {
  name: string | null;
  pid: string | null;
  old_pid: string | null;
  group: string;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_message_count: number | null;
  new_message_count: number | null;
}

export interface TableChangeRow {
  name: string;
  owner: string | null;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_row_count: number | null;
  new_row_count: number | null;
}

export interface StoreChangeRow {
  kind: string;
  name: string;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_count: number | null;
  new_count: number | null;
}

export interface PathChangeRow {
  path: string;
  owner: string;
  pid: string | null;
  table: string | null;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_count: number | null;
  new_count: number | null;
}

export interface ShapeChangeRow {
  shape: string;
  owner: string;
  pid: string | null;
  table: string | null;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_count: number | null;
  new_count: number | null;
}

export interface AllocationChangeRow {
  name: string;
  growth_bytes: number | null;
  old_bytes: number | null;
  new_bytes: number | null;
  presence: string | null;
  certainty: string;
  old_block_count: number | null;
  new_block_count: number | null;
}

export interface MatchRow {
  kind: string;
  holder: string;
  pid: string | null;
  table: string | null;
  table_id: string | null;
  path: string;
  count: number;
  exact: boolean;
  retained_bytes: number | null;
  shape: string | null;
  first_path: string | null;
  sample: string | null;
}

export interface ValueRow {
  path: string;
  text: string;
  whole: boolean;
}

export interface ApplicationRow {
  name: string | null;
  process_count: number;
  memory_bytes: number | null;
  table_count: number;
  table_bytes: number;
  binary_bytes: number | null;
  total_bytes: number;
}

export interface SubtreeRow {
  pid: string;
  name: string | null;
  title: string | null;
  parent: string | null;
  application: string | null;
  supervisor: boolean;
  process_count: number;
  memory_bytes: number | null;
  table_count: number;
  table_bytes: number;
  binary_bytes: number | null;
  total_bytes: number;
}

export interface BranchRow {
  id: number;
  above: number | null;
  count: number;
  pid: string;
  name: string | null;
  application: string | null;
  master: boolean;
  origin: Site | null;
  title: string | null;
  process_count: number;
  memory_bytes: number | null;
  table_count: number;
  table_bytes: number;
  binary_bytes: number | null;
  total_bytes: number;
}

export interface GroupShapeRow {
  initial_call: Site | null;
  shape: string;
  process_count: number;
  count: number;
  shallow_bytes: number;
  retained_bytes: number;
}

export interface TotalsRow {
  rss_bytes: number | null;
  total_bytes: number;
  unexplained_bytes: number;
  process_count: number;
  unheld_count: number | null;
  unheld_bytes: number | null;
}

export interface LibraryRow {
  path: string;
}

export interface WarningRow {
  warning: string;
}

export interface TopNodeRow {
  rss_bytes: number | null;
  growth_bytes_per_second: number | null;
}

export interface TopLineRow {
  name: string;
  bytes: number | null;
  growth_bytes_per_second: number | null;
}

export interface TopProcessRow {
  pid: string;
  name: string | null;
  label: string | null;
  group: string;
  status: string;
  current: Site | null;
  size_bytes: number | null;
  growth_bytes_per_second: number | null;
  heap_bytes: number | null;
  virtual_binary_bytes: number | null;
  message_count: number | null;
  messages_per_second: number | null;
}

export interface TopGroupRow {
  name: string | null;
  count: number;
  pid: string | null;
  size_bytes: number | null;
  growth_bytes_per_second: number | null;
  heap_bytes: number | null;
  virtual_binary_bytes: number | null;
  message_count: number | null;
  messages_per_second: number | null;
}

export interface TopEtsRow {
  name: string;
  id: string | null;
  owner: string | null;
  memory_bytes: number | null;
  growth_bytes_per_second: number | null;
  row_count: number | null;
  rows_per_second: number | null;
}

export interface TopAllocatorRow {
  name: string;
  block_bytes: number | null;
  growth_bytes_per_second: number | null;
}

export interface PointRow {
  time_ms: number;
  rss_bytes: number | null;
}

export interface EventRow {
  event: string;
  time_ms: number;
  cause: string | null;
  summary: string;
  pid: string | null;
  table: string | null;
  file: string | null;
}

export interface IncidentRow {
  id: string;
  kind: string;
  summary: string;
  count: number;
  snapshot_count: number;
  time_ms: number;
  end_ms: number;
  rise_bytes: number | null;
  rss_bytes: number;
  run: number;
  os_pid: number;
  pid: string | null;
  name: string | null;
  table: string | null;
  frame: Site | null;
  death: string | null;
  growth_bytes_per_second: number | null;
  seconds_left: number | null;
  command: string;
  repeats: OccurrenceRow[];
}

export interface OccurrenceRow {
  id: string;
  time_ms: number;
  end_ms: number;
  rise_bytes: number | null;
  os_pid: number;
  pid: string | null;
  snapshot_count: number;
}

export interface PastedLineRow {
  name: string;
  bytes: number | null;
  bytes_max: number | null;
  wide_bytes: number | null;
  wide_bytes_max: number | null;
}

export interface PastedAllocationRow {
  origin: string;
  type: string;
  block_count: number | null;
  meaning: string | null;
  bytes: number | null;
  bytes_max: number | null;
  wide_bytes: number | null;
  wide_bytes_max: number | null;
}

export interface PastedAllocatorRow {
  name: string;
  carrier_bytes: number;
  block_bytes: number | null;
  free_bytes: number | null;
  unscanned_bytes: number;
  carrier_count: number;
  pooled_count: number;
  block_count: number | null;
  meaning: string | null;
}
