// Builds elements. A string is always added as text, with real names in place of pseudonyms.

import {unmasked} from "./names.js";

/** @typedef {Record<string, string | number | boolean | null>} Attributes */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes False and null leave one out.
 * @param {Child[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null) continue;
    const text = value === true ? "" : String(value);
    node.setAttribute(name, name === "title" ? unmasked(text) : text);
  }
  for (const child of children) {
    if (child) node.append(typeof child === "string" ? unmasked(child) : child);
  }
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} style Classes.
 * @param {...Child} children
 */
export function div(style, ...children) {
  return el("div", {class: style || null}, ...children);
}

/**
 * @param {string} style
 * @param {...Child} children
 */
export function span(style, ...children) {
  return el("span", {class: style || null}, ...children);
}

/**
 * @param {string} href A path on this server.
 * @param {...Child} children
 */
export function link(href, ...children) {
  return el("a", {href}, ...children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
