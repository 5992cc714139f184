-- Which group, shape or table grows everywhere? From each node's first reading of the past day to its
-- last: what grew by a tenth, and by at least 1 MiB, on four in five of the nodes that were read twice.
SELECT kind, subject,
       countIf(node_growth_bytes >= greatest(first_bytes / 10, 1048576)) AS growing_nodes,
       (SELECT count() FROM (SELECT node FROM beamheap.totals WHERE time > now() - 86400
                             GROUP BY node HAVING min(time) < max(time))) AS all_nodes,
       quantileExact(0.5)(node_growth_bytes) AS median_growth_bytes,
       sum(node_growth_bytes) AS growth_bytes
FROM (
    SELECT node, kind, subject,
           maxIf(ifNull(size_bytes, 0), time = first_time) AS first_bytes,
           maxIf(ifNull(size_bytes, 0), time = last_time) - first_bytes AS node_growth_bytes
    FROM (SELECT node, time, kind, subject, size_bytes FROM beamheap.sizes
          WHERE time > now() - 86400 AND kind != 'ledger') AS readings
    ALL INNER JOIN (SELECT node, min(time) AS first_time, max(time) AS last_time FROM beamheap.totals
                    WHERE time > now() - 86400 GROUP BY node) AS spans USING node
    WHERE first_time < last_time AND (time = first_time OR time = last_time)
    GROUP BY node, kind, subject
    HAVING min(isNotNull(size_bytes))
)
GROUP BY kind, subject
HAVING growing_nodes >= 0.8 * all_nodes
ORDER BY growth_bytes DESC
LIMIT 50
