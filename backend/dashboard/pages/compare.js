import {get} from "./api.js";
import {formatRatio, intervalChart} from "./charts.js";
import {card, empty, facts, groupLink, heading, orFilterError, pager, table} from "./components.js";
import {div, el, span} from "./dom.js";
import {choice, filterBar, fleetChoices, sortedNames} from "./filters.js";
import {asWords, counted, formatRounded} from "./format.js";
import {FLEET_FILTERS, navigate, thisPage, urlOffset, urlParams} from "./urls.js";

/** @typedef {import("./components.js").Column<Difference>} DifferenceColumn */

const GROUP_ROWS = 50;
const DAY_SECONDS = 86400;
/** @type {Record<string, string>} */
const TONES = {
  new: "bad", worse: "bad", regression: "bad", better: "good", gone: "good", no_regression: "good",
  too_little_data: "warn",
};

/** @param {Incidence} incidence */
function rate({per_hour: perHour, count, suppressed, devices}) {
  const title = `${counted(count, "glitch", "glitches")}, and ${suppressed} suppressed`;
  return el("div", {title}, `${formatRounded(perHour)} / h`, div("faint", counted(devices, "device")));
}

/** @param {Difference} difference */
function ratio({ratio: middle, ratio_low: low, ratio_high: high, candidate}) {
  return div("", el("strong", {}, middle === null && candidate.per_hour === 0 ? "–" : formatRatio(middle)),
    div("faint", `${formatRatio(low)} to ${formatRatio(high)}`));
}

/** @type {DifferenceColumn[]} */
const DIFFERENCE_COLUMNS = [
  ["Change", ({change}) => span(`badge ${TONES[change] || ""}`, asWords(change))],
  ["Baseline", (row) => rate(row.baseline), "number minor"],
  ["Candidate", (row) => rate(row.candidate), "number minor"],
  ["Ratio", ratio, "number"],
  ["Interval of the ratio", intervalChart, "minor"],
];

/** @param {Cohort} cohort */
function cohortText({name, devices, hours, bundles, captures, devices_left_out: leftOut}) {
  return div("", el("strong", {}, name),
    `: ${counted(devices, "device")}, ${formatRounded(hours)} hours, ${counted(bundles, "bundle")}`,
    captures > bundles && div("faint", `${counted(captures - bundles, "more was", "more were")} captured, ` +
      "but deleted or not analyzed yet"),
    leftOut.other_thresholds > 0 && div("faint", `${leftOut.other_thresholds} left out for other thresholds`),
    leftOut.no_hours > 0 && div("faint", `${leftOut.no_hours} left out for having no check-in`));
}

/** @param {Comparison} comparison */
function outcomeCard({outcome, summary, thresholds, too_rare: tooRare, baseline, candidate}) {
  return div(`card outcome ${TONES[outcome]}`, el("h2", {}, asWords(outcome)), el("p", {}, summary), facts([
    ["Baseline", cohortText(baseline)], ["Candidate", cohortText(candidate)], ["Thresholds", thresholds],
    ["On too few devices to judge", tooRare > 0 && counted(tooRare, "group or app", "groups and apps")]]));
}

/** @param {Query} query */
async function comparisonCards(query) {
  /** @type {Comparison} */
  const comparison = await get("/compare", query);
  const {groups, apps} = comparison;
  const offset = urlOffset();
  return [
    outcomeCard(comparison),
    groups.length > 0 && card("Groups", span("faint", "A change counts only if its interval excludes 1"),
      table(groups.slice(offset, offset + GROUP_ROWS),
        [["Problem", groupLink, "main"], ...DIFFERENCE_COLUMNS]),
      pager({total: groups.length, offset, limit: GROUP_ROWS})),
    apps.length > 0 && card("Apps", span("faint", "With the triggers that a cooldown or a cap suppressed"),
      table(apps,
        [["App", ({app}) => app || span("faint", "Outside any app"), "main"], ...DIFFERENCE_COLUMNS])),
  ];
}

/** @param {string} by */
function kindChoice(by) {
  const label = choice("by", [["build", "Build"], ["model", "Model"]], by);
  // The names of builds mean nothing among models.
  label.addEventListener("change", (event) => {
    event.stopPropagation();
    const other = by === "model" ? null : "model";
    navigate(thisPage({by: other, baseline: null, candidate: null, build: null, model: null}));
  });
  return label;
}

/** @param {Trend} trend */
function firstDay({begin, step_seconds: step, counts}) {
  const quietSteps = Math.max(counts.findIndex((count) => count > 0), 0);
  return begin ? Math.floor((Date.parse(begin) / 1000 + quietSteps * step) / DAY_SECONDS) : 0;
}

/**
 * Oldest first. A name such as a commit's hash says nothing of age, so names only settle ties.
 * @param {Facet[]} builds
 */
function namesByAge(builds) {
  const days = new Map(builds.map(({name, trend}) => [name, firstDay(trend)]));
  return sortedNames(builds).sort((a, b) => Number(days.get(a)) - Number(days.get(b)));
}

/** @returns {Promise<View>} */
export async function comparePage() {
  const by = urlParams(["by"]).by === "model" ? "model" : "build";
  const fleet = await fleetChoices();
  const names = by === "model" ? sortedNames(fleet.models) : namesByAge(fleet.builds);
  const [older = "", newer = ""] = names.slice(-2);
  const sides = {baseline: older, candidate: newer, ...urlParams(["baseline", "candidate"])};
  const complete = sides.baseline && sides.candidate;
  // The defaults go into the URL, so that a link means the same after the next build has arrived.
  if (complete && location.pathname === "/compare") {
    history.replaceState(null, "", thisPage({offset: urlOffset(), ...sides}));
  }

  const filters = FLEET_FILTERS.filter((name) => name !== by);
  /** @type {[string, string][]} */
  const options = names.map((name) => [name, name]);
  const bar = await filterBar(filters, kindChoice(by), choice("baseline", options, sides.baseline),
    choice("candidate", options, sides.candidate));
  const content = complete ? await orFilterError(() => comparisonCards({by, ...sides, ...urlParams(filters)}))
    : [empty("Nothing to compare yet",
      `This takes bundles from two ${by}s. A device's ${by} comes from its system, or from this setting:`,
      `jankboxd --config device.conf --device.${by}=NAME`)];
  const explanation =
    "Glitches per recorded device-hour, so that a bigger cohort or one noisy device is no regression.";
  return {title: "Compare", content: [heading(`Compare ${by}s`, explanation), bar, ...content]};
}
