"""Starts an agent as a subprocess, behind the gate.

usage: python3 launch.py HOST ARG...
"""

import json
import os
import subprocess
import sys

POLICY = ["--mode", "workspace-write"]


def launch(host: str, arguments: list[str]) -> int:
    """Asks the gate, and runs the command that it gives. Returns the exit code."""
    gate = ["sandtrial", "run", host, *POLICY, "--dry-run", "--format", "json"]
    asked = subprocess.run([*gate, "--", *arguments], capture_output=True, check=False)
    answer = json.loads(asked.stdout)
    if not answer.get("command"):
        why = answer.get("reason") or answer.get("error") or answer["refused"]["message"]
        print(f"not launched: {why}", file=sys.stderr)
        return 125
    for limit in answer["beyond"]:
        print(f"beyond the trial: {limit}", file=sys.stderr)
    variables = {**os.environ, **answer["env"]}
    return subprocess.run(answer["command"], env=variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(launch(sys.argv[1], sys.argv[2:]))
