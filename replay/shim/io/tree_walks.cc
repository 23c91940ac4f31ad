// libc's walks of a tree make their system calls directly, so each entry that they find is an event.
#include <fts.h>
#include <ftw.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "replay/shim/call/marshal.h"
#include "replay/shim/call/table.h"

namespace jankbox::shim {
namespace {

// ftw's visitor takes only the first three.
using Visitor = int (*)(const char*, const struct stat*, int, FTW*);

struct WalkStep {
  const char* path = nullptr;  // Null at the walk's end, and then `kind` is its result.
  struct stat status {};
  int kind = 0;
  FTW position{};
};

constinit Hook walk_step("walk_step");
constinit thread_local Visitor programs_visitor = nullptr;

void TransferStep(WalkStep& step) {
  Call call(walk_step, nullptr);
  if (!call) return;
  const int error = errno;
  step.kind = static_cast<int>(call.Run([&] { return errno = error, step.kind; }));
  step.path = call.String(step.path);
  TransferStat(call, step.status);
  call.Value(step.position.base);
  call.Value(step.position.level);
}

int LogAndVisit(const char* path, const struct stat* status, int kind, FTW* position) {
  const Visitor visit = programs_visitor;
  WalkStep step{path, *status, kind, *position};
  --self.depth;
  TransferStep(step);
  const int result = visit(path, status, kind, position);
  ++self.depth;
  programs_visitor = visit;  // It may have walked another tree.
  return result;
}

int LogAndVisitWithoutPosition(const char* path, const struct stat* status, int kind) {
  FTW none{};
  return LogAndVisit(path, status, kind, &none);
}

template <class Real>
int Walk(Call& call, Visitor visit, Real real) {
  call.Run(0);
  call.Finish();
  WalkStep step;
  if (!Replaying()) {
    const Bypass bypass;
    programs_visitor = visit;
    step.kind = real();
  }
  for (TransferStep(step); step.path != nullptr; TransferStep(step)) {
    visit(step.path, &step.status, step.kind, &step.position);
  }
  return step.kind;
}

// What an FTS points to in replay.
struct ReplayedTree {
  FTS unused;
  FTSENT* current;
};

FTSENT* MakeEntry(FTSENT* parent, const char* name, short level) {
  const size_t size = std::strlen(name);
  auto* entry = static_cast<FTSENT*>(std::calloc(1, sizeof(FTSENT) + size));
  entry->fts_statp = static_cast<struct stat*>(std::calloc(1, sizeof(struct stat)));
  entry->fts_parent = parent;
  entry->fts_level = level;
  entry->fts_namelen = size;
  std::memcpy(reinterpret_cast<char*>(entry) + offsetof(FTSENT, fts_name), name, size + 1);
  return entry;
}

void LeaveEntriesBelow(ReplayedTree& tree, int level) {
  while (tree.current != nullptr && tree.current->fts_level > level) {
    FTSENT* parent = tree.current->fts_parent;
    std::free(tree.current->fts_statp);
    std::free(tree.current);
    tree.current = parent;
  }
}

// A folder is visited twice as the same entry, in which the program may keep something.
FTSENT* Revisit(ReplayedTree& tree, const char* name, short level) {
  LeaveEntriesBelow(tree, level);
  if (tree.current->fts_level == level && std::strcmp(tree.current->fts_name, name) == 0) return tree.current;
  LeaveEntriesBelow(tree, level - 1);
  return tree.current = MakeEntry(tree.current, name, level);
}

}  // namespace

JB_WRAP(int, nftw, kPlain, const char* root, Visitor visit, int descriptors, int flags) {
  Call call(hook_nftw, JB_CALLER);
  if (!call) return JB_REAL(nftw)(root, visit, descriptors, flags);
  return Walk(call.Text(root).Number(flags), visit,
              [&] { return JB_REAL(nftw)(root, LogAndVisit, descriptors, flags); });
}
JB_ALIAS(nftw64, nftw);

JB_WRAP(int, ftw, kPlain, const char* root, void* visit, int descriptors) {
  Call call(hook_ftw, JB_CALLER);
  if (!call) return JB_REAL(ftw)(root, visit, descriptors);
  return Walk(call.Text(root), reinterpret_cast<Visitor>(visit), [&] {
    return JB_REAL(ftw)(root, reinterpret_cast<void*>(LogAndVisitWithoutPosition), descriptors);
  });
}
JB_ALIAS(ftw64, ftw);

JB_WRAP(FTS*, fts_open, kPlain, char* const* roots, int options, void* order) {
  Call call(hook_fts_open, JB_CALLER);
  if (!call) return JB_REAL(fts_open)(roots, options, order);
  FTS* tree = nullptr;
  const auto open = [&] { return (tree = JB_REAL(fts_open)(roots, options, order)) != nullptr; };
  if (call.Text(roots[0]).Number(options).Run(open) == 0 || !Replaying()) return tree;
  auto* replayed = static_cast<ReplayedTree*>(Allocate(sizeof(ReplayedTree)));
  replayed->unused.fts_options = options;
  replayed->current = MakeEntry(nullptr, "", FTS_ROOTPARENTLEVEL);
  return &replayed->unused;
}
JB_ALIAS(fts64_open, fts_open);

JB_WRAP(FTSENT*, fts_read, kPlain, FTS* tree) {
  Call call(hook_fts_read, JB_CALLER);
  if (!call) return JB_REAL(fts_read)(tree);
  FTSENT* entry = nullptr;
  const long level =
      call.Run([&] { return (entry = JB_REAL(fts_read)(tree)) != nullptr ? entry->fts_level : -1; });
  if (level < 0) return nullptr;
  const char* name = call.String(Replaying() ? nullptr : entry->fts_name);
  call.Require(name != nullptr && level < SHRT_MAX);
  if (Replaying()) entry = Revisit(*reinterpret_cast<ReplayedTree*>(tree), name, static_cast<short>(level));
  entry->fts_path = call.String(entry->fts_path);
  entry->fts_accpath = call.String(entry->fts_accpath);
  call.Value(entry->fts_pathlen);
  call.Value(entry->fts_info);
  call.Value(entry->fts_errno);
  if ((tree->fts_options & FTS_NOSTAT) == 0) TransferStat(call, *entry->fts_statp);
  return entry;
}
JB_ALIAS(fts64_read, fts_read);

JB_WRAP(int, fts_close, kPlain, FTS* tree) {
  Call call(hook_fts_close, JB_CALLER);
  if (!call) return JB_REAL(fts_close)(tree);
  if (Replaying()) LeaveEntriesBelow(*reinterpret_cast<ReplayedTree*>(tree), INT_MIN);
  return call.Run([&] { return JB_REAL(fts_close)(tree); });
}
JB_ALIAS(fts64_close, fts_close);

JB_ROW(fts_set, kPlain, kInt, Ignored, Ignored, Int);
JB_ALIAS(fts64_set, fts_set);
JB_REFUSE(fts_children);
JB_ALIAS(fts64_children, fts_children);

}  // namespace jankbox::shim
