#include "report/output_file.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "config/command_line.h"

namespace jankbox::report {

bool AreOneFile(const std::string& first_path, const std::string& second_path) {
  struct stat first {};
  struct stat second {};
  return stat(first_path.c_str(), &first) == 0 && stat(second_path.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Status WriteOutputFile(const std::string& path, std::string_view bytes, mode_t mode) {
  if (path == "-") return config::Print(bytes);
  struct stat status {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (path.empty() || path.ends_with('/') || S_ISDIR(status.st_mode)) {
    return Fail("{} is a folder; give the name of a file in it", Quoted(path));
  }
  if (exists && !S_ISREG(status.st_mode)) {
    const Status written = WriteAll(JB_TRY(OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, mode)).get(), bytes);
    return written ? written : written.error().In(Printable(path));
  }
  JB_TRY(MakeFolders(ParentFolder(path)));
  return WriteFileDurably(path, bytes, mode);
}

}  // namespace jankbox::report
