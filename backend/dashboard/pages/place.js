// The URL is the whole state of a page.

import {withQuery} from "./api.js";

/** Those that choose a part of the fleet, and follow the reader from page to page. */
export const FLEET_FILTERS = ["build", "model", "app", "cause", "since", "until"];

/**
 * The parameters of this page's URL that have those names.
 * @param {string[]} names
 * @returns {Record<string, string>}
 */
export function chosen(names) {
  return Object.fromEntries([...new URLSearchParams(location.search)].filter(
    ([name, value]) => value && names.includes(name)));
}

/** For a list that the server sends whole. */
export function chosenOffset() {
  return Math.max(parseInt(chosen(["offset"]).offset, 10) || 0, 0);
}

/**
 * This page with some parameters changed, and at the start of its list unless `offset` is one of them.
 * @param {Query} changes
 */
export function here(changes) {
  const query = Object.fromEntries(new URLSearchParams(location.search));
  return withQuery(location.pathname, {...query, offset: null, ...changes});
}

/**
 * Another page, for the same part of the fleet.
 * @param {string} path
 * @param {Query} changes
 */
export function there(path, changes = {}) {
  return withQuery(path, {...chosen(FLEET_FILTERS), ...changes});
}

/** @param {string} url */
export function go(url) {
  if (url !== location.pathname + location.search) history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {string} key */
export function groupPath(key) {
  return `/groups/${encodeURIComponent(key)}`;
}

/** @param {string} device */
export function devicePath(device) {
  return `/devices/${encodeURIComponent(device)}`;
}

/**
 * @param {string} device
 * @param {string} id
 */
export function bundlePath(device, id) {
  return `${devicePath(device)}/bundles/${encodeURIComponent(id)}`;
}
