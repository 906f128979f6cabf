"""What a table adds to a cold start, and what the largest one costs."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.moto_server import serving
from tests.support.offline import REGION
from tests.support.servers import client_for

_POLICY = """
version: 2
tables: {t: {file: "s3://tables/t.csv", by: {Team: "${tag:Team}"}}}
rules: [{tags: {CostCenter: "${table:t.Cost centre}"}}]
"""

# The handler's own first steps. Only the last is timed, as the others happen without a table too.
_FIRST_USE = """
import json, time
import tagheir.handler
from tagheir.aws.gateway import Aws
from tagheir.aws.policy_store import load_policy
from tagheir.aws.table_store import TableStore
aws = Aws()
policy = load_policy(aws, "/tagheir/policy").policy
started = time.perf_counter()
rows = TableStore(aws, None).fill(policy).rows["t"].rows
print(json.dumps([time.perf_counter() - started, len(rows)]))
"""


def run() -> Iterator[Figure]:
    with serving() as account:
        account.set_policy(_POLICY)
        s3 = client_for("s3", account.endpoint)
        s3.create_bucket(Bucket="tables", CreateBucketConfiguration={"LocationConstraint": REGION})
        for rows, rounds, target in ((5000, 21, 100), (200_000, 3, None)):
            lines = (f"team-{n},{n:06},Somebody {n},{'note ' * 15}\r\n" for n in range(rows))
            sheet = "Team,Cost centre,Budget holder,Notes\r\n" + "".join(lines)
            s3.put_object(Bucket="tables", Key="t.csv", Body=sheet.encode("utf-8-sig"))
            command = [sys.executable, "-c", _FIRST_USE]
            runs = [
                json.loads(subprocess.check_output(command, env=account.environment))
                for _ in range(rounds)
            ]
            median = round(1000 * statistics.median(seconds for seconds, _ in runs))
            yield Figure(f"{rows:,} rows, {len(sheet) / 1e6:.1f} MB: milliseconds", median, target)
            yield Figure("  rows not read", rows - runs[0][1], 0)
