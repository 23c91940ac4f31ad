#include "report/output_file.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/private_file.h"
#include "base/text.h"
#include "config/command_line.h"

namespace jankbox::report {

bool AreOneFile(const std::string& first_path, const std::string& second_path) {
  struct stat first {};
  struct stat second {};
  return stat(first_path.c_str(), &first) == 0 && stat(second_path.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Status WriteOutputFile(const std::string& path, std::string_view bytes, Readers readers) {
  if (path == "-") return config::Print(bytes);
  struct stat status {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (path.empty() || path.ends_with('/') || S_ISDIR(status.st_mode)) {
    return Fail("{} is a folder; give the name of a file in it", Quoted(path));
  }
  const bool is_private = readers == Readers::kOwner;
  if (exists && !S_ISREG(status.st_mode)) {
    const Fd file =
        JB_TRY(is_private ? CreatePrivateFile(path) : OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, 0644));
    const Status written = WriteAll(file.get(), bytes);
    return written ? written : written.error().In(Printable(path));
  }
  JB_TRY(MakeFolders(ParentFolder(path)));
  if (!is_private) return WriteFileDurably(path, bytes, 0644);
  DraftFile draft = JB_TRY(MakePrivateDraft(ParentFolder(path)));
  JB_TRY(draft.Append(bytes));
  return draft.Commit(path);
}

}  // namespace jankbox::report
