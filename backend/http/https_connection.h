// The state machine that serves one client's requests, one after another. It runs on the network thread. Only
// one wait or one piece of work is under way at a time, and its continuation owns the connection.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backend/http/http_wire.h"
#include "backend/http/https_server.h"
#include "backend/http/tls.h"

namespace jankbox::backend {

// An accepted socket, and the event loop around it. Every `then` runs later, on the network's thread.
class ClientSocket {
 public:
  using Task = std::function<void()>;

  virtual ~ClientSocket() = default;
  virtual int fd() = 0;
  // Waits until the socket is ready for `wanted`, `timeout` has passed, or Interrupt is called.
  virtual void Await(Io wanted, Nanos timeout, Task then) = 0;
  virtual void Interrupt() = 0;
  virtual void Yield(Task then) = 0;
  // Runs `work` on a worker thread.
  virtual void Offload(Task work, Task then) = 0;
  // Like Offload, but on a new thread, for work that may last long.
  virtual void Spawn(Task work, Task then) = 0;
  // An idle connection has no request under way, and may be closed to make room for another.
  virtual void SetIdle(bool idle) = 0;
};

class HttpsConnection : public std::enable_shared_from_this<HttpsConnection> {
 public:
  // A connection that is over the limit is only told that the server is full.
  HttpsConnection(const HttpsOptions& options, const TlsIdentity& identity,
                  std::unique_ptr<ClientSocket> socket, bool over_limit);

  void Start();
  // Stops waiting for the client, so the connection ends as soon as its current work is done.
  void RequestClose();

 private:
  using Step = void (HttpsConnection::*)();

  void Handshake();
  void AwaitRequest();
  void ReadHeader();
  void AfterWork();
  void ReadBody();
  void EndBrokenBody(Response reason);
  void Respond(Response response);
  void Write(std::string bytes, Step next);
  void Flush();
  void SendDownload();
  void AfterDownloadPiece();
  void RunUpgraded();
  void StartLinger();
  void Linger();

  ClientSocket::Task Then(Step next);
  // `work` may set response_ and sink_.
  void Work(std::function<void()> work, Step next);
  // With `refills`, each byte that moves adds to the budget, up to the idle timeout.
  void SetWaitBudget(Nanos budget, bool refills);
  // Schedules `step` to run again. Returns false if the connection has closed or the wait budget is used up.
  bool TryAgain(Io outcome, Step step);
  void CountDrop(const char* reason) const;

  const HttpsOptions& options_;
  const std::unique_ptr<ClientSocket> socket_;
  TlsSession tls_;
  const bool over_limit_;
  bool closing_ = false;

  // Only waiting for the client spends the budget, so a slow disk on the server is not held against the
  // client.
  Nanos wait_budget_ = 0;
  bool refills_ = false;
  uint64_t bytes_credited_ = 0;

  std::string input_;
  std::optional<RequestParser> parser_;
  bool expects_continue_ = false;
  std::unique_ptr<BodySink> sink_;
  std::string piece_;

  std::optional<Response> response_;
  bool keep_alive_ = false;
  std::string output_;
  std::string_view unsent_;
  Step after_output_ = nullptr;
  bundle::ByteSource download_;
  uint64_t download_left_ = 0;
  std::function<void(ByteLink&)> on_upgrade_;
  bool upgraded_ = false;
  Nanos linger_end_ = 0;
};

}  // namespace jankbox::backend
