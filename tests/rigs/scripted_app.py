"""The program behind agent_rig.App. Each line of input is Python in a JSON string; each line of output is
the value of that code's last expression."""

import ast
import ctypes
import json
import os
import sys
import threading
import time
from ctypes import c_char_p, c_int, c_int64, c_uint32, c_uint64
from types import SimpleNamespace

MS = 1_000_000
SIGNATURES = {
    "open": (c_int, c_char_p, c_char_p), "close": (None,), "name": (c_uint32, c_char_p),
    "begin": (None, c_uint32), "end": (None,), "instant": (None, c_uint32),
    "counter": (None, c_uint32, c_int64), "frame_begin": (c_uint64, c_uint64, c_uint64),
    "frame_end": (None, c_uint64), "frame_cancel": (None, c_uint64), "heartbeat": (None, c_uint64),
    "report": (c_int, c_char_p), "pool_grow": (c_int, c_uint64, c_uint64), "pool_release": (None,),
}

libc = ctypes.CDLL(None)
library = ctypes.CDLL(os.environ["SDK"])
sdk = SimpleNamespace()
for function, (result, *parameters) in SIGNATURES.items():
    setattr(sdk, function, ctypes.CFUNCTYPE(result, *parameters)((f"jankbox_{function}", library)))


def attached():
    return bool(c_int.in_dll(library, "jankbox_maybe_attached").value)


def jank(milliseconds=300, times=1):
    """Ends frames that all should have started that long ago."""
    due = time.monotonic_ns() - milliseconds * MS
    for _ in range(times):
        sdk.frame_end(sdk.frame_begin(due, 16 * MS))


def slow_frame(seconds, site=b"wait"):
    frame = sdk.frame_begin(0, 16 * MS)
    sdk.begin(sdk.name(site))
    time.sleep(seconds)
    sdk.end()
    sdk.frame_end(frame)


def rename(name):
    libc.prctl(15, name)


def save(path):
    with open(path, "wb") as file:
        file.write(bytes(4096))
        file.flush()
        os.fsync(file.fileno())


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return thread.native_id


for line in sys.stdin:
    tree = ast.parse(json.loads(line))
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "test", "exec"))
    print(json.dumps(last and eval(compile(ast.Expression(last), "test", "eval"))), flush=True)
