"""Builds, serialises and parses many small records, as many times as its argument says."""
import json
import sys

for _ in range(int(sys.argv[1])):
    records = [{"id": number, "name": f"user{number}", "tags": [f"tag{number % 7}", f"tag{number % 11}"],
                "position": {"x": number * 0.5, "y": -number}} for number in range(15_000)]
    assert json.loads(json.dumps(records)) == records
