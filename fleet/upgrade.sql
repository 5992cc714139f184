-- For a database whose `findings` has no column `cause`. Run this once on each server, while nothing
-- is being loaded. Earlier rows stay, and have NULL in the new columns.

ALTER TABLE beamheap.findings_local
    ADD COLUMN cause Nullable(String), ADD COLUMN suspect Nullable(UInt8),
    ADD COLUMN has_fix Nullable(UInt8), ADD COLUMN root_pid Nullable(String);
ALTER TABLE beamheap.findings
    ADD COLUMN cause Nullable(String), ADD COLUMN suspect Nullable(UInt8),
    ADD COLUMN has_fix Nullable(UInt8), ADD COLUMN root_pid Nullable(String);

ALTER TABLE beamheap.groups_local ADD COLUMN title Nullable(String);
ALTER TABLE beamheap.groups ADD COLUMN title Nullable(String);

DROP TABLE beamheap.sizes_of_groups;
CREATE MATERIALIZED VIEW beamheap.sizes_of_groups TO beamheap.sizes_local AS
SELECT node, time, 'group' AS kind, ifNull(initial_call, '?') AS subject,
       if(min(isNotNull(memory_bytes)), sum(memory_bytes), NULL) AS size_bytes
FROM beamheap.groups_local
GROUP BY node, time, initial_call;
