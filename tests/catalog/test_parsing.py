import ast
import gc
import time
from concurrent.futures import ThreadPoolExecutor

from agentsandbox.server.catalog import Catalog


def test_a_servers_threads_may_parse_python_at_once(tmp_path):
    """Checks and the list of modules do. A collection hands over to another thread midway."""
    Catalog("memory://", tmp_path)
    gc.callbacks.append(hand_over := lambda *_: time.sleep(0.001))
    try:
        with ThreadPoolExecutor(4) as threads:
            trees = list(threads.map(ast.parse, ["x = [[[f(1)]]]\n" * 500] * 8))
    finally:
        gc.callbacks.remove(hand_over)
    assert [len(tree.body) for tree in trees] == [500] * 8
