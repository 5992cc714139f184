-- What changed with the last deploy? Each node's last reading in the day before it, against its last one
-- since, as the mean of a node. Nodes need not keep their names. Changes under 1 MiB are left out.
SELECT kind, subject,
       toInt64(sumIf(bytes, NOT is_after) / greatest(nodes_before - countIf(NOT is_after AND NOT known), 1)) AS before_bytes,
       toInt64(sumIf(bytes, is_after) / greatest(nodes_after - countIf(is_after AND NOT known), 1)) AS after_bytes,
       after_bytes - before_bytes AS change_bytes
FROM (
    SELECT node, kind, subject, is_after, max(ifNull(size_bytes, 0)) AS bytes, min(isNotNull(size_bytes)) AS known
    FROM (SELECT node, time, kind, subject, size_bytes FROM beamheap.sizes
          WHERE toInt64(time) >= toInt64((SELECT max(time) FROM beamheap.deploys)) - 86400) AS readings
    ALL INNER JOIN (SELECT node, max(taken) AS time, taken >= (SELECT max(time) FROM beamheap.deploys) AS is_after
                    FROM (SELECT node, time AS taken FROM beamheap.totals)
                    GROUP BY node, is_after) AS latest USING (node, time)
    GROUP BY node, kind, subject, is_after
) AS sides
CROSS JOIN (
    SELECT uniqExactIf(node, age < 0 AND age >= -86400) AS nodes_before, uniqExactIf(node, age >= 0) AS nodes_after
    FROM (SELECT node, time - (SELECT max(time) FROM beamheap.deploys) AS age
          FROM (SELECT node, time FROM beamheap.totals))
) AS fleet
GROUP BY kind, subject, nodes_before, nodes_after
HAVING nodes_before > countIf(NOT is_after AND NOT known) AND nodes_after > countIf(is_after AND NOT known)
   AND abs(change_bytes) >= 1048576
ORDER BY abs(change_bytes) DESC
LIMIT 50
