#include "bundle/streams/io_rows.h"

#include "bundle/streams/record_words.h"

namespace jankbox::bundle {
namespace {

void WriteLatencyCell(StreamWriter& stream, Nanos latency) {
  latency == events::kUnknownLatency ? stream.Empty() : stream.Milliseconds(latency);
}

void WriteTaskCells(StreamWriter& stream, const RowTask& task) {
  stream.Number(IfKnown(task.pid)).Number(IfKnown(task.tid)).Text(task.name);
}

// From operation to flags, which ds and ds_pending share.
void WriteRequestCells(StreamWriter& stream, const events::Request& request, const RowTask& submitter) {
  constexpr uint64_t kBytesPerSector = 512;
  WriteTaskCells(stream.Word(OperationWord(request.operation)), submitter);
  WriteLatencyCell(stream.Number(request.sector).Number(request.sectors * kBytesPerSector), request.latency);
  stream.Device(events::DeviceMajor(request.device), events::DeviceMinor(request.device));
  stream.Word(FlagWords(request.flags));
}

}  // namespace

void WriteDsRow(StreamWriter& ds, const events::Request& request, const RowTask& submitter,
                uint64_t request_id, Nanos mono) {
  WriteRequestCells(ds.WallTime(mono), request, submitter);
  WriteLatencyCell(ds.Number(request.cpu).Number(IfKnown(submitter.ppid)), request.queue_latency);
  ds.Empty(2).Number(request_id).EndRow(mono);
}

void WriteDsPendingRow(StreamWriter& pending, const events::Request& request, const RowTask& submitter,
                       Nanos mono) {
  WriteRequestCells(pending, request, submitter);
  WriteLatencyCell(pending.Number(IfKnown(submitter.ppid)), request.queue_latency);
  pending.EndRow(mono);
}

void WriteFsRow(StreamWriter& fs, const events::FileAccess& access, const RowTask& caller,
                std::string_view path, Nanos mono) {
  const bool moves_data = access.operation <= events::FileOperation::kWrite;
  const bool ended = access.duration != events::kUnknownLatency;
  WriteTaskCells(fs.WallTime(mono).Word(FileOperationWord(access.operation)), caller);
  fs.Text(path);
  moves_data ? fs.Number(access.size).Number(access.offset) : fs.Empty(2);
  moves_data&& ended&& access.result >= 0 ? fs.Number(access.result) : fs.Empty();
  fs.Number(access.inode);
  access.device == 0 ? fs.Empty()
                     : fs.Device(events::DeviceMajor(access.device), events::DeviceMinor(access.device));
  fs.Word(access.direct ? "O_DIRECT" : "");
  ended ? fs.Number(access.duration).Number(access.result) : fs.Empty(2);
  ended&& access.result < 0 ? fs.Number(-int64_t{access.result}) : fs.Empty();
  fs.Empty(4).Number(IfKnown(caller.ppid)).Empty().Word(FilesystemWord(access.filesystem)).EndRow(mono);
}

void WriteProcessRow(StreamWriter& process, const events::ProcessSample& sample, std::string_view name,
                     std::string_view command_line, Nanos mono_to_boot_offset, Nanos mono) {
  process.WallTime(mono).Number(sample.pid).Text(name).Text(command_line);
  process.Number(sample.virtual_kib).Number(sample.resident_kib);
  IfPlausible(sample.started_after_boot) ? process.WallTime(sample.started_after_boot - mono_to_boot_offset)
                                         : process.Empty();
  for (const uint32_t load : {sample.load_5s, sample.load_2m, sample.load_1h}) {
    load == events::kUnknownLoad ? process.Empty() : process.Decimal(load, 2);
  }
  process.Word(StatusWord(sample.state)).EndRow(mono);
}

}  // namespace jankbox::bundle
