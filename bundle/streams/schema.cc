#include "bundle/streams/schema.h"

namespace jankbox::bundle {
namespace {

constexpr ColumnSchema kTimestampColumn = {"timestamp", "datetime", "", "mono_ns as wall-clock time, in UTC"};
constexpr ColumnSchema kMonoColumn = {"mono_ns", "int", "ns", "CLOCK_MONOTONIC"};

constexpr ColumnSchema kOperationColumn = {"operation", "string", "",
                                           "read, write, flush, discard, secure_erase or none"};
constexpr ColumnSchema kSubmitterPidColumn = {"pid", "int", "", "the submitter's process"};
constexpr ColumnSchema kSubmitterTidColumn = {"tid", "int", "", "the submitting thread"};
constexpr ColumnSchema kSubmitterNameColumn = {"command", "string", "", "the submitting thread's name"};
constexpr ColumnSchema kSubmitterParentColumn = {"ppid", "int", "", "the submitter's parent process"};
constexpr ColumnSchema kSectorColumn = {"sector", "int", "512 bytes", "the first sector"};
constexpr ColumnSchema kSizeColumn = {"size", "int", "bytes", "the request's length"};
constexpr ColumnSchema kDeviceColumn = {"device", "string", "", "major:minor"};
constexpr ColumnSchema kFlagsColumn = {"flags", "string", "",
                                       "sync, meta, ahead, fua and barrier, joined by |"};
constexpr ColumnSchema kQueueLatencyColumn = {"queue_latency_ms", "float", "ms", "from submission to issue"};
constexpr ColumnSchema kStatusColumn = {"status", "string", "", "running, sleeping, disk-sleep and so on"};

constexpr ColumnSchema kDsColumns[] = {
    kTimestampColumn,
    kOperationColumn,
    kSubmitterPidColumn,
    kSubmitterTidColumn,
    kSubmitterNameColumn,
    kSectorColumn,
    kSizeColumn,
    {"latency_ms", "float", "ms", "from issue to completion"},
    kDeviceColumn,
    kFlagsColumn,
    {"cpu_id", "int", "", "the CPU that completed it"},
    kSubmitterParentColumn,
    kQueueLatencyColumn,
    {"command_flags", "string", "", "not captured: ftrace does not give it"},
    {"operation_code", "string", "", "not captured: ftrace does not give it"},
    {"request_id", "int", "", "unique in the bundle"},
    kMonoColumn,
};

constexpr ColumnSchema kDsPendingColumns[] = {
    kOperationColumn,
    kSubmitterPidColumn,
    kSubmitterTidColumn,
    kSubmitterNameColumn,
    kSectorColumn,
    kSizeColumn,
    {"latency_ms", "float", "ms", "from issue to the window's end"},
    kDeviceColumn,
    kFlagsColumn,
    kSubmitterParentColumn,
    kQueueLatencyColumn,
    kMonoColumn,
};

constexpr ColumnSchema kDsErrorColumns[] = {
    {"request_id", "int", "", "its row in ds"},
    {"errno", "int", "", "positive"},
    kMonoColumn,
};

constexpr ColumnSchema kProcessColumns[] = {
    kTimestampColumn,
    {"pid", "int", "", "the process"},
    {"name", "string", "", "its main thread's name"},
    {"cmdline", "string", "", "its arguments, joined by spaces"},
    {"vms_kb", "int", "KiB", "virtual memory"},
    {"rss_kb", "int", "KiB", "resident memory"},
    {"creation_time", "datetime", "", "when it started, in UTC"},
    {"cpu_5s", "float", "percent", "of one core, over 5 seconds"},
    {"cpu_2m", "float", "percent", "of one core, over 2 minutes"},
    {"cpu_1h", "float", "percent", "of one core, over an hour"},
    kStatusColumn,
    kMonoColumn,
};

constexpr ColumnSchema kFsColumns[] = {
    kTimestampColumn,
    {"operation", "string", "", "read, write, fsync or fdatasync"},
    {"pid", "int", "", "the calling process"},
    {"tid", "int", "", "the calling thread"},
    {"command", "string", "", "the calling thread's name"},
    {"filename", "string", "", "the path within its filesystem, where the kernel's event has one"},
    {"size", "int", "bytes", "how much was asked for"},
    {"offset", "int", "bytes", "where in the file"},
    {"bytes_completed", "int", "bytes", "how much was moved"},
    {"inode", "int", "", "the file"},
    {"device", "string", "", "the filesystem's major:minor"},
    {"flags", "string", "", "O_DIRECT, if it bypassed the page cache"},
    {"duration_ns", "int", "ns", "from its start to mono_ns"},
    {"return_value", "int", "", "bytes moved, 0 for a sync, or a negated errno"},
    {"errno", "int", "", "positive, if it failed"},
    {"mmap_prot", "string", "", "not captured: ftrace does not give it"},
    {"mmap_flags", "string", "", "not captured: ftrace does not give it"},
    {"address", "string", "", "not captured: ftrace does not give it"},
    {"cmdline", "string", "", "not captured here: see the process stream"},
    {"ppid", "int", "", "the caller's parent process"},
    {"container_id", "string", "", "not captured: ftrace does not give it"},
    {"fs_type", "string", "", "ext4 or f2fs"},
    kMonoColumn,
};

constexpr ColumnSchema kFilesystemSnapshotColumns[] = {
    {"snapshot_timestamp", "datetime", "", "when the walk began, in UTC"},
    {"file_path", "string", "", "a regular file"},
    {"size", "int", "bytes", "its length"},
    {"creation_time", "datetime", "", "the last change of its inode, in UTC"},
    {"modification_time", "datetime", "", "in UTC"},
    {"access_time", "datetime", "", "in UTC"},
    kMonoColumn,
};

constexpr ColumnSchema kTaskColumns[] = {
    {"event", "string", "", "alive (as the window began), fork, exec, rename or exit"},
    {"tid", "int", "", "the thread"},
    {"pid", "int", "", "its process"},
    {"ppid", "int", "", "its parent process"},
    {"name", "string", "", "its name from this moment on"},
    {"kernel_thread", "int", "", "1 or 0"},
    {"forked_by_tid", "int", "", "fork: the thread that made it"},
    {"path", "string", "", "exec: the program"},
    kMonoColumn,
};

constexpr ColumnSchema kThreadSampleColumns[] = {
    {"pid", "int", "", "the process"},
    {"tid", "int", "", "the thread"},
    {"name", "string", "", "the thread's name"},
    kStatusColumn,
    {"syscall", "int", "", "the number of the system call that it is in"},
    {"wait_function", "string", "", "the kernel function that it waits in"},
    {"kernel_stack", "string", "", "kernel functions, innermost first, joined by ;"},
    {"waits_on", "string", "", "mutex, rwlock, join, file_lock or child, if the owner was found"},
    {"owner_tid", "int", "", "the thread that holds that"},
    {"owner_gone", "int", "", "1 if the owner ended without letting go, or else 0"},
    kMonoColumn,
};

constexpr ColumnSchema kSchedColumns[] = {
    {"event", "string", "", "switch or waking"},
    {"cpu", "int", "", "where it happened"},
    {"prev_tid", "int", "", "switch: the thread that left the CPU; 0 is the idle task"},
    {"prev_state", "string", "",
     "switch: runnable, preempted, sleeping, blocked, stopped, traced, dead or idle"},
    {"next_tid", "int", "", "switch: the thread that took the CPU"},
    {"next_priority", "int", "", "switch: below 100 for real-time threads, or else 120 + nice"},
    {"waker_tid", "int", "", "waking: the thread on the CPU; a bystander unless context is task"},
    {"woken_tid", "int", "", "waking: the thread that was woken"},
    {"context", "string", "", "waking: task, softirq or hardirq"},
    kMonoColumn,
};

constexpr ColumnSchema kKernelLossColumns[] = {
    {"cpu", "int", "", "whose ring overran"},
    {"events", "int", "", "how many were lost"},
    {"since_mono_ns", "int", "ns", "they lay between this and mono_ns"},
    kMonoColumn,
};

constexpr ColumnSchema kDirtyColumns[] = {
    {"pid", "int", "", "the process"},
    {"name", "string", "", "its name at the time"},
    kDeviceColumn,
    {"dirtied_bytes", "int", "bytes", "of the page cache that it made dirty, estimated from a sample"},
    {"written_bytes", "int", "bytes", "of the write requests that it submitted itself"},
    {"first_mono_ns", "int", "ns", "when the first of either happened"},
    {"last_mono_ns", "int", "ns", "when the last of either happened"},
    kMonoColumn,
};

constexpr ColumnSchema kSignalColumns[] = {
    {"signal", "string", "", "STOP, TSTP, TTIN, TTOU, CONT, KILL, TERM, INT, QUIT or ABRT"},
    {"sender_tid", "int", "", "empty if an interrupt sent it"},
    {"target_tid", "int", "", "a thread of the process that it was sent to"},
    kMonoColumn,
};

constexpr ColumnSchema kReclaimColumns[] = {
    {"event", "string", "", "begin or end"},
    {"tid", "int", "", "the thread that had to free memory before it could have some"},
    {"scope", "string", "", "what was short of memory: system or cgroup"},
    kMonoColumn,
};

constexpr ColumnSchema kFaultColumns[] = {
    {"pid", "int", "", "the process"},
    {"major_faults", "int", "", "since it started, modulo 2^32"},
    {"minor_faults", "int", "", "since it started, modulo 2^32"},
    kMonoColumn,
};

constexpr ColumnSchema kCpuClockColumns[] = {
    {"event", "string", "", "frequency, limit or cooling"},
    {"cpu", "int", "", "frequency and limit: which CPU"},
    {"khz", "int", "kHz", "frequency: its clock; limit: the most that is now allowed"},
    {"top_khz", "int", "kHz", "limit: the most that its hardware can do"},
    {"cooler", "string", "", "cooling: the type of the thermal cooling device"},
    {"level", "int", "", "cooling: its new state, where 0 is off"},
    kMonoColumn,
};

constexpr ColumnSchema kAppColumns[] = {
    {"event", "string", "",
     "slice_begin, slice_end, instant, counter, frame_begin, frame_end, frame_cancel or heartbeat"},
    {"app", "string", "", "as given to jankbox_open"},
    {"app_version", "string", "", "as given to jankbox_open"},
    {"client", "int", "", "one connection of one process to the agent"},
    {"pid", "int", "", "the process"},
    {"tid", "int", "", "the calling thread"},
    {"name", "string", "", "slice_begin, instant and counter: as given to jankbox_name"},
    {"value", "int", "", "counter: its value"},
    {"frame", "int", "", "frame events: unique within the client"},
    {"intended_start_mono_ns", "int", "ns", "frame events: when the frame should have begun"},
    {"budget_ns", "int", "ns", "frame events: the budget; heartbeat: the timeout, or 0 to disarm"},
    kMonoColumn,
};

constexpr ColumnSchema kReplayColumns[] = {
    {"operation", "string", "", "the libc function, such as fsync"},
    {"client", "int", "", "one connection of one process to the agent"},
    {"pid", "int", "", "the process"},
    {"tid", "int", "", "the calling thread"},
    {"size", "int", "bytes", "how many it moved, if any"},
    {"result", "int", "", "a count of bytes, or -1 for a failure; otherwise 0"},
    {"errno", "int", "", "if it failed"},
    {"start_mono_ns", "int", "ns", "when it was called; mono_ns is when it returned"},
    {"duration_ns", "int", "ns", "how long it took"},
    kMonoColumn,
};

constexpr ColumnSchema kSummaryColumns[] = {
    kTimestampColumn,
    {"frames", "int", "", "that ended in the second from mono_ns"},
    {"late_frames", "int", "", "those past their budget"},
    {"worst_frame_ms", "float", "ms", "the longest frame"},
    {"requests", "int", "", "block requests that completed"},
    {"worst_request_ms", "float", "ms", "the longest request"},
    {"suppressed", "int", "", "glitches that got no bundle"},
    kMonoColumn,
};

}  // namespace

const StreamSchema kDsStream = {"ds", "Completed block requests", kDsColumns};
const StreamSchema kDsPendingStream = {"ds_pending", "Block requests in flight at the window's end",
                                       kDsPendingColumns};
const StreamSchema kDsErrorStream = {"ds_error", "The requests in ds that failed", kDsErrorColumns};
const StreamSchema kProcessStream = {"process", "Samples of every process", kProcessColumns};
const StreamSchema kFsStream = {"fs", "Reads, writes and syncs of files", kFsColumns};
const StreamSchema kFilesystemSnapshotStream = {"filesystem_snapshot", "An inventory of files",
                                                kFilesystemSnapshotColumns};
const StreamSchema kTaskStream = {"task", "Who each thread id was, and from when", kTaskColumns};
const StreamSchema kThreadSampleStream = {"thread_sample", "The threads of an app, read while it was frozen",
                                          kThreadSampleColumns};
const StreamSchema kSchedStream = {"sched", "Context switches and wake-ups", kSchedColumns};
const StreamSchema kKernelLossStream = {"kernel_loss", "Overruns of the kernel's rings", kKernelLossColumns};
const StreamSchema kDirtyStream = {"dirty", "Who dirtied pages, in the minute before the window's end",
                                   kDirtyColumns};
const StreamSchema kSignalStream = {"signal", "Signals that stop, continue or end a process", kSignalColumns};
const StreamSchema kReclaimStream = {"reclaim", "Direct reclaim of memory", kReclaimColumns};
const StreamSchema kFaultStream = {"fault", "Page faults of each process in the process stream",
                                   kFaultColumns};
const StreamSchema kCpuClockStream = {"cpu_clock", "CPU clocks, their limits and thermal cooling",
                                      kCpuClockColumns};
const StreamSchema kAppStream = {"app", "Events from the SDK", kAppColumns};
const StreamSchema kReplayStream = {"replay", "The libc calls of programs that are recorded for replay",
                                    kReplayColumns};
const StreamSchema kSummaryStream = {"summary", "Each second of the ten minutes before the window's end",
                                     kSummaryColumns};

}  // namespace jankbox::bundle
