#include "backend/catalog/tables/sessions.h"

#include "base/random.h"

namespace jankbox::backend {

const char* const kSessionTables = R"(
  CREATE TABLE sessions (
    secret_hash TEXT PRIMARY KEY,
    token TEXT NOT NULL REFERENCES tokens (id) ON DELETE CASCADE,
    expires_ns BIGINT NOT NULL);
  CREATE INDEX sessions_by_token ON sessions (token))";

Result<std::string> OpenSession(Catalog& catalog, const std::string& token_id, Nanos now) {
  std::string secret = RandomHex(64);
  JB_TRY(catalog.Transact([&]() -> Status {
    JB_TRY(catalog.Change("DELETE FROM sessions WHERE expires_ns <= ?", {now}));
    return catalog.Change("INSERT INTO sessions (secret_hash, token, expires_ns) VALUES (?, ?, ?)",
                          {SecretHash(secret), token_id, now + kSessionLifetime});
  }));
  return secret;
}

Result<std::optional<Token>> FindTokenOfSession(Catalog& catalog, std::string_view secret, Nanos now) {
  const std::optional<std::string> token_id =
      JB_TRY(catalog.SelectOne("SELECT token FROM sessions WHERE secret_hash = ? AND expires_ns > ?",
                               {SecretHash(secret), now}, [](const SqlRow& row) { return row.Text(0); }));
  if (!token_id) return std::optional<Token>();
  return FindToken(catalog, *token_id);
}

Status CloseSession(Catalog& catalog, std::string_view secret) {
  return catalog.Change("DELETE FROM sessions WHERE secret_hash = ?", {SecretHash(secret)});
}

}  // namespace jankbox::backend
