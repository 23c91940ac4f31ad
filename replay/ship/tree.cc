#include "replay/ship/tree.h"

#include <sys/file.h>

#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

// O_NONBLOCK is needed because the file may have been replaced by a FIFO since its stat.
constexpr int kReadInPlace = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;

bool IsSameTime(const timespec& one, const timespec& other) {
  return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

Result<std::string> HashInPlace(int parent, const std::string& name, uint64_t size, const ByteSink& sink) {
  const Fd file(openat(parent, name.c_str(), kReadInPlace | O_CLOEXEC));
  if (!file) return FailErrno("cannot read");
  return CopyAndHash(SourceOf(file.get(), 0, size), sink);
}

}  // namespace

bool Node::IsUnchanged(const struct stat& now) const {
  return status.st_dev == now.st_dev && status.st_ino == now.st_ino && status.st_size == now.st_size &&
         IsSameTime(status.st_mtim, now.st_mtim) && IsSameTime(status.st_ctim, now.st_ctim);
}

Result<Node> ReadNodeAt(int parent, const std::string& name, const Node* known) {
  Node node;
  if (fstatat(parent, name.c_str(), &node.status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return node;
    return FailErrno("cannot look at it");
  }
  if (known != nullptr && known->item.kind == Item::kFile && known->IsUnchanged(node.status)) return *known;
  Item& item = node.item;
  if (S_ISDIR(node.status.st_mode)) {
    item.kind = Item::kFolder;
  } else if (S_ISLNK(node.status.st_mode)) {
    item.kind = Item::kLink;
    item.content = ReadLink(name, parent);
    if (item.content.empty()) return FailErrno("cannot read the link");
  } else if (S_ISREG(node.status.st_mode)) {
    item.kind = Item::kFile;
    item.size = node.status.st_size;
    item.content = JB_TRY(HashInPlace(parent, name, item.size, {}));
  } else {
    item.kind = Item::kSpecial;
    node.why_not_shippable = "it is a FIFO, a socket or a device";
  }
  item.mode = ShippableMode(item.kind, node.status.st_mode);
  if (item.has_metadata()) node.attributes = JB_TRY(ReadAttributes(parent, name));
  return node;
}

Result<Tree> Tree::Lock(const std::string& path) {
  Tree tree;
  tree.root_ = Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  char real[PATH_MAX];
  if (!tree.root_ || realpath(path.c_str(), real) == nullptr)
    return FailErrno("cannot open the folder {}", Printable(path));
  tree.path_ = real;
  if (flock(tree.fd(), LOCK_EX | LOCK_NB) == 0) return tree;
  if (errno == EWOULDBLOCK) Log("waiting for another pack or apply in {}", Printable(path));
  if (TEMP_FAILURE_RETRY(flock(tree.fd(), LOCK_EX)) != 0) return FailErrno("cannot lock {}", Printable(path));
  return tree;
}

Status Tree::Reopen() {
  struct stat named {};
  struct stat held {};
  const bool same = stat(path_.c_str(), &named) == 0 && fstat(fd(), &held) == 0 &&
                    named.st_dev == held.st_dev && named.st_ino == held.st_ino;
  if (!same) *this = JB_TRY(Lock(path_));
  return {};
}

void Tree::Unlock() const { flock(fd(), LOCK_UN); }

Result<Location> Tree::Locate(const std::string& path) const {
  Location location{Fd(), "."};
  int from = fd();
  for (const std::string_view part : Split(path, '/')) {
    Fd next(openat(from, location.name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return Location();
    if (!next) return FailErrno("cannot reach {}", Printable(path));
    location = {std::move(next), part.empty() ? "." : std::string(part)};
    from = location.parent.get();
  }
  return location;
}

Result<Node> Tree::ReadNode(const std::string& path, const Node* known) const {
  const Location location = JB_TRY(Locate(path));
  if (!location.parent) return Node();
  Result<Node> node = ReadNodeAt(location.parent.get(), location.name, known);
  if (!node) return node.error().In(Printable(path));
  return node;
}

Status Tree::Read(const std::string& path, const Item& expected, const ByteSink& sink) const {
  const Location location = JB_TRY(Locate(path));
  const Result<std::string> hash = HashInPlace(location.parent.get(), location.name, expected.size, sink);
  if (!hash && location.parent) return hash.error().In(Printable(path));
  if (hash && *hash == expected.content) return {};
  return Fail("{} changed while it was being read; stop what else writes in {}", Printable(path),
              Printable(path_));
}

}  // namespace jankbox::ship
