// The only module that talks to the server.

export class ApiError extends Error {
  /**
   * @param {number} status Zero if the server did not answer.
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** @type {Session | null} */
let session = null;
/** @type {Map<string, Promise<unknown>>} */
const pending = new Map();

/**
 * `path` with a query string. Empty values are left out.
 * @param {string} path
 * @param {Query} query
 */
export function withQuery(path, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) parameters.set(name, String(value));
  }
  return String(parameters) ? `${path}?${parameters}` : path;
}

/**
 * @param {string} path Under /api/v1.
 * @param {RequestInit} options
 */
async function send(path, options = {}) {
  const response = await fetch(`/api/v1${path}`, options).catch(() => {
    throw new ApiError(0, "the server does not answer; check that it is running");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(response.status, body.error || `the server answered ${response.status}`);
}

/**
 * Fetches JSON. Concurrent calls for the same URL share one request.
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
export function get(path, query = {}) {
  const url = withQuery(path, query);
  const answer = pending.get(url) ||
    send(url).then((response) => response.json()).finally(() => pending.delete(url));
  pending.set(url, answer);
  return answer;
}

/** @returns {Promise<Session>} */
export function currentSession() {
  return session ? Promise.resolve(session) : get("/session").then((found) => (session = found));
}

/** @param {string} token */
export async function logIn(token) {
  if (!/^\w+$/.test(token)) throw new ApiError(401, "that is not a token; they start with jbv_ or jba_");
  const response = await send("/session", {method: "POST", headers: {Authorization: `Bearer ${token}`}});
  session = await response.json();
}

export async function logOut() {
  // Another tab may have logged in anew since this one learnt its session.
  const {csrf_token: token} = await get("/session");
  await send("/session", {method: "DELETE", headers: {"X-CSRF-Token": token}});
}
