-- Run this on each server of a cluster named `beamheap`. It may be run again.
-- X_local has a shard's rows, and X has everyone's. All rows of one node go to one shard.

CREATE DATABASE IF NOT EXISTS beamheap;

CREATE TABLE IF NOT EXISTS beamheap.source_local (
    node String, time DateTime,
    kind String, otp_release Nullable(UInt16), erts Nullable(String), os_pid Nullable(UInt32),
    complete UInt8, consistent UInt8, pause_ms Float64
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

-- One row for each reading. It is loaded last, and the queries know a reading by it.
CREATE TABLE IF NOT EXISTS beamheap.totals_local (
    node String, time DateTime,
    rss_bytes Nullable(Int64), total_bytes Nullable(Int64), unexplained_bytes Nullable(Int64), process_count UInt64
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

CREATE TABLE IF NOT EXISTS beamheap.ledger_local (
    node String, time DateTime,
    name String, bytes Nullable(Int64)
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

CREATE TABLE IF NOT EXISTS beamheap.groups_local (
    node String, time DateTime,
    initial_call Nullable(String), behaviour Nullable(String), count UInt64, pid String,
    memory_bytes Nullable(Int64), live_bytes Nullable(Int64), mailbox_bytes Nullable(Int64), message_count Nullable(UInt64),
    title Nullable(String)
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

CREATE TABLE IF NOT EXISTS beamheap.group_shapes_local (
    node String, time DateTime,
    initial_call Nullable(String), shape String, process_count UInt64, count UInt64, shallow_bytes Int64, retained_bytes Int64
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

CREATE TABLE IF NOT EXISTS beamheap.tables_local (
    node String, time DateTime,
    name String, owner String, owner_name Nullable(String), type Nullable(String),
    row_count Nullable(UInt64), memory_bytes Int64, binary_bytes Nullable(Int64), certainty String
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

CREATE TABLE IF NOT EXISTS beamheap.findings_local (
    node String, time DateTime,
    kind String, severity String, certainty String, bytes Nullable(Int64), summary String, remedy Nullable(String),
    pid Nullable(String), `table` Nullable(String), frame Nullable(String), path Nullable(String),
    cause Nullable(String), suspect Nullable(UInt8), has_fix Nullable(UInt8), root_pid Nullable(String)
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (node, time);

-- You add a row when a deploy has reached every node.
CREATE TABLE IF NOT EXISTS beamheap.deploys_local (
    time DateTime, name String
) ENGINE = MergeTree ORDER BY time;

-- Whatever has a name and a size, so that each question is one query. The views below fill it.
-- With no row, a thing is not on that node; with NULL, its size is unknown.
CREATE TABLE IF NOT EXISTS beamheap.sizes_local (
    node String, time DateTime,
    kind String, subject String, size_bytes Nullable(Int64)
) ENGINE = MergeTree PARTITION BY toYYYYMM(time) ORDER BY (time, node);

CREATE MATERIALIZED VIEW IF NOT EXISTS beamheap.sizes_of_ledger TO beamheap.sizes_local AS
SELECT node, time, 'ledger' AS kind, name AS subject, bytes AS size_bytes
FROM beamheap.ledger_local;

-- Several groups may have one initial call, as a web server's requests and its WebSockets do.
CREATE MATERIALIZED VIEW IF NOT EXISTS beamheap.sizes_of_groups TO beamheap.sizes_local AS
SELECT node, time, 'group' AS kind, ifNull(initial_call, '?') AS subject,
       if(min(isNotNull(memory_bytes)), sum(memory_bytes), NULL) AS size_bytes
FROM beamheap.groups_local
GROUP BY node, time, initial_call;

CREATE MATERIALIZED VIEW IF NOT EXISTS beamheap.sizes_of_shapes TO beamheap.sizes_local AS
SELECT node, time, 'shape' AS kind, concat(shape, ' in ', ifNull(initial_call, '?')) AS subject,
       toNullable(retained_bytes) AS size_bytes
FROM beamheap.group_shapes_local;

CREATE MATERIALIZED VIEW IF NOT EXISTS beamheap.sizes_of_tables TO beamheap.sizes_local AS
SELECT node, time, 'table' AS kind, name AS subject, sum(memory_bytes + binary_bytes) AS size_bytes
FROM beamheap.tables_local
GROUP BY node, time, name;

CREATE TABLE IF NOT EXISTS beamheap.source AS beamheap.source_local
ENGINE = Distributed(beamheap, beamheap, source_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.totals AS beamheap.totals_local
ENGINE = Distributed(beamheap, beamheap, totals_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.ledger AS beamheap.ledger_local
ENGINE = Distributed(beamheap, beamheap, ledger_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.groups AS beamheap.groups_local
ENGINE = Distributed(beamheap, beamheap, groups_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.group_shapes AS beamheap.group_shapes_local
ENGINE = Distributed(beamheap, beamheap, group_shapes_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.tables AS beamheap.tables_local
ENGINE = Distributed(beamheap, beamheap, tables_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.findings AS beamheap.findings_local
ENGINE = Distributed(beamheap, beamheap, findings_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.sizes AS beamheap.sizes_local
ENGINE = Distributed(beamheap, beamheap, sizes_local, sipHash64(node));
CREATE TABLE IF NOT EXISTS beamheap.deploys AS beamheap.deploys_local
ENGINE = Distributed(beamheap, beamheap, deploys_local, sipHash64(name));
