// Draws the ruler and the tracks that are in sight.

const OVERVIEW_HEIGHT = 18;
const RULER_HEIGHT = 42;
const FONT = "11px system-ui, sans-serif";

/**
 * Equal texts get equal colours, all light enough for dark captions.
 * @param {string} text
 */
function colourOfText(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193) >>> 0;
  return `hsl(${170 + hash % 160}, 55%, ${68 + (hash >>> 16) % 12}%)`;
}

/**
 * Sizes and clears a canvas, for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 * @param {string} background
 */
function blankContext(canvas, width, height, background) {
  const ratio = window.devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, {width: across, height: down});
  Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", {alpha: false}));
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  Object.assign(context, {font: FONT, textBaseline: "middle", fillStyle: background});
  context.fillRect(0, 0, width, height);
  return context;
}

class Painter {
  /**
   * @param {View} view
   * @param {HTMLCanvasElement} ruler
   * @param {HTMLCanvasElement} tracks
   */
  constructor(view, ruler, tracks) {
    this.view = view;
    this.ruler = ruler;
    this.tracks = tracks;
    const style = getComputedStyle(document.documentElement);
    /** @type {Record<string, string>} */
    const known = {};
    /** @param {string} name A colour of page.css. */
    this.colour = (name) => known[name] || (known[name] = style.getPropertyValue(`--${name}`).trim());
    const {labels} = view.timeline;
    this.colours = labels.map((label) => (label.style ? this.colour(label.style) : colourOfText(label.text)));
    this.asleep = Uint8Array.from(labels, (label) => Number(label.style === "sleeping"));
  }

  draw() {
    const {view} = this;
    this.drawRuler(blankContext(this.ruler, view.width, RULER_HEIGHT, this.colour("paper")));
    const context = blankContext(this.tracks, view.width, view.height, this.colour("paper"));
    for (const time of this.ticks().times) this.box(context, "line", view.xOf(time), 0, 1, view.height, 0.6);
    const {glitches, focus} = view.timeline;
    if (glitches.some(({from, to}) => to > from)) this.shade(context, focus, "glitch", 0.07, 0, view.height);
    for (const span of view.timeline.gaps) this.shade(context, span, "unknown", 0.25, 0, view.height);
    context.translate(0, -view.scrollTop);
    for (const row of view.visibleRows()) this.drawRow(context, row);
    context.translate(0, view.scrollTop);
    if (view.marked) this.shade(context, view.marked, "accent", 0.1, 0, view.height);
    if (view.rows.length > 0) return;
    context.fillStyle = this.colour("faint");
    const reason = view.timeline.tracks.length > 0 ? "No track matches." : "No events were recorded.";
    context.fillText(reason, 10, 20);
  }

  /** Round moments, about a hundred pixels apart. */
  ticks() {
    const {from, to, nsPerPixel} = this.view;
    const power = 10 ** Math.floor(Math.log10(100 * nsPerPixel));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= 100 * nsPerPixel) || 10);
    const first = Math.ceil(from / step);
    const count = Math.floor(to / step) - first + 1;
    return {step, times: Array.from({length: count}, (_, i) => (first + i) * step)};
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} colour
   * @param {number} left
   * @param {number} top
   * @param {number} width
   * @param {number} height
   */
  box(context, colour, left, top, width, height, alpha = 1) {
    Object.assign(context, {fillStyle: this.colour(colour), globalAlpha: alpha});
    context.fillRect(Math.floor(left), top, Math.max(width, 1), height);
    context.globalAlpha = 1;
  }

  /**
   * Tints the part of a span that is in sight, and marks its ends.
   * @param {CanvasRenderingContext2D} context
   * @param {Span} span
   * @param {string} colour
   * @param {number} alpha
   * @param {number} top
   * @param {number} height
   */
  shade(context, span, colour, alpha, top, height) {
    const {view} = this;
    if (span.to < view.from || span.from > view.to) return;
    const left = Math.max(view.xOf(span.from), TITLE_WIDTH), right = Math.min(view.xOf(span.to), view.width);
    this.box(context, colour, left, top, right - left, height, alpha);
    if (span.from >= view.from) this.box(context, colour, left, top, 1, height, 0.7);
    this.box(context, colour, right, top, 1, height, 0.7);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawRuler(context) {
    const {view} = this;
    const scale = view.plotWidth / (view.bounds.to - view.bounds.from);
    /** @type {(span: Span, colour: string, inset: number, alpha: number) => void} */
    const onOverview = ({from, to}, colour, inset, alpha) => this.box(context, colour,
      TITLE_WIDTH + (from - view.bounds.from) * scale, inset, Math.max((to - from) * scale, 2),
      OVERVIEW_HEIGHT - 2 * inset, alpha);
    onOverview(view.bounds, "line", 5, 1);
    for (const gap of view.timeline.gaps) onOverview(gap, "unknown", 5, 1);
    onOverview(view, "accent", 0, 0.3);
    for (const glitch of view.timeline.glitches) onOverview(glitch, "glitch", 5, 1);

    const middle = (OVERVIEW_HEIGHT + RULER_HEIGHT) / 2;
    const {step, times} = this.ticks();
    for (const time of times) this.box(context, "line", view.xOf(time), middle - 6, 1, RULER_HEIGHT);
    this.box(context, "line", 0, RULER_HEIGHT - 1, view.width, 1);
    context.fillStyle = this.colour("faint");
    for (const time of times) context.fillText(formatMoment(time, step), view.xOf(time) + 4, middle);
    context.fillText("Whole window", 10, OVERVIEW_HEIGHT / 2);
    if (!view.marked) return;
    context.fillStyle = this.colour("accent");
    context.fillText(`Marked: ${formatDuration(view.marked.to - view.marked.from)}`, 10, middle);
    this.shade(context, view.marked, "accent", 0.1, OVERVIEW_HEIGHT, RULER_HEIGHT);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Row} row
   */
  drawRow(context, {track, top, height, heading, lanes}) {
    const {view, colours, asleep} = this;
    const faint = this.colour("faint");
    for (const placed of lanes) drawLane({context, view, colours, asleep, ink: faint}, placed);
    const hovered = view.hovered && lanes.find(({lane}) => view.hovered && lane === view.hovered.lane);
    if (hovered && view.hovered) {
      const {from, to} = itemsOf(hovered.lane), {index} = view.hovered;
      this.shade(context, {from: from[index], to: to[index]}, "ink", 0.15, hovered.top, hovered.height - 1);
    }
    const marked = track.tid !== 0 && track.tid === view.markedTid;
    if (marked) this.box(context, "accent", 0, top, TITLE_WIDTH, height, 0.18);
    this.box(context, "line", 0, top + height - 1, view.width, 1, 0.6);
    this.box(context, "line", TITLE_WIDTH - 1, top, 1, height);

    const middle = top + HEADING_HEIGHT / 2 + 1;
    const subtitle = shortened(context, track.subtitle, TITLE_WIDTH / 3);
    const subtitleLeft = TITLE_WIDTH - 8 - context.measureText(subtitle).width;
    context.fillStyle = faint;
    context.fillText(subtitle, subtitleLeft, middle);
    context.fillStyle = this.colour("ink");
    context.fillText(shortened(context, track.title, subtitleLeft - 14), 10, middle);
    if (!heading) return;
    this.box(context, "panel", 0, top - HEADING_HEIGHT, view.width, HEADING_HEIGHT);
    Object.assign(context, {font: `bold ${FONT}`, fillStyle: faint});
    context.fillText(track.group, 10, middle - HEADING_HEIGHT);
    context.font = FONT;
  }
}
