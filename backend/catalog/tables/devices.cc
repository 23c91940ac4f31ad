#include "backend/catalog/tables/devices.h"

#include "base/text.h"

namespace jankbox::backend {

const char* const kDeviceTables = R"(
  CREATE TABLE devices (
    id TEXT PRIMARY KEY REFERENCES tokens (id),
    enrolled_by TEXT NOT NULL REFERENCES tokens (id),
    enrolled_ns BIGINT NOT NULL);
  CREATE INDEX devices_by_enrolment ON devices (enrolled_by, id);
  CREATE TABLE device_labels (
    device TEXT NOT NULL REFERENCES devices (id) ON DELETE CASCADE,
    label TEXT NOT NULL,
    PRIMARY KEY (device, label));
  CREATE INDEX device_labels_by_label ON device_labels (label, device))";

namespace {

constexpr size_t kMaxLabelLength = 64;

// `clauses` is the end of a query on the table devices.
Result<std::vector<Device>> SelectDevices(Catalog& catalog, std::string_view clauses,
                                          const SqlValues& values) {
  std::vector<Device> devices;
  JB_TRY(catalog.ForEach(Format("SELECT d.id, d.enrolled_by, d.enrolled_ns, t.revoked_ns, l.label "
                                "FROM (SELECT * FROM devices {}) AS d JOIN tokens AS t ON t.id = d.id "
                                "LEFT JOIN device_labels AS l ON l.device = d.id ORDER BY d.id, l.label",
                                clauses),
                         values, [&](const SqlRow& row) {
                           if (devices.empty() || devices.back().id != row.Text(0)) {
                             devices.push_back({row.Text(0), row.Text(1), row.Int(2), row.OptionalInt(3)});
                           }
                           if (!row.IsNull(4)) devices.back().labels.push_back(row.Text(4));
                         }));
  return devices;
}

}  // namespace

Result<std::string> ParseLabel(std::string_view text) {
  std::string label = Lowercase(Trim(text));
  if (label.empty() || label.size() > kMaxLabelLength ||
      label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._:=-") != std::string::npos) {
    return FailUsage("{} cannot be a label; use 1 to {} letters, digits and ._:=-, as in lab-2", Quoted(text),
                     kMaxLabelLength);
  }
  return label;
}

Result<IssuedToken> EnrolDevice(Catalog& catalog, const Token& enrolment, Nanos now) {
  IssuedToken issued;
  JB_TRY(catalog.Transact([&]() -> Status {
    issued = JB_TRY(IssueToken(catalog, {.role = Role::kDevice, .created = now}));
    JB_TRY(catalog.Change("INSERT INTO devices (id, enrolled_by, enrolled_ns) VALUES (?, ?, ?)",
                          {issued.id, enrolment.id, now}));
    for (const std::string& label : enrolment.labels) JB_TRY(AddLabel(catalog, issued.id, label));
    return {};
  }));
  return issued;
}

Result<std::optional<Device>> FindDevice(Catalog& catalog, const std::string& id) {
  std::vector<Device> found = JB_TRY(SelectDevices(catalog, "WHERE id = ?", {id}));
  return found.empty() ? std::optional<Device>() : std::move(found.front());
}

Result<std::vector<Device>> ListDevices(Catalog& catalog, const DeviceFilter& filter) {
  SqlFilter sql;
  sql.Add("id > ?", filter.after);
  sql.AddUnlessEmpty("id IN (SELECT device FROM device_labels WHERE label = ?)", filter.label);
  sql.AddUnlessEmpty("enrolled_by = ?", filter.enrolled_by);
  sql.values.emplace_back(filter.limit);
  return SelectDevices(catalog, sql.where + " ORDER BY id LIMIT ?", sql.values);
}

Result<bool> AddLabel(Catalog& catalog, const std::string& device, const std::string& label) {
  return JB_TRY(catalog.Run("INSERT INTO device_labels (device, label) VALUES (?, ?) ON CONFLICT DO NOTHING",
                            {device, label})) > 0;
}

Result<bool> RemoveLabel(Catalog& catalog, const std::string& device, const std::string& label) {
  return JB_TRY(catalog.Run("DELETE FROM device_labels WHERE device = ? AND label = ?", {device, label})) > 0;
}

Result<int64_t> RevokeDevicesEnrolledBy(Catalog& catalog, const std::string& token, Nanos now) {
  return catalog.Run(
      "UPDATE tokens SET revoked_ns = ? WHERE revoked_ns IS NULL "
      "AND id IN (SELECT id FROM devices WHERE enrolled_by = ?)",
      {now, token});
}

Status RemoveDevice(Catalog& catalog, const std::string& id) {
  return catalog.Transact([&]() -> Status {
    JB_TRY(catalog.Change("DELETE FROM devices WHERE id = ?", {id}));
    return catalog.Change("DELETE FROM tokens WHERE id = ? AND role = 'device' AND revoked_ns IS NULL", {id});
  });
}

}  // namespace jankbox::backend
