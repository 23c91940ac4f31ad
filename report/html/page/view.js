// What part of the timeline is in sight, and where each track and moment lies on the canvas.

const TITLE_WIDTH = 210;
const HEADING_HEIGHT = 22;
const TRACK_PADDING = 3;
const TALLEST_DISK_TRACK = 96;
const SHORTEST_VIEW_NS = 1000;

/**
 * @typedef {{lane: Lane, top: number, height: number}} PlacedLane
 * @typedef {{track: Track, top: number, height: number, heading: boolean, lanes: PlacedLane[]}} Row
 * @typedef {{track: Track, lane: Lane, index: number}} Hit
 */

class View {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.from = 0;
    this.to = 1;
    this.width = TITLE_WIDTH + 1;
    this.height = 0;
    this.scrollTop = 0;
    this.extent = 0;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Span | null} */
    this.marked = null;
    this.markedTid = 0;
    /** @type {Hit | null} */
    this.hovered = null;
    // A glitch may have begun before the window did.
    this.bounds = {
      from: timeline.glitches.reduce((earliest, glitch) => Math.min(earliest, glitch.from), 0),
      to: Math.max(timeline.length, SHORTEST_VIEW_NS),
    };
    this.arrange("");
  }

  get plotWidth() { return Math.max(this.width - TITLE_WIDTH, 1); }
  get nsPerPixel() { return (this.to - this.from) / this.plotWidth; }
  /** @param {number} time */
  xOf(time) { return TITLE_WIDTH + (time - this.from) / this.nsPerPixel; }
  /** @param {number} x */
  timeAt(x) { return this.from + (x - TITLE_WIDTH) * this.nsPerPixel; }

  /**
   * Shows as near to this as the bounds allow.
   * @param {number} from
   * @param {number} length
   */
  show(from, length) {
    const {bounds} = this;
    const kept = Math.min(Math.max(length, SHORTEST_VIEW_NS), bounds.to - bounds.from);
    this.from = Math.min(Math.max(from, bounds.from), bounds.to - kept);
    this.to = this.from + kept;
  }

  /**
   * Shows a span with some of its surroundings; or, around a mere moment, a second.
   * @param {Span} span
   */
  fit({from, to}) {
    const length = to > from ? Math.max((to - from) * 1.5, SHORTEST_VIEW_NS) : 1e9;
    this.show((from + to - length) / 2, length);
  }

  /**
   * @param {number} factor Below 1 zooms in.
   * @param {number} fixed The moment that stays where it is.
   */
  zoom(factor, fixed = (this.from + this.to) / 2) {
    const length = this.to - this.from;
    const possible = Math.max(factor, SHORTEST_VIEW_NS / length);
    this.show(fixed - (fixed - this.from) * possible, length * possible);
  }

  /** @param {number} pixels */
  pan(pixels) { this.show(this.from + pixels * this.nsPerPixel, this.to - this.from); }

  /**
   * Lays out the tracks whose titles or groups hold `filter`.
   * @param {string} filter
   */
  arrange(filter) {
    const wanted = filter.trim().toLowerCase();
    this.rows = [];
    let bottom = 0, group = "";
    for (const track of this.timeline.tracks) {
      if (!`${track.group} ${track.title} ${track.subtitle}`.toLowerCase().includes(wanted)) continue;
      const heading = track.group !== group;
      group = track.group;
      const top = bottom + (heading ? HEADING_HEIGHT : 0);
      bottom = top + TRACK_PADDING;
      const share = Math.floor(TALLEST_DISK_TRACK / track.lanes.length);
      const lanes = track.lanes.map((lane) => {
        const height = Math.min(LANE_KINDS[lane.kind].height, lane.kind === "requests" ? share : Infinity);
        bottom += height;
        return {lane, top: bottom - height, height};
      });
      bottom = Math.max(bottom + TRACK_PADDING, top + HEADING_HEIGHT);
      this.rows.push({track, top, height: bottom - top, heading, lanes});
    }
    this.extent = bottom;
  }

  visibleRows() {
    const bottom = this.scrollTop + this.height + HEADING_HEIGHT;
    return this.rows.filter((row) => row.top + row.height > this.scrollTop && row.top < bottom);
  }

  /** @param {number} y On the canvas. */
  rowAt(y) {
    const depth = y + this.scrollTop;
    return this.rows.find(({top, height}) => top <= depth && depth < top + height);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Hit | null}
   */
  hitAt(x, y) {
    const row = this.rowAt(y);
    const placed = row && row.lanes.find(({top, height}) => y + this.scrollTop < top + height);
    if (!row || !placed || x < TITLE_WIDTH) return null;
    const index = itemNear(itemsOf(placed.lane), this.timeAt(x), 4 * this.nsPerPixel);
    return index < 0 ? null : {track: row.track, lane: placed.lane, index};
  }
}
