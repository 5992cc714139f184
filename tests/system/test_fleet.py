"""The schema, the loader and the queries of fleet/, on two shards of ClickHouse that real nodes feed."""

import json
import os
import re
import subprocess
import time

from exploring import HOSTILE
from harness import ROOT, Case, by, free_port, query, run, unpacked, wait_for

FLEET = ROOT / "fleet"
SERVER = """<yandex>
  <logger><level>warning</level><log>{folder}/log</log></logger>
  <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
  <path>{folder}/data/</path><timezone>UTC</timezone><mark_cache_size>5368709120</mark_cache_size>
  <users><default><password/><profile>default</profile><quota>default</quota>
                  <networks><ip>127.0.0.1</ip></networks></default></users>
  <profiles><default/></profiles><quotas><default/></quotas>
  <remote_servers><beamheap>{shards}</beamheap></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
TERM_BYTES = 48
[TABLES] = re.findall(r"--tables (\S+)", (ROOT / "docs" / "guides" / "fleet.md").read_text())
[SHARED_FAULTS] = re.findall(r"    (SELECT cause.*\n.*)", (ROOT / "docs" / "guides" / "fleet.md").read_text())


class Fleet(Case):
    def setUp(self):
        super().setUp()
        root = unpacked("clickhouse-server", "clickhouse-client", "clickhouse-common")
        [libraries] = root.glob("usr/lib/*-linux-gnu")
        self.environment = {**os.environ, "HOME": str(self.folder), "LD_LIBRARY_PATH": str(libraries),
                            "PATH": f"{root}/usr/bin:{root}/usr/sbin:{os.environ['PATH']}"}
        self.ports = [free_port()]
        self.ports.append(wait_for(lambda: (port := free_port()) not in self.ports and port))
        for port in self.ports:
            folder = self.folder / str(port)
            folder.mkdir()
            (folder / "config.xml").write_text(SERVER.format(folder=folder, port=port, shards="".join(map(SHARD.format, self.ports))))
            server = subprocess.Popen(["clickhouse-server", f"--config-file={folder}/config.xml"], cwd=folder,
                                      env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            self.addCleanup(server.wait)
            self.addCleanup(server.kill)
        for port in self.ports:
            wait_for(lambda: self.call("clickhouse-client", port=port, input="SELECT 1").returncode == 0, 60)

    def apply(self, path):
        for port in self.ports:
            self.ask(path.read_text(), "--multiquery", port=port)

    def call(self, *words, port=None, **options):
        return subprocess.run([*words, "--host", "127.0.0.1", "--port", str(port or self.ports[0])],
                              env=self.environment, capture_output=True, text=True, timeout=120, **options)

    def ask(self, text, *flags, port=None):
        result = self.call("clickhouse-client", "--format", "JSONEachRow", "--output_format_json_quote_64bit_integers=0",
                           *flags, port=port, input=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def answer(self, name):
        return self.ask((FLEET / f"{name}.sql").read_text())

    def load(self, folder):
        result = self.call(FLEET / "load", folder)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def next_second(self):
        """Times are in whole seconds."""
        now = int(time.time())
        wait_for(lambda: time.time() >= now + 1.05)

    def read(self, nodes):
        for name, node in nodes.items():
            run("export", node.pid, "--format", "ndjson", "--node-name", name, "--tables", TABLES, "-o", self.folder / name)
            self.load(self.folder / name)

    def test_an_earlier_database_loads_and_is_upgraded(self):
        node = self.node()
        node.incident("mailbox_flood", "on_heap", megabytes=6)
        self.apply(ROOT / "tests" / "data" / "fleet-1.sql")
        self.read({"before": node})
        self.apply(FLEET / "schema.sql")
        self.apply(FLEET / "upgrade.sql")
        self.read({"after": node})
        [root] = {row["root_pid"] for row in query("why", node.pid)["findings"]} - {None}
        self.assertEqual(self.ask("SELECT node, cause, suspect, has_fix, root_pid FROM beamheap.findings WHERE kind = 'mailbox' ORDER BY node"),
                         [{"node": "after", "cause": "blocked_in_call", "suspect": 0, "has_fix": 1, "root_pid": root},
                          {"node": "before", "cause": None, "suspect": None, "has_fix": None, "root_pid": None}])
        self.assertIn({"title": "mailbox_flood"}, self.ask("SELECT title FROM beamheap.groups"))
        self.assertIn({"cause": "blocked_in_call", "nodes": 1}, self.ask(SHARED_FAULTS))
        self.check_groups_add_up()

        columns = "SELECT table, name, type FROM system.columns WHERE database = 'beamheap'"
        upgraded = self.ask(columns)
        for port in self.ports:
            self.ask("DROP DATABASE beamheap", port=port)
        self.apply(FLEET / "schema.sql")
        self.assertCountEqual(self.ask(columns), upgraded)
        self.check_groups_add_up()

    def check_groups_add_up(self):
        """Those of one initial call, unless the size of one is unknown."""
        rows = [{"node": "web", "time": 1, "initial_call": call, "count": 1, "pid": "", "memory_bytes": size}
                for call, size in [("known", 100), ("known", 20), ("unknown", 100), ("unknown", None)]]
        self.ask("".join(json.dumps(row) + "\n" for row in rows), "--query", "INSERT INTO beamheap.groups_local FORMAT JSONEachRow")
        self.assertEqual(self.ask("SELECT subject, size_bytes FROM beamheap.sizes WHERE node = 'web' ORDER BY subject"),
                         [{"subject": "known", "size_bytes": 120}, {"subject": "unknown", "size_bytes": None}])

    def test_the_three_questions(self):
        self.apply(FLEET / "schema.sql")
        nodes = {f"web{number}": self.node() for number in range(4)}
        for node in nodes.values():
            node.ask("tenant:start(), tenant:visits(1000), tenant:leak(1000)")
        nodes["web0"].ask(f"ets:new(list_to_atom({list(map(ord, HOSTILE))}), [])")
        self.read(nodes)
        self.assertIn({"name": HOSTILE}, self.ask("SELECT name FROM beamheap.tables"))
        self.assertEqual([self.answer(name) for name in ("outliers", "growth", "deploy")], [[], [], []])

        for node in nodes.values():
            node.ask("tenant:visits(30000)")
        nodes["web3"].ask("tenant:leak(250000)")
        self.next_second()
        self.read(nodes)
        self.load(self.folder / "web3")  # twice, as after a retry
        shards = [self.ask("SELECT DISTINCT node FROM beamheap.sizes_local", port=port) for port in self.ports]
        self.assertTrue(all(shards))
        self.assertEqual(sorted(row["node"] for shard in shards for row in shard), list(nodes))

        outliers = [row for row in self.answer("outliers") if row["subject"] != "cached_segments"]
        self.assertEqual({row["node"] for row in outliers}, {"web3"})
        outliers = by("subject", outliers)
        self.assertEqual(outliers["tenant:leaker/1"]["bytes"], nodes["web3"].ask("element(2, process_info(whereis(leaker), memory))"))
        self.assertEqual(outliers["list in tenant:leaker/1"]["excess_bytes"], 250000 * TERM_BYTES)
        self.assertIn("{unclosed,_,_} in tenant:leaker/1", outliers)

        growth = by("subject", self.answer("growth"))
        self.assertEqual(set(growth), {"tenant:visitors/1", "list in tenant:visitors/1"})
        self.assertEqual(growth["list in tenant:visitors/1"],
                         {"kind": "shape", "subject": "list in tenant:visitors/1", "growing_nodes": 4, "all_nodes": 4,
                          "median_growth_bytes": 30000 * TERM_BYTES, "growth_bytes": 4 * 30000 * TERM_BYTES})

        self.next_second()
        self.ask("INSERT INTO beamheap.deploys VALUES (now(), 'v2')", "--insert_distributed_sync=1")
        table_bytes = [node.ask("tenant:deploy(10000), hd([8 * ets:info(T, memory) || T <- ets:all(), ets:info(T, name) =:= feature_flags])")
                       for node in nodes.values()]
        nodes["web3"].ask("exit(whereis(leaker), kill)")
        self.read(nodes)
        changes = by("subject", self.answer("deploy"))
        self.assertEqual((changes["feature_flags"]["before_bytes"], changes["feature_flags"]["after_bytes"]), (0, sum(table_bytes) // 4))
        self.assertEqual(changes["list in tenant:leaker/1"]["change_bytes"], -251000 * TERM_BYTES // 4)
        self.assertNotIn("list in tenant:visitors/1", changes)

        # A reading that fails halfway is not in the answers.
        self.next_second()
        nodes["web1"].ask("tenant:leak(250000)")
        run("export", nodes["web1"].pid, "--format", "ndjson", "--node-name", "web1", "--tables", TABLES, "-o", self.folder / "web1")
        (self.folder / "web1" / "findings.ndjson").write_text("{")
        self.assertNotEqual(self.call(FLEET / "load", self.folder / "web1").returncode, 0)
        self.assertEqual(by("subject", self.answer("deploy")), changes)
        self.assertNotIn("tenant:leaker/1", by("subject", self.answer("outliers")))

        (self.folder / "web1" / "ledger.ndjson").unlink()
        refusal = self.call(FLEET / "load", self.folder / "web1")
        self.assertEqual(refusal.returncode, 1)
        self.assertIn("ledger.ndjson", refusal.stderr)
