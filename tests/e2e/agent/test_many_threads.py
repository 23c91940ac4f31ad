"""Thousands of threads cost a glitch neither its names nor its samples."""

import os

from scenario_rig import verdict_of

CROWD = """
attributes = ctypes.create_string_buffer(128)
libc.pthread_attr_init(attributes); libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 17))
for number in range(4500):
    thread = ctypes.c_ulong()
    assert libc.pthread_create(ctypes.byref(thread), attributes, libc.pause, None) == 0
    assert libc.pthread_setname_np(thread, b'crowd-%d' % number) == 0
"""


def test_a_culprit_that_has_exited_keeps_its_name(start_agent, disk):
    agent = start_agent("--trigger.jank=100ms", "--privacy.anonymize=false", "--capture.before=1s",
                        "--kernel.buffer_size=8MiB", disk=disk)
    agent.app("crowd").do(CROWD)
    agent.app().do("""
frame = sdk.frame_begin(0, 16 * MS)
if os.fork() == 0:
    rename(b'culprit'); os.kill(os.getppid(), 19); time.sleep(0.5); os.kill(os.getppid(), 18); os._exit(0)
os.wait(); sdk.frame_end(frame)""")
    [bundle] = agent.await_staged()
    assert "unknown_names" not in bundle.lost
    assert len({row["name"] for row in bundle.rows("task") if row["name"].startswith("crowd-")}) == 4500
    assert verdict_of(bundle)["glitches"][0]["culprit"]["name"] == "culprit"


def test_a_deadlock_among_the_last_threads_has_its_root_and_the_unsampled_are_counted(start_agent, disk):
    agent = start_agent("--trigger.freeze=300ms", "--capture.before=0", "--capture.max_length=3s", disk=disk)
    app = agent.app()
    app.do(CROWD)
    app.do("""
locks, both_hold = [ctypes.create_string_buffer(64) for _ in range(2)], threading.Barrier(2)
def lock_both(first, second, draws):
    if draws: sdk.frame_begin(0, 16 * MS)
    libc.pthread_mutex_lock(first); both_hold.wait(); libc.pthread_mutex_lock(second)
for arguments in ((*locks, True), (*locks[::-1], False)):
    threading.Thread(target=lock_both, args=arguments, daemon=True).start()""")
    [bundle] = agent.await_staged()
    assert verdict_of(bundle)["glitches"][0]["root_cause"] == "deadlock"
    threads = len(os.listdir(f"/proc/{app.pid}/task"))
    assert len(bundle.rows("thread_sample")) + bundle.lost["threads_not_sampled"] == threads
