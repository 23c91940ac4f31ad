// The rows for libc's functions on files, folders and descriptors. call/table.h explains the notation.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/timerfd.h>

#include "replay/shim/call/table.h"

namespace jankbox::shim {

using FdPair = int[2];

// Opening and closing. A mode is passed only with some flags, so it cannot be compared.
constexpr uint32_t kOpens = kOpensPath | kBlocks;
JB_ROW64(open, kOpens, kInt, Text, OpenFlags);
JB_ROW64(openat, kOpens, kInt, Int, Text, OpenFlags);
JB_ROW64(creat, kOpens, kInt, Text, Int);
JB_ROW(__open_2, kOpens, kInt, Text, OpenFlags);
JB_ALIAS(__open64_2, __open_2);
JB_ROW(__openat_2, kOpens, kInt, Int, Text, OpenFlags);
JB_ALIAS(__openat64_2, __openat_2);
JB_ROW(close, kCloses | kReleases, kInt, Int);
JB_ROW(dup, kDuplicates, kInt, Int);
JB_ROW(dup2, kDuplicates, kInt, Int, Int);
JB_ROW(dup3, kDuplicates, kInt, Int, Int, Int);
JB_ROW(pipe, kOpensChannel, kInt, Out<FdPair>);
JB_ROW(pipe2, kOpensChannel, kInt, Out<FdPair>, OpenFlags);
JB_ROW(memfd_create, kPlain, kInt, Text, Int);
JB_ROW(shm_open, kPlain, kInt, Text, OpenFlags);
JB_ROW(shm_unlink, kPlain, kInt, Text);
JB_ROW64(mkstemp, kPlain, kInt, Template);
JB_ROW64(mkostemp, kPlain, kInt, Template, OpenFlags);
JB_ROW64(mkstemps, kPlain, kInt, Template, Int);
JB_ROW64(mkostemps, kPlain, kInt, Template, Int, OpenFlags);
JB_ROW(mkdtemp, kPlain, kText, TextResult);
JB_ROW(mktemp, kPlain, kText, TextResult);
JB_ROW(tmpnam, kPlain, kText, TextResult);
JB_ROW(tempnam, kPlain, kNewText, Text, Text);

// Content.
constexpr uint32_t kReadsAtOffset = kReadsFile | kAtOffset | kBlocks;
constexpr uint32_t kWritesAtOffset = kChangesFile | kAtOffset | kWritesAt | kBlocks;
JB_ROW(read, kReads | kReadsFile, kLong, Int, OutResult(2), Long);
JB_ROW(__read_chk, kReads | kReadsFile, kLong, Int, OutResult(2), Long);
JB_ROW64(pread, kReadsAtOffset, kLong, Int, OutResult(2), Long, Long);
JB_ROW(__pread_chk, kReadsAtOffset, kLong, Int, OutResult(2), Long, Long);
JB_ALIAS(__pread64_chk, __pread_chk);
JB_ROW(readv, kReads | kReadsFile, kLong, Int, OutVector, Int);
JB_ROW64(preadv, kReadsAtOffset, kLong, Int, OutVector, Int, Long);
JB_ROW(preadv2, kReadsAtOffset, kLong, Int, OutVector, Int, Long, Int);
JB_ALIAS(preadv64v2, preadv2);
JB_ROW(write, kWrites | kChangesFile, kLong, Int, Data(2), Long);
JB_ROW(writev, kWrites | kChangesFile, kLong, Int, DataVector, Int);
JB_ROW64(pwrite, kWritesAtOffset, kLong, Int, Data(2), Long, Long);
JB_ROW64(pwritev, kWritesAtOffset, kLong, Int, DataVector, Int, Long);
JB_ROW(pwritev2, kWritesAtOffset, kLong, Int, DataVector, Int, Long, Int);
JB_ALIAS(pwritev64v2, pwritev2);
JB_ROW(vmsplice, kWrites, kLong, Int, DataVector, Long, Int);
JB_ROW64(ftruncate, kWritesAt | kChangesFile, kInt, Int, Long);
JB_ROW64(truncate, kPlain, kInt, Text, Long);
JB_ROW64(fallocate, kWritesAt | kChangesFile, kInt, Int, Int, Long, Long);
JB_ROW64(posix_fallocate, kChangesFile, kCode, Int, Long, Long);
JB_ROW64(posix_fadvise, kPlain, kCode, Int, Long, Long, Int);
JB_ROW(readahead, kPlain, kLong, Int, Long, Long);
JB_ROW(fsync, kBlocks, kInt, Int);
JB_ROW(fdatasync, kBlocks, kInt, Int);
JB_ROW(sync_file_range, kBlocks, kInt, Int, Long, Long, Int);
JB_ROW(syncfs, kBlocks, kInt, Int);
JB_ROW(sync, kBlocks, kNothing);
JB_ROW(flock, kBlocks, kInt, Int, Int);
JB_ROW64(lockf, kBlocks, kInt, Int, Int, Long);

// Metadata. Programs built before glibc 2.33 call the __xstat family.
JB_ROW64(stat, kPlain, kInt, Text, OutStat);
JB_ROW64(lstat, kPlain, kInt, Text, OutStat);
JB_ROW64(fstat, kPlain, kInt, Int, OutStat);
JB_ROW64(fstatat, kPlain, kInt, Int, Text, OutStat, Int);
JB_ROW64(__xstat, kPlain, kInt, Ignored, Text, OutStat);
JB_ROW64(__lxstat, kPlain, kInt, Ignored, Text, OutStat);
JB_ROW64(__fxstat, kPlain, kInt, Ignored, Int, OutStat);
JB_ROW64(__fxstatat, kPlain, kInt, Ignored, Int, Text, OutStat, Int);
JB_ROW(statx, kPlain, kInt, Int, Text, Int, Int, Out<struct statx>);
JB_ROW64(statfs, kPlain, kInt, Text, Out<struct statfs>);
JB_ROW64(fstatfs, kPlain, kInt, Int, Out<struct statfs>);
JB_ROW64(statvfs, kPlain, kInt, Text, Out<struct statvfs>);
JB_ROW64(fstatvfs, kPlain, kInt, Int, Out<struct statvfs>);
JB_ROW(pathconf, kPlain, kLong, Text, Int);
JB_ROW(fpathconf, kPlain, kLong, Int, Int);
JB_ROW(access, kPlain, kInt, Text, Int);
JB_ROW(euidaccess, kPlain, kInt, Text, Int);
JB_ALIAS(eaccess, euidaccess);
JB_ROW(faccessat, kPlain, kInt, Int, Text, Int, Int);
JB_ROW(chmod, kPlain, kInt, Text, Int);
JB_ROW(lchmod, kPlain, kInt, Text, Int);
JB_ROW(fchmod, kPlain, kInt, Int, Int);
JB_ROW(fchmodat, kPlain, kInt, Int, Text, Int, Int);
JB_ROW(chown, kPlain, kInt, Text, Int, Int);
JB_ROW(lchown, kPlain, kInt, Text, Int, Int);
JB_ROW(fchown, kPlain, kInt, Int, Int, Int);
JB_ROW(fchownat, kPlain, kInt, Int, Text, Int, Int, Int);
JB_ROW(utime, kPlain, kInt, Text);
JB_ROW(utimes, kPlain, kInt, Text);
JB_ROW(lutimes, kPlain, kInt, Text);
JB_ROW(futimes, kPlain, kInt, Int);
JB_ROW(futimesat, kPlain, kInt, Int, Text);
JB_ROW(futimens, kPlain, kInt, Int);
JB_ROW(utimensat, kPlain, kInt, Int, Text, Ignored, Int);
JB_ROW(umask, kPlain, kInt, Int);

JB_ROW(getxattr, kPlain, kLong, Text, Text, OutResult(3), Long);
JB_ROW(lgetxattr, kPlain, kLong, Text, Text, OutResult(3), Long);
JB_ROW(fgetxattr, kPlain, kLong, Int, Text, OutResult(3), Long);
JB_ROW(listxattr, kPlain, kLong, Text, OutResult(2), Long);
JB_ROW(llistxattr, kPlain, kLong, Text, OutResult(2), Long);
JB_ROW(flistxattr, kPlain, kLong, Int, OutResult(2), Long);
JB_ROW(setxattr, kPlain, kInt, Text, Text, Data(3), Long, Int);
JB_ROW(lsetxattr, kPlain, kInt, Text, Text, Data(3), Long, Int);
JB_ROW(fsetxattr, kPlain, kInt, Int, Text, Data(3), Long, Int);
JB_ROW(removexattr, kPlain, kInt, Text, Text);
JB_ROW(lremovexattr, kPlain, kInt, Text, Text);
JB_ROW(fremovexattr, kPlain, kInt, Int, Text);

// Names and folders.
JB_ROW(getdents64, kPlain, kLong, Int, OutResult(2), Long);
JB_ROW(mkdir, kPlain, kInt, Text, Int);
JB_ROW(mkdirat, kPlain, kInt, Int, Text, Int);
JB_ROW(mkfifo, kPlain, kInt, Text, Int);
JB_ROW(mkfifoat, kPlain, kInt, Int, Text, Int);
JB_ROW(mknod, kPlain, kInt, Text, Int, Long);
JB_ROW(mknodat, kPlain, kInt, Int, Text, Int, Long);
JB_ROW(rmdir, kPlain, kInt, Text);
JB_ROW(unlink, kPlain, kInt, Text);
JB_ROW(unlinkat, kPlain, kInt, Int, Text, Int);
JB_ROW(remove, kPlain, kInt, Text);
JB_ROW(rename, kPlain, kInt, Text, Text);
JB_ROW(renameat, kPlain, kInt, Int, Text, Int, Text);
JB_ROW(renameat2, kPlain, kInt, Int, Text, Int, Text, Int);
JB_ROW(link, kPlain, kInt, Text, Text);
JB_ROW(linkat, kPlain, kInt, Int, Text, Int, Text, Int);
JB_ROW(symlink, kPlain, kInt, Text, Text);
JB_ROW(symlinkat, kPlain, kInt, Text, Int, Text);
JB_ROW(readlink, kPlain, kLong, Text, OutResult(2), Long);
JB_ROW(__readlink_chk, kPlain, kLong, Text, OutResult(2), Long);
JB_ROW(readlinkat, kPlain, kLong, Int, Text, OutResult(3), Long);
JB_ROW(__readlinkat_chk, kPlain, kLong, Int, Text, OutResult(3), Long);
JB_ROW(realpath, kPlain, kNewText, Text, TextResult);
JB_ROW(__realpath_chk, kPlain, kNewText, Text, TextResult);
JB_ROW(canonicalize_file_name, kPlain, kNewText, Text);
JB_ROW(chdir, kPlain, kInt, Text);
JB_ROW(fchdir, kPlain, kInt, Int);
JB_ROW(chroot, kPlain, kInt, Text);
JB_ROW(getcwd, kPlain, kNewText, TextResult, Long);
JB_ROW(__getcwd_chk, kPlain, kNewText, TextResult, Long);
JB_ROW(get_current_dir_name, kPlain, kNewText);
JB_ROW(ftok, kPlain, kInt, Text, Int);

// Descriptors that only signal.
JB_ROW(eventfd, kOpensChannel, kInt, Int, Int);
JB_ROW(eventfd_read, kReads, kInt, Int, Out<uint64_t>);
JB_ROW(eventfd_write, kBlocks | kReleases, kInt, Int, Long);
JB_ROW(timerfd_create, kPlain, kInt, Int, Int);
JB_ROW(timerfd_settime, kReleases, kInt, Int, Int, Ignored, Out<itimerspec>);
JB_ROW(timerfd_gettime, kPlain, kInt, Int, Out<itimerspec>);
JB_ROW(signalfd, kPlain, kInt, Int, Ignored, Int);
JB_ROW(inotify_init, kPlain, kInt);
JB_ROW(inotify_init1, kPlain, kInt, Int);
JB_ROW(inotify_add_watch, kPlain, kInt, Int, Text, Int);
JB_ROW(inotify_rm_watch, kPlain, kInt, Int, Int);

}  // namespace jankbox::shim
