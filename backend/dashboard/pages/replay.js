// What the server found when it replayed a bundle's log under each check.

import {card, notice, sentenceOf} from "./components.js";
import {div, el, span} from "./dom.js";
import {asWords, counted} from "./format.js";

/** @param {Place} place */
function placeText({function: name, file, line}) {
  return [name, file && (line ? `${file}:${line}` : file)].filter(Boolean).join(" at ");
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingDetails(finding, index) {
  const stacks = finding.stacks.flatMap(({title, frames}) => [
    title && el("p", {class: "faint"}, title),
    el("pre", {}, frames.map((frame) => placeText(frame) || frame.module || "unknown").join("\n"))]);
  return el("details", {open: index === 0},
    el("summary", {}, span("badge bad", finding.kind), " ", el("code", {}, placeText(finding))),
    el("p", {}, finding.message), ...stacks);
}

/** @param {ReplayRun} run */
function runSection({check, problem, detail, events, findings}) {
  const outcome = findings.length > 0 || !problem ? counted(findings.length, "finding") : "incomplete";
  return div("run",
    el("h3", {}, `${asWords(check)}: ${outcome} `, span("faint", `in ${counted(events, "event")}`)),
    problem && notice(`The replay did not finish, so it may have missed some. ${sentenceOf(problem)}`),
    detail && el("pre", {}, detail), ...findings.map(findingDetails));
}

/** @param {Replay} replay */
export function replayCard({state, reason, runs}) {
  const absence = state === "waiting" ? "It waits to be replayed. Reload to see the findings."
    : `Not replayed: ${reason || "it has no replay log"}.`;
  return card("Replay findings", null,
    ...runs.length > 0 ? runs.map(runSection) : [div("run faint", absence)]);
}
