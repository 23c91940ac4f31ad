// The bar of filters above a page. A change goes into the URL, and the page is drawn from that.

import {get} from "./api.js";
import {el, link} from "./dom.js";
import {asWords} from "./format.js";
import {navigate, thisPage, urlParams} from "./urls.js";

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */

const CHOICES_TTL_MS = 60e3;
/** @type {Record<string, [string, string]>} */
const TYPED = {
  q: ["Note", "Words in the note"],
  device: ["Device", "Id"],
  group: ["Group", "Key"],
  label: ["Label", "Any"],
  since: ["Since (UTC)", "7d, or a date"],
  until: ["Until (UTC)", "Now"],
};

/** @type {{asked: number, overview: Overview} | null} */
let wholeFleet = null;

/**
 * The whole fleet's overview, which fills the filters' menus. It is cached, unless the fleet is empty.
 * @returns {Promise<Overview>}
 */
export function fleetChoices() {
  if (wholeFleet && Date.now() - wholeFleet.asked < CHOICES_TTL_MS) {
    return Promise.resolve(wholeFleet.overview);
  }
  return get("/overview").then((overview) => {
    if (overview.bundles > 0) wholeFleet = {asked: Date.now(), overview};
    return overview;
  });
}

/** @param {Facet[]} facets */
export function sortedNames(facets) {
  return facets.map((facet) => facet.name || "").filter(Boolean).sort(
    new Intl.Collator("en", {numeric: true}).compare);
}

/**
 * @param {string} name
 * @param {[string, string][]} options Values and their captions.
 * @param {string} value
 */
export function choice(name, options, value = urlParams([name])[name] || "") {
  const listed = options.some(([option]) => option === value) ? options : [...options, [value, value]];
  const select = el("select", {name, id: `filter-${name}`},
    ...listed.map(([option, caption]) => el("option", {value: option}, caption)));
  select.value = value;
  return el("label", {}, asWords(name), select);
}

/** @param {string} name */
function typed(name) {
  const [caption, placeholder] = TYPED[name];
  const list = name === "since" ? "periods" : null;
  return el("label", {class: name === "q" ? "wide" : null}, caption, el("input", {
    name, list, placeholder, id: `filter-${name}`, value: urlParams([name])[name] || "", autocomplete: "off",
    spellcheck: "false",
  }));
}

/**
 * @param {string} name
 * @param {Overview} fleet
 */
function field(name, fleet) {
  if (name in TYPED) return typed(name);
  /** @type {Record<string, string[]>} */
  const values = {
    build: sortedNames(fleet.builds), model: sortedNames(fleet.models), app: sortedNames(fleet.apps),
    cause: sortedNames(fleet.causes), kind: sortedNames(fleet.kinds),
    state: ["analyzed", "waiting", "set_aside"],
  };
  const caption = ["cause", "kind", "state"].includes(name) ? asWords : String;
  /** @type {[string, string][]} */
  const options = values[name].map((value) => [value, caption(value)]);
  return choice(name, [["", "All"], ...options]);
}

/**
 * @param {string[]} names
 * @param {...HTMLElement} leading The page's own fields, which come first.
 */
export async function filterBar(names, ...leading) {
  const fleet = await fleetChoices();
  const cleared = thisPage(Object.fromEntries(names.map((name) => [name, null])));
  const form = el("form", {class: "filters", role: "search"}, ...leading,
    ...names.map((name) => field(name, fleet)),
    el("datalist", {id: "periods"}, ...["1h", "24h", "7d", "30d"].map((value) => el("option", {value}))),
    el("button", {id: "apply"}, "Apply"),
    Object.keys(urlParams(names)).length > 0 && link(cleared, "Clear"));
  const apply = () => {
    const controls = /** @type {Control[]} */ (Array.from(form.querySelectorAll("[name]")));
    navigate(thisPage(Object.fromEntries(controls.map((control) => [
      control.name, control instanceof HTMLInputElement ? control.value.trim() : control.value]))));
  };
  form.addEventListener("change", (event) => event.target instanceof HTMLSelectElement && apply());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  return form;
}
