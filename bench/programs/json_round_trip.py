"""Builds, serialises and parses many small records."""
import json

for _ in range(6):
    records = [{"id": number, "name": f"user{number}", "tags": [f"tag{number % 7}", f"tag{number % 11}"],
                "position": {"x": number * 0.5, "y": -number}} for number in range(15_000)]
    assert json.loads(json.dumps(records)) == records
