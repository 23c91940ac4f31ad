// Patches without a command: made from two snapshots, or forged.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <random>
#include <string>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/memory_file.h"
#include "replay/ship/apply.h"
#include "replay/ship/journal.h"
#include "replay/ship/metadata.h"
#include "replay/ship/patch_file.h"
#include "replay/ship/snapshot.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::ship {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::map<std::string, std::string> Listing(const std::string& folder) {
  std::map<std::string, std::string> listing;
  for (const fs::directory_entry& found : fs::recursive_directory_iterator(folder)) {
    const std::string content = found.is_symlink()     ? "link " + ReadLink(found.path())
                                : found.is_directory() ? "folder"
                                                       : "file " + Must(ReadFile(found.path()));
    listing[found.path().string().substr(folder.size())] =
        Format("{:o} {}", static_cast<int>(found.symlink_status().permissions()), content);
  }
  return listing;
}

Item FileOf(const std::string& content) { return {Item::kFile, 0644, content.size(), Sha256::Of(content)}; }
Entry NewFile() { return {.after = FileOf("planted"), .source = Entry::kPatch}; }
Entry NewLink(const std::string& target) {
  return {.after = {.kind = Item::kLink, .content = target}, .source = Entry::kNone};
}

class ShipTest : public ::testing::Test {
 protected:
  ShipTest() {
    dir_.Write("replica/kept", "kept");
    dir_.Write("outside/secret", "secret");
  }

  static std::string BytesOf(const Manifest& manifest, const ResultReader& read_result) {
    const PatchFile patch = *Must(WritePatch(manifest, "", read_result));
    return std::string(Must(Mapping::ReadWholeFile(patch.file.get())).bytes());
  }

  static std::string Forge(const Manifest& manifest) {
    return BytesOf(manifest,
                   [](const std::string&, const Item&, const ByteSink& sink) { return sink("planted"); });
  }

  Result<ApplyResult> ApplyBytes(const std::string& bytes, const std::string& replica = "replica") const {
    return Apply({.patch_path = patches_.Write("patch", bytes), .replica = dir_ / replica});
  }

  // The error. Nothing may have changed, in the replica or beside it.
  std::string Refusal(const std::string& bytes) const {
    const auto before = Listing(dir_.path());
    std::string error = ErrorOf(ApplyBytes(bytes));
    EXPECT_EQ(Listing(dir_.path()), before);
    return error;
  }

  TempDir dir_;
  TempDir patches_;
};

TEST_F(ShipTest, AForgedPatchAppliesIfItIsHarmless) {
  Must(ApplyBytes(Forge({{{"new", NewFile()}}})));
  EXPECT_EQ(Must(ReadFile(dir_ / "replica/new")), "planted");
}

TEST_F(ShipTest, RefusesPathsOutside) {
  for (const std::string& path :
       {std::string("../outside/new"), std::string("a/../../new"), dir_ / "outside/new"})
    EXPECT_THAT(Refusal(Forge({{{path, NewFile()}}})), HasSubstr("outside the replica")) << path;
}

TEST_F(ShipTest, RefusesMalformedPaths) {
  for (const std::string& path :
       std::vector<std::string>{"", ".", "a//b", "a/", {"a\0b", 3}, std::string(256, 'a')})
    EXPECT_THAT(Refusal(Forge({{{path, NewFile()}}})), HasSubstr("malformed")) << path;
  EXPECT_THAT(Refusal(Forge({{{".jankbox-ship/journal", NewFile()}}})), HasSubstr("apply's own folder"));
}

TEST_F(ShipTest, NeverWritesThroughALinkOfItsOwn) {
  EXPECT_THAT(Refusal(Forge({{{"door", NewLink("../outside")}, {"door/new", NewFile()}}})),
              HasSubstr("outside the replica"));
  EXPECT_THAT(Refusal(Forge({{{"door", NewLink("..")}, {"door/outside/new", NewFile()}}})),
              HasSubstr("is missing"));
}

TEST_F(ShipTest, NeverFollowsALinkInTheReplica) {
  fs::create_directory_symlink("..", dir_ / "replica/up");
  fs::create_symlink("../outside/secret", dir_ / "replica/file");
  const Entry overwrite{.before = FileOf("secret"), .after = FileOf("planted"), .source = Entry::kPatch};
  const Entry copy{.after = FileOf("secret"), .source = Entry::kBase, .from = "up/outside/secret"};
  EXPECT_THAT(Refusal(Forge({{{"up/new", NewFile()}}})), HasSubstr("outside the replica"));
  EXPECT_THAT(Refusal(Forge({{{"up/outside/secret", overwrite}}})), HasSubstr("outside the replica"));
  EXPECT_THAT(Refusal(Forge({{{"file", overwrite}}})), HasSubstr("is a symbolic link"));
  EXPECT_THAT(Refusal(Forge({{{"copy", copy}, {"up/outside/secret", {.before = FileOf("secret")}}}})),
              HasSubstr("outside the replica"));
}

TEST_F(ShipTest, NeverTakesALinkForItsWorkFolder) {
  fs::create_directory_symlink("../outside", dir_ / "replica/.jankbox-ship");
  EXPECT_THAT(Refusal(Forge({{{"new", NewFile()}}})), HasSubstr("keeps for itself"));
}

TEST_F(ShipTest, RefusesSetUserId) {
  Entry entry = NewFile();
  entry.after.mode = 04755;
  EXPECT_THAT(Refusal(Forge({{{"new", entry}}})), HasSubstr("malformed"));
}

TEST_F(ShipTest, RefusesAttributesThatGivePrivilege) {
  const auto setting = [](const std::string& name) {
    Entry entry = NewFile();
    entry.metadata_change = EncodeChange({.attributes = {{name, "value"}}});
    return Forge({{{"new", entry}}});
  };
  for (const char* name : {"security.capability", "security.selinux", "trusted.overlay.opaque"})
    EXPECT_THAT(Refusal(setting(name)), HasSubstr("malformed")) << name;
  EXPECT_EQ(setting("user.note").substr(0, kPatchMagic.size()), "JBPATCH\2");
}

TEST_F(ShipTest, RefusesAJournalWithAttributesThatGivePrivilege) {
  const Step step{Step::kSetFolderMode, "folder", 0700, Metadata{.attributes = {{"trusted.note", "value"}}}};
  dir_.Write("replica/.jankbox-ship/journal", wire::Encode(std::vector{step}));
  EXPECT_THAT(Refusal(Forge({{{"new", NewFile()}}})), HasSubstr("a step is malformed"));
}

TEST_F(ShipTest, RefusesContentThatIsNotAsListed) {
  const Entry wrong{.after = FileOf("Planted"), .source = Entry::kPatch};
  EXPECT_THAT(Refusal(Forge({{{"first", NewFile()}, {"second", wrong}}})), HasSubstr("wrong SHA-256"));
  for (const Entry::Source source : {Entry::kBase, Entry::kEarlier, Entry::kReplay}) {
    EXPECT_THAT(Refusal(Forge({{{"new", {.after = FileOf("x"), .source = source, .from = "new"}}}})),
                HasSubstr("has no content"));
  }
}

TEST_F(ShipTest, RefusesEveryFlippedByteAndEveryCut) {
  const std::string whole = Forge({{{"new", NewFile()}}});
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    EXPECT_THAT(Refusal(flipped), HasSubstr(at < 7 ? "not a patch" : "damaged")) << at;
    EXPECT_THAT(Refusal(whole.substr(0, at)), HasSubstr(at == 0 ? "empty" : "cut short")) << at;
  }
}

// A patch whose zstd frame has `start` in a raw block, and then 128 KiB of zeros in each four bytes.
std::string Bomb(const std::string& start, size_t blocks) {
  std::string bytes = std::string(kPatchMagic).append("\x28\xB5\x2F\xFD\0\x38", 6);
  const auto add_header = [&](uint32_t header) { bytes.append(reinterpret_cast<const char*>(&header), 3); };
  add_header(start.size() << 3);
  bytes += start;
  for (size_t block = 1; block <= blocks; ++block) {
    add_header((128 << 10) << 3 | 2 | (block == blocks ? 1 : 0));
    bytes += '\0';
  }
  return bytes + Sha256::Of(bytes);
}

std::string SizeField(uint64_t size) { return {reinterpret_cast<const char*>(&size), sizeof size}; }

TEST_F(ShipTest, RefusesBombsWithoutUnpackingThem) {
  constexpr size_t kBlocks = 80'000;  // 10 GB.
  const auto start_of = [](const Manifest& manifest) {
    return SizeField(EncodeManifest(manifest).size()) + EncodeManifest(manifest);
  };
  Entry huge = NewFile();
  huge.after.size = kBlocks * 128 * kKiB;
  EXPECT_THAT(Refusal(Bomb(SizeField(10 * kGiB), kBlocks)), HasSubstr("manifest is larger"));
  EXPECT_THAT(Refusal(Bomb(start_of({}) + SizeField(kGiB), kBlocks)), HasSubstr("log is larger"));
  EXPECT_THAT(Refusal(Bomb(start_of({{{"new", huge}}}) + SizeField(0), kBlocks)), HasSubstr("--max-size"));
  EXPECT_THAT(Refusal(Bomb(start_of({{{"new", NewFile()}}}) + SizeField(0) + "planted", kBlocks)),
              HasSubstr("holds more"));
}

TEST_F(ShipTest, ASnapshotTrustsOnlyAFileThatHadSettled) {
  const Tree tree = Must(Tree::Lock(dir_ / "replica"));
  Snapshot earlier = Must(TakeSnapshot(tree));
  Node& node = earlier.nodes.at("kept");
  node.item.content = "not read again";
  const auto hash_now = [&] { return Must(TakeSnapshot(tree, earlier)).nodes.at("kept").item.content; };
  earlier.wall_time = (node.status.st_ctim.tv_sec + 1) * kSecond;
  EXPECT_EQ(hash_now(), Sha256::Of("kept"));
  earlier.wall_time += kMinute;
  EXPECT_EQ(hash_now(), "not read again");
  --node.status.st_ctim.tv_sec;
  EXPECT_EQ(hash_now(), Sha256::Of("kept"));
}

// Few names, so that paths change their kind and contents move between them.
void Stir(const std::string& folder, std::mt19937& chance, int times) {
  for (; times > 0; --times) {
    std::string path = folder;
    do {
      path += std::array{"/a", "/a-", "/b"}[chance() % 3];
    } while (fs::is_directory(fs::symlink_status(path)) && chance() % 4 != 0);
    const uint32_t action = chance() % 8;
    if (action == 0 && fs::exists(path) && !fs::is_symlink(path)) {
      fs::permissions(path, static_cast<fs::perms>(0700 | chance() % 0100));
      continue;
    }
    fs::remove_all(path);
    if (action == 2) fs::create_symlink(chance() % 2 == 0 ? "nowhere" : "../nowhere", path);
    if (action == 3 || action == 4) fs::create_directory(path);
    if (action >= 5) {
      const std::string content(chance() % 3 * 200, static_cast<char>(chance() % 2));
      ASSERT_TRUE(WriteAll(Must(OpenFile(path, O_WRONLY | O_CREAT, 0644)).get(), content));
    }
  }
}

TEST_F(ShipTest, AReplicaFollowsRandomChanges) {
  std::mt19937 chance(1);
  fs::create_directory(dir_ / "original");
  const Tree tree = Must(Tree::Lock(dir_ / "original"));
  std::map<Entry::Source, int> sources;
  for (int round = 0; round < 40; ++round) {
    const Snapshot before = Must(TakeSnapshot(tree));
    Stir(tree.path(), chance, 12);
    const Manifest manifest = FindChanges(before, Must(TakeSnapshot(tree, before))).manifest;
    for (const auto& [path, entry] : manifest.entries) ++sources[entry.source];
    const auto read = [&](const std::string& path, const Item& item, const ByteSink& sink) {
      return tree.Read(path, item, sink);
    };
    Must(ApplyBytes(BytesOf(manifest, read), "follower"));
    ASSERT_EQ(Listing(dir_ / "follower"), Listing(tree.path())) << "round " << round;
  }
  for (const Entry::Source source : {Entry::kNone, Entry::kPatch, Entry::kBase, Entry::kEarlier})
    EXPECT_GT(sources[source], 0) << int{source};
}

}  // namespace
}  // namespace jankbox::ship
