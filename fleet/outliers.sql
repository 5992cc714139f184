-- Which nodes are outliers? In each node's last reading of the past day: what is more than twice the
-- fleet's median, and at least 5 MiB over it.
SELECT node, kind, subject, bytes, median_bytes, bytes - median_bytes AS excess_bytes
FROM (
    SELECT kind, subject,
           groupArrayIf(node, known) AS nodes,
           groupArrayIf(latest_bytes, known) AS all_bytes,
           (SELECT uniqExact(node) FROM beamheap.totals WHERE time > now() - 86400) - countIf(NOT known) AS node_count,
           -- A node that lacks the subject lies past the end of the array, where each element is 0.
           arrayReverseSort(all_bytes)[intDiv(node_count, 2) + 1] AS median_bytes
    FROM (
        SELECT node, kind, subject, max(ifNull(size_bytes, 0)) AS latest_bytes, min(isNotNull(size_bytes)) AS known
        FROM beamheap.sizes
        WHERE time > now() - 86400
          AND (node, time) GLOBAL IN (SELECT node, max(time) FROM beamheap.totals GROUP BY node)
        GROUP BY node, kind, subject
    )
    GROUP BY kind, subject
)
ARRAY JOIN nodes AS node, all_bytes AS bytes
WHERE bytes > 2 * median_bytes AND excess_bytes >= 5 * 1048576
ORDER BY excess_bytes DESC
LIMIT 50
