// The box that describes what is under the pointer. Bundle text enters it only as textContent.

/**
 * @param {string} tag
 * @param {string} text
 */
function textElement(tag, text, className = "") {
  return Object.assign(document.createElement(tag), {textContent: text, className});
}

/** @param {Track} track */
function describeTrack({title, subtitle}) {
  return [textElement("strong", title), textElement("p", subtitle)];
}

/**
 * @param {Timeline} timeline
 * @param {Hit} hit
 * @returns {HTMLElement[]}
 */
function describeItem(timeline, {track, lane, index}) {
  const items = itemsOf(lane);
  const label = timeline.labels[items.label[index]];
  const facts = document.createElement("dl");
  /** @type {(name: string, value: string) => void} */
  const addFact = (name, value) => facts.append(textElement("dt", name), textElement("dd", value));
  if (lane.kind !== "instants") addFact("Duration", formatDuration(items.to[index] - items.from[index]));
  LANE_KINDS[lane.kind].fields.forEach(({name, unit}, field) => {
    const value = items.numbers[field][index];
    if (value >= 0 || unit === "signed") addFact(name, formatField(value, unit));
  });
  addFact("Start", formatMoment(items.from[index], 1000));
  addFact("mono_ns", String(BigInt(timeline.origin) + BigInt(items.from[index])));
  addFact("Track", track.title);
  const leadsOn = label.tid !== 0 && label.tid !== track.tid;
  const hint = leadsOn ? [textElement("p", `Click to go to thread ${label.tid}`, "hint")] : [];
  return [textElement("strong", label.text), textElement("p", label.detail), facts, ...hint];
}

/**
 * Puts the box beside the pointer and inside the window; or, with no content, hides it.
 * @param {HTMLElement} tooltip
 * @param {HTMLElement[]} content
 */
function showTooltip(tooltip, content, x = 0, y = 0) {
  const gap = 14;
  tooltip.replaceChildren(...content);
  tooltip.hidden = content.length === 0;
  tooltip.style.left = "0";
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  tooltip.style.left = `${Math.max(x + gap + width < innerWidth ? x + gap : x - gap - width, 0)}px`;
  tooltip.style.top = `${Math.max(y + gap + height < innerHeight ? y + gap : y - gap - height, 0)}px`;
}
