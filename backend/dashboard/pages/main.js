// Shows the page that the URL names, or the login in its place.

import {ApiError, currentSession, logIn, logOut} from "./api.js";
import {bundlePage, bundlesPage} from "./bundles.js";
import {comparePage} from "./compare.js";
import {empty, notice, sentenceOf} from "./components.js";
import {devicePage, devicesPage} from "./devices.js";
import {byId, div, el} from "./dom.js";
import {counted} from "./format.js";
import {groupPage, groupsPage} from "./groups.js";
import {forgetNames, loadNames, nameCount} from "./names.js";
import {overviewPage} from "./overview.js";
import {reportsPage} from "./reports.js";
import {storagePage} from "./storage.js";
import {navigate, otherPage, unknownParams} from "./urls.js";

/**
 * Each page's path, section and function. ../page_routes.cc has the same paths.
 * @type {[string, string, (...parts: string[]) => Promise<View>][]}
 */
const PAGES = [
  ["/", "Overview", overviewPage],
  ["/groups", "Groups", groupsPage],
  ["/groups/*", "Groups", groupPage],
  ["/compare", "Compare", comparePage],
  ["/storage", "Storage", storagePage],
  ["/reports", "Reports", reportsPage],
  ["/bundles", "Bundles", bundlesPage],
  ["/devices/*/bundles/*", "Bundles", bundlePage],
  ["/devices", "Devices", devicesPage],
  ["/devices/*", "Devices", devicePage],
];

const main = byId("page");
let latestRender = 0;
let shownPath = location.pathname;

function pageOfUrl() {
  for (const [path, section, make] of PAGES) {
    const match = location.pathname.match(`^${path.replace(/\*/g, "([^/]+)")}/?$`);
    if (match) return {section, make: async () => make(...match.slice(1).map(decodeURIComponent))};
  }
  return {section: "", make: () => Promise.reject(new ApiError(404, "there is no such page"))};
}

/** @param {string} current */
function drawHeader(current) {
  const sections = PAGES.filter(([path]) => !path.includes("*"));
  byId("sections").replaceChildren(...sections.map(([path, section]) => el("a", {
    href: otherPage(path), "aria-current": section === current && "page",
  }, section)));
  byId("load-names").hidden = nameCount() > 0;
  byId("forget-names").hidden = nameCount() === 0;
  byId("forget-names").textContent = `Forget ${counted(nameCount(), "name")}`;
}

/** @param {boolean} asking */
function askForLogin(asking) {
  byId("login").hidden = !asking;
  byId("dashboard").hidden = asking;
  if (!asking) return;
  main.replaceChildren();
  document.title = "Log in · jankbox";
  byId("token").focus();
}

/**
 * @param {unknown} error
 * @returns {View | null} Null if the user must log in.
 */
function failureView(error) {
  if (!(error instanceof ApiError)) console.error(error);
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 401) return null;
  const title = status === 404 ? "Not found" : "This page cannot be shown";
  return {title, content: [empty(title, sentenceOf(error))]};
}

/** @param {View} view */
function draw({title, content}) {
  const focused = document.activeElement ? document.activeElement.id : "";
  document.title = `${title} · jankbox`;
  const ignored = unknownParams().map((name) => notice(`There is no filter "${name}", so it is ignored.`));
  main.replaceChildren(div("content", ...ignored, ...content));
  const stayed = shownPath === location.pathname;
  shownPath = location.pathname;
  if (!stayed) scrollTo(0, 0);
  // Someone who changes a filter or turns a page by keyboard goes on from the same control.
  const again = stayed && focused && document.getElementById(focused);
  (again || main).focus({preventScroll: true});
  const list = again && again.closest(".pager") && (again.closest(".card") || main);
  if (list) list.scrollIntoView();
}

async function show() {
  const render = ++latestRender;
  main.setAttribute("aria-busy", "true");
  const {section, make} = pageOfUrl();
  const view = await currentSession().then(make).catch(failureView);
  if (render !== latestRender) return;
  askForLogin(!view);
  byId("problem").textContent = "";
  drawHeader(section);
  if (view) draw(view);
  main.setAttribute("aria-busy", "false");
}

/** @param {MouseEvent} event */
function followLink(event) {
  const anchor = event.target instanceof Element && event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const href = anchor.getAttribute("href") || "";
  if (!href || anchor.hasAttribute("download")) return;
  event.preventDefault();
  if (href === "#page") main.focus();
  else navigate(href);
}

/** @param {Event} event */
async function submitLogin(event) {
  event.preventDefault();
  const input = /** @type {HTMLInputElement} */ (byId("token"));
  try {
    await logIn(input.value.trim());
    input.value = byId("login-problem").textContent = "";
    await show();
  } catch (error) {
    byId("login-problem").textContent = sentenceOf(error).replace(/^Send a token.*/,
      "This server did not issue that token.");
    input.select();
  }
}

async function leave() {
  forgetNames();
  try {
    await logOut();
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) {
      byId("problem").textContent = `You are still logged in. ${sentenceOf(error)}`;
      return;
    }
  }
  location.reload();
}

async function takeNamesFile() {
  const input = /** @type {HTMLInputElement} */ (byId("names-file"));
  const file = input.files && input.files[0];
  if (!file) return;
  try {
    await loadNames(file);
    await show();
  } catch (error) {
    byId("problem").textContent = `Cannot use ${file.name}. ${sentenceOf(error)}`;
  }
  input.value = "";
}

addEventListener("popstate", show);
addEventListener("click", followLink);
byId("login").addEventListener("submit", submitLogin);
byId("logout").addEventListener("click", leave);
byId("load-names").addEventListener("click", () => byId("names-file").click());
byId("names-file").addEventListener("change", takeNamesFile);
byId("forget-names").addEventListener("click", () => {
  forgetNames();
  show();
});
show();
