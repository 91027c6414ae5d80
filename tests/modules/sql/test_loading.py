import subprocess
import sys

SCRIPT = """
import asyncio, sys, threading
from agentsandbox import Orchestrator

def note(event, arguments):
    if event == "import" and threading.current_thread() is threading.main_thread():
        print(arguments[0])

node = {"id": "q", "type": "sql_executor", "config": {"url": "sqlite://", "query": "SELECT 1 a"}}
pipeline = Orchestrator({"modules": [node]}, "memory://")
sys.addaudithook(note)
assert asyncio.run(pipeline.run()) == {"q_output": [{"a": 1}]}
"""


def test_sqlalchemy_is_not_imported_on_the_event_loop():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "sqlalchemy" not in done.stdout
